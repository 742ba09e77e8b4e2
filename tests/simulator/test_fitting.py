from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.errors import InputError
from paraph.models.signature import Signature
from paraph.simulator.bench import through_pad
from paraph.simulator.catalogue import make_device
from paraph.simulator.fitting import fit
from tests.drivers.ink import scribble

INK = scribble()


def enlarged(factor, pad):
    return replace(INK, x_mm=INK.x_mm * factor + 500, y_mm=INK.y_mm * factor - 70, pad=pad)


@pytest.mark.parametrize("model", ["wacom-v", "wacom-stu", "topaz"])
@pytest.mark.parametrize("format", ["svc", "susig", "csv"])
def test_files_of_one_format_share_one_scale(model, format):
    small, large = (through_pad(model, enlarged(factor, format)) for factor in (2 / 7, 2))
    assert np.ptp(large.x_mm) / np.ptp(small.x_mm) == pytest.approx(7, rel=0.02)


def test_an_oversized_signature_is_shrunk_whole():
    captured = through_pad("wacom-stu", enlarged(30, "csv"))
    shape = np.ptp(INK.x_mm[INK.down]) / np.ptp(INK.y_mm[INK.down])
    assert np.ptp(captured.x_mm) / np.ptp(captured.y_mm) == pytest.approx(shape, rel=0.01)
    assert np.ptp(captured.y_mm) < 64.8


def test_up_on_the_page_is_towards_the_pads_first_row():
    reports = fit(INK, make_device("wacom-v").scale, 200)
    assert INK.y_mm[-1] > INK.y_mm[0]
    assert reports[-1].y < reports[0].y
    assert reports[-1].x > reports[0].x


@pytest.mark.parametrize("model", ["wacom-v", "wacom-dtu-1031", "wacom-iv"])
def test_contact_without_pressure_is_still_contact(model):
    captured = through_pad(model, replace(INK, pressure=np.zeros(len(INK.t_s))))
    assert captured.ink_mm == pytest.approx(INK.ink_mm, rel=0.01)


def test_channels_that_the_file_lacks_are_constant():
    captured = through_pad("wacom-v", Signature(INK.t_s, INK.x_mm, INK.y_mm, INK.down))
    for channel in (captured.pressure, captured.azimuth_deg, captured.altitude_deg):
        assert np.ptp(channel[captured.down]) == 0


@pytest.mark.parametrize(
    ("change", "code"),
    [({"down": np.zeros(201, bool)}, "too_little_ink"), ({"t_s": INK.t_s * 1000}, "too_long")],
)
def test_what_cannot_be_played_is_refused(change, code):
    with pytest.raises(InputError) as refused:
        through_pad("wacom-v", replace(INK, **change))
    assert refused.value.code == code


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.001, 0.01, 0.3]),
            st.floats(-1e5, 1e5),
            st.floats(-1e5, 1e5),
            st.booleans(),
            st.floats(0, 1),
        ),
        min_size=1,
        max_size=30,
    ).filter(lambda rows: any(row[3] for row in rows))
)
def test_any_signature_stays_on_the_pad_and_keeps_its_strokes(rows):
    waits_s, x_mm, y_mm, down, pressure = map(np.array, zip(*rows, strict=True))
    signature = Signature(np.cumsum(waits_s), x_mm, y_mm, down, pressure)
    scale = make_device("topaz").scale
    reports = fit(signature, scale, 100)
    assert all(scale.min_x <= one.x <= scale.max_x for one in reports)
    assert all(scale.min_y <= one.y <= scale.max_y for one in reports)
    assert all((10 < one.pressure <= 1023) == one.down for one in reports)
    assert np.count_nonzero(np.diff([one.down for one in reports])) == 2 * len(signature.strokes())
