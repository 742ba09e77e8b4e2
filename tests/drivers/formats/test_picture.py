import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from paraph.drivers.formats import read_signature, write_signature
from paraph.drivers.formats.picture import encode_png, encode_svg
from paraph.errors import InputError
from paraph.models.signature import Signature
from paraph.simulator.signers import Signer

SIGNATURE = Signer(3).sign(0)


def drawn(*strokes):
    """Each stroke is a list of points, x + iy, and is followed by one sample in the air."""
    points = np.concatenate([[*stroke, stroke[-1]] for stroke in strokes])
    down = np.concatenate([[True] * len(stroke) + [False] for stroke in strokes])
    return Signature(
        t_s=np.arange(len(points)) / 100, x_mm=points.real, y_mm=points.imag, down=down
    )


def pixels(signature):
    return np.asarray(Image.open(io.BytesIO(encode_png(signature))))


def test_an_l_is_upright_black_on_white_and_smooth():
    picture = pixels(drawn([*np.linspace(20j, 0, 40), *np.linspace(0.5, 10 + 0.5j, 20)]))
    height, width = picture.shape
    assert height / width == pytest.approx(2, abs=0.15)
    assert picture[: height // 2, : width // 4].min() == picture[-15:, width // 2 :].min() == 0
    assert picture[: height - 20, width // 4 :].min() == 255
    assert len(np.unique(picture)) > 4


@pytest.mark.parametrize("encode", [encode_png, encode_svg])
def test_timing_and_pressure_leave_no_trace(encode):
    other = replace(SIGNATURE, t_s=SIGNATURE.t_s * 1.7, pressure=SIGNATURE.pressure / 2)
    assert encode(other) == encode(SIGNATURE)


@pytest.mark.parametrize("encode", [encode_png, encode_svg])
def test_the_order_and_direction_of_strokes_leave_no_trace(encode):
    first, second = np.linspace(0, 20 + 9j, 30), np.linspace(5 + 8j, 25, 30)
    assert encode(drawn(first, second)) == encode(drawn(second[::-1], first))


def test_a_dot_is_drawn_and_a_false_position_is_not():
    line = np.linspace(0, 30 + 0j, 60)
    assert pixels(drawn(line, [15 + 5j] * 4))[:12].min() == 0
    assert encode_png(drawn(np.insert(line, 30, 90 + 40j))) == encode_png(drawn(line))


def test_the_points_of_an_svg_do_not_show_the_speed():
    svg = ElementTree.fromstring(encode_svg(drawn(np.linspace(0, 1, 60) ** 2 * 30 + 0j)))
    xs = [float(point.split(",")[0]) for point in svg[0].get("d").removeprefix("M").split()]
    assert np.ptp(np.diff(xs)) < 0.25


@given(st.integers(0, 50), st.floats(0.05, 8), st.floats(0, 360))
def test_any_size_fits_a_receipt_with_a_margin(seed, scale, angle_deg):
    own = Signer(seed).sign(0)
    moved = (own.x_mm + 1j * own.y_mm) * scale * np.exp(1j * np.radians(angle_deg))
    picture = pixels(replace(own, x_mm=moved.real, y_mm=moved.imag))
    assert picture.shape[1] <= 576
    assert picture.min() == 0
    assert picture[[0, -1]].min() == picture[:, [0, -1]].min() == 255


@pytest.mark.parametrize("name", ["a.png", "a.SVG"])
def test_a_picture_is_written_by_its_extension_and_cannot_be_read_back(tmp_path, name):
    write_signature(tmp_path / name, SIGNATURE)
    assert (tmp_path / name).read_bytes()[1:4].lower() == name[-3:].lower().encode()
    with pytest.raises(InputError, match="holds no timing"):
        read_signature(tmp_path / name)
