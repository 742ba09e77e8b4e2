from dataclasses import replace

import numpy as np
import pytest

from paraph.drivers.formats import iso, read_signature
from paraph.errors import InputError
from paraph.models.signature import Signature

# X and Y at 300 dpi, a constant DT of 200 Hz, force up to 512; two samples.
RECORD_2007 = bytes.fromhex(
    "53444900 20313000 C0C0 80EB89 80EB89 84BC80 6000000200 0000 000002 812C7ED40000 825880000100"
)
# X and Y at 100 counts a mm, T in ms, force with no range; one quality block; two samples.
RECORD_2014 = bytes.fromhex(
    "53444900 30323000 00000048 0001 00 00000039 000000000000000000 01 0000 0000 01 6400010001"
    "C140 80B480 80B480 80CFA0 00 000002 83E887D000000001 83F287CB000A03FF 0000"
)
DOT = Signature(np.array([0.0]), np.array([1.0]), np.array([-1.0]), np.array([True]))


def test_a_2007_record_counts_by_the_metre_and_may_sit_in_a_wrapper():
    signature = iso.decode(b"vendor SDI wrapper" + RECORD_2007 + b"\0")
    assert np.allclose(signature.x_mm, [25.4, 50.8], atol=0.01)
    assert np.allclose(signature.y_mm, [-25.4, 0], atol=0.01)
    assert signature.t_s.tolist() == [0, 0.005]
    assert signature.pressure.tolist() == [0, 0.5]
    assert signature.down.tolist() == [False, True]


def test_a_2014_record_counts_by_the_millimetre():
    signature = iso.decode(RECORD_2014)
    assert np.allclose([signature.x_mm, signature.y_mm], [[10, 10.1], [20, 19.95]])
    assert signature.t_s.tolist() == [0, 0.01]
    assert signature.pressure.tolist() == [1 / 1023, 1]


@pytest.mark.parametrize("switches", [("01", "00", "01"), ("0001", "0000", "0001")])
def test_the_switch_may_take_one_byte_or_two(switches):
    header = "53444900 20313000 C0A0 80EB89 80EB89 80CFA0 00 0000 000003"
    samples = "".join(f"812C 8000 000A {switch}" for switch in switches)
    signature = iso.decode(bytes.fromhex(header + samples))
    assert signature.down.tolist() == [True, False, True]
    assert np.allclose(signature.t_s, [0, 0.01, 0.02])


def test_the_written_bytes_follow_the_2007_layout():
    assert iso.encode(DOT) == bytes.fromhex(
        "53444900 20313000 C120 80FFA0 80FFA0 80CFA0 00 0000 000001 8040 7FC0 0000 01"
    )


def test_ink_far_from_the_origin_is_moved_and_not_wrapped():
    assert iso.decode(iso.encode(replace(DOT, x_mm=np.array([900.0])))).x_mm[0] == 0


def test_what_sixteen_bits_cannot_hold_is_refused():
    slow = Signature(np.array([0.0, 70.0]), np.zeros(2), np.zeros(2), np.ones(2, bool))
    with pytest.raises(InputError, match="t does not fit"):
        iso.encode(slow)


@pytest.mark.parametrize("length", range(8, len(RECORD_2007)))
def test_a_record_cut_anywhere_is_refused(length):
    with pytest.raises(InputError, match="cut short"):
        iso.decode(RECORD_2007[:length])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (RECORD_2014[:12] + b"\0\2" + RECORD_2014[14:], "holds 2 signatures"),
        (RECORD_2007.replace(b"\x80\xeb\x89", b"\0"), "no scale for channel X"),
        (RECORD_2007.replace(b"\xeb\x89", b"\xb4\x80"), "mm across"),
        (RECORD_2007.replace(b"\xc0\xc0", b"\xc2\x40"), "neither a T nor a DT"),
        (RECORD_2007.replace(b"\xc0\xc0", b"\xa0\xc0"), "lacks the X or the Y"),
        (RECORD_2007.replace(b"\0\0\0\0\2\x81", b"\0\0\xff\xff\xff\x81"), "limit"),
    ],
)
def test_a_record_that_cannot_be_used_is_refused_by_its_cause(record, cause):
    with pytest.raises(InputError, match=cause):
        iso.decode(record)


@pytest.mark.parametrize("name", ["asNEW.sign", "newA.sign"])
def test_another_vendors_letter_a_has_three_strokes_of_a_likely_size(data, name):
    signature = read_signature(data / "formats" / name)
    assert len(signature.strokes()) == 3
    assert 20 < np.ptp(signature.y_mm) < 30


def test_that_vendors_own_format_is_refused(data):
    with pytest.raises(InputError, match="holds no ISO"):
        read_signature(data / "formats" / "NOT_ISO.sign")
