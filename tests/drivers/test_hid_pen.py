import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.drivers.protocols.hid_pen import Usage, find_pens, hid_decoder, mode_switch
from paraph.simulator.bench import connect
from paraph.simulator.report_devices import PEN_DESCRIPTOR, hid_pen_device
from tests.drivers.ink import scribble

COLUMNS = {
    "x": Usage.X,
    "y": Usage.Y,
    "pressure": Usage.PRESSURE,
    "tip": Usage.TIP,
    "in_range": Usage.IN_RANGE,
    "tilt_x": Usage.TILT_X,
    "scan_time": Usage.SCAN_TIME,
}


@pytest.fixture(scope="module")
def index(recordings):
    folder = recordings / "wacom-hid-descriptors"
    rows = csv.DictReader((folder / "index.tsv").read_text().splitlines(), delimiter="\t")
    return [(row, (folder / row["file"]).read_bytes()) for row in rows]


def as_indexed(declared):
    if declared is None:
        return ""
    field, (low, high) = declared.field, declared.logical
    return f"{field.start * 8 + field.shift}+{field.bits}:{low}..{high}"


def test_real_descriptors_parse_to_their_index(index):
    assert len({row["file"] for row, _ in index}) == 60
    for row, descriptor in index:
        fields = find_pens(descriptor)[int(row["report_id"])].fields
        x, y = fields[Usage.X], fields[Usage.Y]
        parsed = {name: as_indexed(fields.get(usage)) for name, usage in COLUMNS.items()} | {
            "report_bytes": str(x.report_bytes),
            "x_unit": hex(x.unit),
            "x_exponent": str(x.exponent),
            "x_physical_span": str(x.physical[1] - x.physical[0]),
            "y_physical_span": str(y.physical[1] - y.physical[0]),
        }
        assert row | parsed == row


def test_wacoms_page_and_nothing_else_gets_the_mode_switch(index):
    for row, descriptor in index:
        if "ff0d" in row["traits"]:
            assert mode_switch(descriptor) == b"\x02\x02", row["file"]
        elif b"\x06\x0d\xff" not in descriptor:
            assert mode_switch(descriptor) is None, row["file"]


def test_every_real_descriptor_can_carry_strokes(index):
    for row, descriptor in index:
        device = hid_pen_device(descriptor)
        samples = connect("hid-pen", device).decode(device.traffic(scribble(0.2)))
        assert sum(sample.down for sample in samples) == 34, row["file"]


def test_a_false_size_yields_to_the_table_and_any_size_to_the_configuration():
    report = bytes([2, 3]) + bytes(12)
    cubic_inches = PEN_DESCRIPTOR.replace(b"\x65\x11", b"\x65\x33")

    def size_mm(descriptor, **sizes):
        return hid_decoder(descriptor, **sizes).feed(report)[0].scale.size_mm

    assert size_mm(PEN_DESCRIPTOR, known_mm=(50, 40)) == pytest.approx((160, 120))
    assert size_mm(cubic_inches, known_mm=(50, 40)) == pytest.approx((50, 40))
    assert size_mm(cubic_inches) == pytest.approx((254, 190.5))
    assert size_mm(PEN_DESCRIPTOR, configured_mm=(70, 60)) == pytest.approx((70, 60))


def test_a_page_may_follow_its_usage():
    late = PEN_DESCRIPTOR.replace(
        bytes.fromhex("0930 26ff0f"), bytes.fromhex("0501 0930 050d 26ff0f")
    )
    assert find_pens(late)[2].layout == find_pens(PEN_DESCRIPTOR)[2].layout


def test_fingers_are_no_pen():
    assert find_pens(PEN_DESCRIPTOR.replace(b"\x09\x20", b"\x09\x22")) == {}


@given(st.integers(0, len(PEN_DESCRIPTOR)), st.binary(max_size=12), st.binary(max_size=20))
def test_a_damaged_descriptor_never_raises(at, damage, report):
    descriptor = PEN_DESCRIPTOR[:at] + damage + PEN_DESCRIPTOR[at + len(damage) // 2 :]
    assert len(hid_decoder(descriptor).feed(b"\x02" + report)) <= 1
    assert mode_switch(descriptor) is None
