"""Checks and conversions that several formats use to build a `Signature` from columns."""

import numpy as np

from paraph.errors import InputError
from paraph.models.signature import MAX_SAMPLES, Bools, Floats, Signature

MAX_VALUE = 1e19  # larger than any time stamp, even in nanoseconds since 1970
MAX_WIDTH_MM = 2000.0  # wider than any pad or screen
MAX_STEP_BACK_S = 0.05  # recorders' clocks step back by up to 25 ms in the corpora
# No pad samples faster than this, or 1000 times slower, so seconds and ms can be told apart.
SHORTEST_STEP_S = 0.00025
LONGEST_STEP_S = 0.1  # pads report at 50 Hz or more, so a longer silence is a lift


def check_count(count: int) -> None:
    """Refuse an empty or oversized file before any work is spent on it."""
    if count == 0:
        raise InputError("bad_file", "it holds no samples")
    if count > MAX_SAMPLES:
        raise InputError("too_long", f"it holds more than the limit of {MAX_SAMPLES} samples")


def check_values(values: Floats) -> None:
    if not (np.isfinite(values).all() and np.abs(values).max() < MAX_VALUE):
        raise InputError("bad_file", "it holds a value that is not finite, or far too large")


def check_size(x_mm: Floats, y_mm: Floats) -> None:
    width_mm = max(np.ptp(x_mm), np.ptp(y_mm))
    if width_mm > MAX_WIDTH_MM:
        raise InputError(
            "bad_units",
            f"the ink would be {width_mm:.0f} mm across; scale x and y from counts to millimetres",
        )


def check_clock(t_s: Floats) -> None:
    """Let a clock jitter, but refuse samples that are out of order, or impossibly fast."""
    steps_s = np.diff(t_s)
    back = steps_s < 0
    if (steps_s < -MAX_STEP_BACK_S).any() or back.sum() > max(1, len(steps_s) / 10):
        raise InputError(
            "bad_file",
            f"time steps back at sample {steps_s.argmin() + 2}; put the samples in order of time",
        )
    if np.ptp(t_s) < SHORTEST_STEP_S * len(steps_s):
        raise InputError(
            "bad_units",
            f"its {len(t_s)} samples would take only {np.ptp(t_s):.2g} s; check the unit of time",
        )


def elapsed(times: Floats) -> Floats:
    """Return the time since the first sample, treating a step backwards as no step."""
    lost = np.cumsum(np.minimum(np.diff(times, prepend=times[0]), 0.0))
    return np.maximum.accumulate(times - times[0] - lost)


def gaps(t_s: Floats) -> Bools:
    """Mark the steps that are so long that the pen must have been lifted."""
    steps_s = np.diff(t_s)
    usual_s = float(np.median(steps_s)) if len(steps_s) else 0.0
    return steps_s > max(LONGEST_STEP_S, 3 * usual_s)


def with_lifts(signature: Signature, lifted: Bools) -> Signature:
    """Insert a pen-up sample in the middle of each step of ink that `lifted` marks.

    Some formats hold samples in contact only, and `Signature` needs one between two strokes.
    """
    before = np.flatnonzero(lifted & signature.down[:-1] & signature.down[1:])
    columns = signature.columns()
    added = {name: values[before] for name, values in columns.items()}
    added["t_s"] = (signature.t_s[before] + signature.t_s[before + 1]) / 2
    for name in {"down", "pressure"} & added.keys():
        added[name] = np.zeros_like(added[name])
    merged = {name: np.insert(values, before + 1, added[name]) for name, values in columns.items()}
    return Signature(**merged, pad=signature.pad)
