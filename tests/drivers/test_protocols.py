"""Decoders against bytes that were assembled from the written protocols, not by our encoders."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.drivers.pad import WRONG_MODE_BAD_READS, LivePad, decoder_for
from paraph.drivers.protocols import framing, input_events, wacom_serial
from paraph.drivers.protocols.input_events import ABS_X, ABS_Y, BTN_TOUCH, SYN_DROPPED, pack
from paraph.drivers.protocols.reports import PadDescription, PenReport, Sampler, Scale
from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports import Chunk
from paraph.simulator.bench import LoopbackConnection
from paraph.simulator.report_devices import Intuos
from tests.drivers.ink import scribble

SCALE = Scale(20000, 20000, 100, 100, 1023)


def decode(model, *packets, **known):
    decoder = decoder_for(PadDescription(model, **known))
    return [report for packet in packets for report in decoder.feed(bytes.fromhex(packet))]


def essentials(reports):
    return [(report.x, report.y, report.pressure, report.down) for report in reports]


def test_protocol_v_sample_among_tool_and_puck_packets():
    enters, puck, leaves = "c2 41 08 00 00 00 00 00 00", "e9" + "01" * 8, "80" + "00" * 8
    sample = "e0 18 0e 23 14 2c 58 1e 6c"
    reports = decode("wacom-v", enters, sample, puck, "81" + "00" * 8, leaves)
    assert essentials(reports) == [(12345, 6469, 600, True), (0, 0, None, False)]
    assert reports[0].tilt == (30, -20)


@pytest.mark.parametrize(("maximum", "pressure"), [(127, 0x52), (255, 0xA5), (511, 0x14A)])
def test_protocol_iv_pressure_has_as_many_bits_as_the_model(maximum, pressure):
    scale = Scale(30000, 30000, 50, 50, maximum)
    with_tilt = "e9 01 02 0c 03 04 12 05 7b"
    assert essentials(decode("wacom-iv", with_tilt, scale=scale)) == [(16514, 388, pressure, True)]


def test_topaz_pressure_is_optional_and_applies_to_later_positions():
    position, pressure, nowhere = "e5 68 07 20 06", "fd 00 00 2c 02", "e4 7f 1f 7f 1f"
    reports = decode("topaz", position, "e8 01 02 03 04", pressure, position, nowhere)
    assert essentials(reports) == [
        (1000, 800, None, True),
        (1000, 800, 300, True),
        (0, 0, None, False),
    ]


@pytest.mark.parametrize("lead", ["00", "05", "f1"])
def test_a_topaz_hsb_has_any_byte_before_each_packet_and_may_split_it(lead):
    reports = decode(
        "topaz-hsb", f"{lead} c1 68 07 20 06 {lead} e5 69", f"07 20 06 {lead} c0 68 07 20 06"
    )
    assert essentials(reports) == [
        (1000, 800, None, True),
        (1001, 800, None, True),
        (1000, 800, None, False),
    ]


def test_an_epad_has_a_position_only_while_the_pen_touches():
    touch, lift = decode("epad", "20 37 01 f2 00 5c", "00 7f 03 94 00 00")
    assert (*essentials([touch]), lift.down, lift.near) == ((311, 242, 92, True), False, False)


@pytest.mark.parametrize(
    ("usb_id", "expected"), [("056a:00b1", (22751, 21911)), ("056a:0020", (11375, 10955))]
)
def test_intuos_report_of_either_generation(usb_id, expected):
    (report,) = decode("wacom-intuos", "02 e0 2c 6f 2a cb 45 68 54 73", usb_id=usb_id)
    assert (report.x, report.y, report.pressure, report.tilt) == (*expected, 277, (16, 20))


def test_stu_accepts_all_three_plain_reports():
    basic = "92 03 12 34 0a bc"
    reports = decode("wacom-stu", f"01 {basic}", f"30 {basic} 0102", f"34 {basic} 0102 0304")
    assert essentials(reports) == [(0x1234, 0x0ABC, 0x203, True)] * 3
    assert [(one.ticks, one.sequence) for one in reports] == [(None, None), (258, None), (258, 772)]
    (numbered,) = decode("wacom-stu", f"30 {basic} 0102", counter_is_sequence=True)
    assert (numbered.ticks, numbered.sequence) == (None, 258)


@pytest.mark.parametrize(
    ("report", "wire", "checked"),
    [
        ("80 08", "c0 05 40 02 0c 00 30", True),
        ("80 0c", "c0 05 40 03 0c 1c 28", True),
        ("0c 01 00", "c0 06 06 00 20 0c 0c 4c", True),
        ("04 01", "c0 05 02 00 38 30 00", True),
        ("81 00", "80 03 40 40 00", False),
    ],
)
def test_frames_that_a_real_stu_540_exchanged(report, wire, checked):
    assert framing.frame(bytes.fromhex(report), checked) == bytes.fromhex(wire)
    assert framing.Deframer().feed(bytes.fromhex(wire)) == [bytes.fromhex(report)]


@given(st.binary(max_size=60), st.binary(min_size=1, max_size=300))
def test_a_frame_is_found_after_any_bytes(junk, report):
    deframer = framing.Deframer()
    deframer.feed(junk)
    assert deframer.feed(framing.frame(report)) == [report]


def test_a_damaged_frame_is_dropped():
    damaged = bytearray(framing.frame(b"\x01abcdef"))
    damaged[4] ^= 1
    assert framing.Deframer().feed(bytes(damaged)) == []


def test_an_overflow_discards_the_torn_frame_and_is_reported():
    decoder = input_events.EventDecoder(PadDescription("evdev", scale=SCALE))
    decoder.feed(pack({ABS_X: 1, ABS_Y: 2, BTN_TOUCH: 1}))
    assert decoder.feed(pack({SYN_DROPPED: 0, ABS_X: 99})) == []
    after, later = decoder.feed(pack({ABS_Y: 7}) + pack({ABS_Y: 8}))
    assert (after.x, after.y, after.down, after.after_overflow) == (1, 7, True, True)
    assert not later.after_overflow


@pytest.mark.parametrize(
    ("tilt", "azimuth_deg", "altitude_deg"),
    [((0, -30), 0, 60), ((40, 0), 90, 50), ((45, 45), 135, 35.26), ((-10, 0), 270, 80)],
)
def test_tilt_becomes_azimuth_and_altitude(tilt, azimuth_deg, altitude_deg):
    sample = Sampler().sample(PenReport(SCALE, 500, 19000, True, 1023, tilt), 0.0)
    assert sample[1:7] == pytest.approx((5, 10, True, 1, azimuth_deg, altitude_deg), abs=0.01)


class Scripted:
    """A serial tablet that knows some answers, and hears only at one speed."""

    def __init__(self, answers, baud=9600):
        self.answers, self.own_baud, self.baud = answers, baud, 9600
        self.heard, self.waiting = [], b""

    def set_baud(self, baud):
        self.baud = baud

    def write(self, data):
        if self.baud == self.own_baud:
            command = data.strip().decode()
            self.heard.append(command)
            self.own_baud = {"$": 9600, "BA19": 19200}.get(command, self.own_baud)
            self.waiting += self.answers.get(command, b"")

    def read(self, timeout_s):
        data, self.waiting = self.waiting, b""
        return [Chunk(0.0, data)] if data else []


@pytest.mark.parametrize("baud", [9600, 19200, 38400])
def test_an_intuos_is_started_from_whatever_speed_it_was_left_at(baud):
    tablet = Scripted({"~#": b"\xe0\x01~#GD-0405-R00,V1.2-7", "~C": b"~C12700,10600\r"}, baud)
    description = wacom_serial.start(tablet, PadDescription("wacom-iv"))
    assert (description.model, description.name) == ("wacom-v", "GD-0405-R00,V1.2-7")
    assert description.scale.size_mm == pytest.approx((127, 106))
    assert tablet.heard[-5:] == ["BA19", "MT1", "ID1", "IT0", "ST"]


@pytest.mark.parametrize(
    ("answers", "max_pressure", "width_mm"),
    [
        ({"~#": b"~#CT-0045R,V1.3-5,"}, 255, 128),
        ({"~#": b"~#ET-0405-R00,V1.1-1\r"}, 511, 127.6),
        ({"~#": b"~#UD-1212-R00 V1.2-0\r", "~C": b"~C15240,15240\r"}, 127, 304.8),
        (
            {
                "~#": b"~#KT-0405-R00 V1.3-6\r",
                "~C": b"~C12800,9600\r",
                "~R": b"~RA,0,2,2540,2540\r",
            },
            255,
            128,
        ),
    ],
)
def test_protocol_iv_models_are_told_apart(answers, max_pressure, width_mm):
    description = wacom_serial.start(Scripted(answers), PadDescription("wacom-v"))
    assert (description.model, description.scale.max_pressure) == ("wacom-iv", max_pressure)
    assert description.scale.size_mm[0] == pytest.approx(width_mm, abs=0.1)


def test_a_silent_port_is_not_taken_for_a_tablet():
    with pytest.raises(PadError) as refused:
        wacom_serial.start(Scripted({"~#": b"OK\r"}), PadDescription("wacom-v"))
    assert refused.value.fault is PadFault.NOT_RESPONDING


def test_a_tablet_that_refuses_its_mode_switch_shows_as_bad_reads():
    tablet = Intuos()
    tablet.set_feature = lambda report: False
    pad = LivePad(LoopbackConnection(tablet), tablet.description)
    assert pad.decode(tablet.traffic(scribble(0.2))) == []
    assert pad.bad_reads > WRONG_MODE_BAD_READS
