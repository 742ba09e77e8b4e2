"""Signatures made from formulas, and arbitrary ones."""

import numpy as np
from hypothesis import strategies as st

from paraph.models.signature import Signature


def drawn(path, duration_s=2.0, rate_hz=100, **channels):
    """One stroke along `path`, a function from seconds to x + iy."""
    t_s = np.arange(round(duration_s * rate_hz) + 1) / rate_hz
    position = path(t_s) + 0j
    return Signature(t_s, position.real, position.imag, np.ones(len(t_s), bool), **channels)


@st.composite
def any_signature(draw):
    """Valid as a value, and as odd as a broken pad could make it."""
    count = draw(st.integers(0, 300))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    steps_s = draw(st.lists(st.sampled_from([0, 1e-6, 0.004, 0.01, 0.05, 0.4]), min_size=1))
    scales = st.sampled_from([0, 1e-9, 1, 1e5])
    x_scale, y_scale = draw(st.tuples(scales, scales))
    return Signature(
        t_s=np.cumsum(rng.choice(steps_s, count)).astype(float),
        x_mm=np.cumsum(rng.normal(size=count)) * x_scale,
        y_mm=np.cumsum(rng.normal(size=count)) * y_scale,
        down=rng.random(count) < draw(st.sampled_from([0.2, 0.6, 0.97, 1])),
        pressure=draw(st.sampled_from([None, np.zeros(count), rng.random(count)])),
    )
