import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.drivers.formats import signature_pad
from paraph.errors import InputError


def strokes(pressures=None, step_ms=16):
    points = [{"x": 96 * n, "y": 48 * n, "time": 1.7e12 + step_ms * n} for n in range(4)]
    for point, pressure in zip(points, pressures or (), strict=False):
        point["pressure"] = pressure
    return [points[:3], points[3:]]


def decode(document):
    return signature_pad.decode(json.dumps(document).encode())


@pytest.mark.parametrize(
    "document",
    [
        strokes(),
        [{"color": "black", "points": points} for points in strokes()],
        [{"penColor": "black", "dotSize": 0, "points": p} for p in [[], *strokes([0.5] * 4)]],
        strokes([0.5, 0.5, 0, 0.5]),
    ],
)
def test_each_version_gives_millimetres_with_y_upwards_and_no_pressure_for_a_mouse(document):
    signature = decode(document)
    assert signature.strokes() == [slice(0, 3), slice(4, 5)]
    assert np.allclose(signature.x_mm[signature.down], [0, 25.4, 50.8, 76.2])
    assert np.allclose(signature.y_mm[signature.down], [38.1, 25.4, 12.7, 0])
    assert np.allclose(signature.t_s[signature.down], [0, 0.016, 0.032, 0.048])
    assert signature.pressure is None


def test_a_pens_pressure_is_kept():
    signature = decode(strokes([0.1, 0.2, 0.3, 0.4]))
    assert signature.pressure[signature.down].tolist() == [0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([], "no samples"),
        ("data:image/png;base64,", "toData"),
        ([[{"x": 1, "y": 2}]], "missing required field `time`"),
        ([[{"x": "nan", "y": 2, "time": 0}]], "not finite"),
        (strokes(step_ms=0.016), "unit of time"),
        (strokes(step_ms=-16), "order of time"),
        (strokes([100, 200, 300, 400]), "between 0 and 1"),
        (strokes([0.1, 0.2]), "only some"),
    ],
)
def test_a_doubtful_document_is_refused_by_its_cause(document, cause):
    with pytest.raises(InputError, match=cause):
        decode(document)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=5), st.integers(8, 90))
def test_the_copy_that_version_2_3_ends_a_stroke_with_is_dropped(lengths, step_ms):
    points = ({"x": 9 * n, "y": n % 3, "time": step_ms * n} for n in range(sum(lengths)))
    drawn = [[next(points) for _ in range(length)] for length in lengths]
    # The library adds the first of the three points that it still holds for its curve.
    saved = [[*stroke, stroke[-3:][0]] if len(stroke) > 1 else stroke for stroke in drawn]
    assert signature_pad.encode(decode(saved)) == signature_pad.encode(decode(drawn))


def test_a_stroke_that_returns_to_an_earlier_place_is_whole():
    stroke, _ = strokes()
    assert decode([[*stroke, stroke[0] | {"time": stroke[-1]["time"] + 16}]]).down.sum() == 4


@pytest.mark.parametrize(
    "eraser",
    [
        {"compositeOperation": "destination-out"},
        {"penColor": "rgb(255, 255, 255)"},
        {"color": "#FFF"},
    ],
)
def test_an_eraser_is_refused_by_name(eraser):
    ink, wiped = strokes()
    with pytest.raises(InputError, match="stroke 2 is an eraser's"):
        decode([{"points": ink}, {"points": wiped, **eraser}])
    assert decode([{"points": ink}, {"points": [], **eraser}]).down.all()


@pytest.mark.parametrize("pen", [{"compositeOperation": "source-over"}, {"penColor": "white"}])
def test_ink_of_any_one_colour_is_ink(pen):
    assert len(decode([{"points": points, **pen} for points in strokes()]).strokes()) == 2


def test_deep_nesting_is_refused():
    with pytest.raises(InputError, match="toData"):
        signature_pad.decode(b'[{"color":' + b"[" * 200_000)
