"""Simulated USB and kernel pads."""

import struct

from paraph.drivers.catalogue.products import PRODUCTS
from paraph.drivers.catalogue.profiles import PROFILES, WACOM_MODE_2
from paraph.drivers.protocols import epad, hid_pen
from paraph.drivers.protocols import input_events as events
from paraph.drivers.protocols.layout import MOUSE_REPORT_ID, Layout
from paraph.drivers.protocols.reports import PadDescription, PenReport, Scale
from paraph.drivers.transports import HIDRAW_QUEUE_REPORTS
from paraph.simulator.devices import ReportDevice
from paraph.simulator.serial_devices import Topaz

TEST_USB_ID = "1209:0001"  # set aside for tests by pid.codes
MOUSE_REPORT = bytes([MOUSE_REPORT_ID, 0, 1, 0, 0])

PEN_DESCRIPTOR = bytes.fromhex(
    "050d 0902 a101 8502 0920 a100"  # a pen, report 2, its stylus
    "0942 0932 1500 2501 7501 9502 8102 9506 8103"  # tip, in range, padding
    "7510 9501 a4 0501 550d 6511 3500"  # 16-bit fields; lengths in 0.001 cm
    "0930 26803e 46803e 8102 0931 26e02e 46e02e 8102 b4"  # x to 16000, y to 12000
    "0930 26ff0f 8102"  # pressure to 4095
    "a4 550e 6514 16d8dc 262823 36d8dc 462823 093d 8102 093e 8102 b4"  # tilt in 0.01 degrees
    "550c 660110 27ffff0000 0956 8102"  # scan time in 100 microseconds
    "c0 c0"
)


def vendor_descriptor(inputs: dict[int, int], features: dict[int, int]) -> bytes:
    """Build a descriptor that gives only each report's id and length, id included."""
    items = [
        bytes([0x85, report_id, 0x09, 0x01, 0x95, length - 1, tag, 0x02])
        for tag, lengths in ((0x81, inputs), (0xB1, features))
        for report_id, length in lengths.items()
    ]
    return bytes.fromhex("0600ff 0901 a101 1500 26ff00 7508") + b"".join(items) + b"\xc0"


class _ModeSwitchedDevice(ReportDevice):
    """Acts as a mouse until it is sent its mode switch, if it has one."""

    def __init__(self, mode_switch: bytes) -> None:
        self._mode_switch = mode_switch
        self.pen_mode = not mode_switch
        self._count = 0

    def get_feature(self, report_id: int) -> bytes | None:
        if self._mode_switch[:1] != bytes([report_id]):
            return None
        return self._mode_switch if self.pen_mode else bytes([report_id, 1])

    def set_feature(self, report: bytes) -> bool:
        known = report[:1] == self._mode_switch[:1]
        if known:
            self.pen_mode = report == self._mode_switch
        return known


def fill_report(layout: Layout, length: int, report: PenReport, ticks: int, sequence: int) -> bytes:
    data = bytearray(length)
    data[0] = layout.report_id
    tilt_x, tilt_y = report.tilt or (0, 0)
    for field, value in (
        (layout.x, report.x),
        (layout.y, report.y),
        (layout.pressure, report.pressure or 0),
        (layout.tip, report.down),
        (layout.in_range, report.near),
        (layout.valid, True),
        (layout.tilt_x, tilt_x),
        (layout.tilt_y, tilt_y),
        (layout.ticks, ticks),
        (layout.sequence, sequence),
    ):
        if field is not None:
            field.write(data, value)
    return bytes(data)


class LayoutPad(_ModeSwitchedDevice):
    queue_reports = HIDRAW_QUEUE_REPORTS

    def __init__(
        self, description: PadDescription, layout: Layout, length: int, scale: Scale, switch: bytes
    ) -> None:
        super().__init__(switch)
        self.description, self.scale = description, scale
        self._layout, self._length = layout, length
        if field := layout.pressure:
            self.pressure_limit = (1 << field.bits - field.signed) - 1
        self._ticks_per_report = 50 if description.model == "hid-pen" else 1

    def encode(self, report: PenReport) -> bytes:
        if not self.pen_mode:
            return MOUSE_REPORT
        self._count += 1
        ticks = self._count * self._ticks_per_report
        return fill_report(self._layout, self._length, report, ticks, self._count)


def hid_pen_device(descriptor: bytes = PEN_DESCRIPTOR, usb_id: str = TEST_USB_ID) -> LayoutPad:
    """Make a pen that sends the last of the pen reports that the descriptor declares."""
    pen = list(hid_pen.find_pens(descriptor).values())[-1]
    return LayoutPad(
        PadDescription("hid-pen", "Simulated HID pen", usb_id, descriptor),
        pen.layout,
        pen.fields[hid_pen.Usage.X].report_bytes,
        pen.scale(pen.declared_size_mm),
        hid_pen.mode_switch(descriptor) or b"",
    )


def fixed_layout_device(model: str) -> LayoutPad:
    profile = PROFILES[model]
    assert profile.layout is not None
    assert profile.scale is not None
    usb_id, product = next(row for row in PRODUCTS.items() if row[1].model == model)
    length = profile.layout.lengths.start
    features = {profile.mode_switch[0]: len(profile.mode_switch)} if profile.mode_switch else {}
    descriptor = vendor_descriptor({profile.layout.report_id: length}, features)
    description = PadDescription(model, product.name, usb_id, descriptor)
    return LayoutPad(description, profile.layout, length, profile.scale, profile.mode_switch)


class Intuos(_ModeSwitchedDevice):
    """An Intuos3 6x8."""

    scale = Scale(40640, 30480, 200, 200, 1023)
    description = PadDescription(
        "wacom-intuos", "Wacom Intuos3 6x8", "056a:00b1", vendor_descriptor({1: 5, 2: 10}, {2: 2})
    )

    def __init__(self) -> None:
        super().__init__(WACOM_MODE_2)

    def encode(self, report: PenReport) -> bytes:
        if not self.pen_mode:
            return MOUSE_REPORT
        if not report.near:
            return b"\x02\x80" + bytes(8)
        tilt_x, tilt_y = (tilt + 64 for tilt in report.tilt or (0, 0))
        force_and_tilt = ((report.pressure or 0) << 14 | tilt_x << 7 | tilt_y).to_bytes(3)
        low_bits = (report.x & 1) << 1 | report.y & 1
        return struct.pack(
            ">BBHH3sB", 2, 0xE0, report.x >> 1, report.y >> 1, force_and_tilt, low_bits
        )


class TopazHsb(ReportDevice):
    """Its real descriptor and rate are not known."""

    queue_reports = HIDRAW_QUEUE_REPORTS
    description = PadDescription(
        "topaz-hsb", "Topaz HSB", "06a8:0043", vendor_descriptor({1: 12}, {})
    )

    def __init__(self) -> None:
        scale = PROFILES["topaz-hsb"].scale
        assert scale is not None
        self._serial = Topaz(scale, baud=19200)
        self.scale, self.rate_hz = scale, self._serial.rate_hz

    def encode(self, report: PenReport) -> bytes:
        packets = self._serial.encode(report)
        return b"\x01" + packets[:5] + b"\x01" + packets[5:]


class EPad(ReportDevice):
    """Like the real one, it reports a lift once and is then silent."""

    scale, rate_hz = epad.SCALE, 90.0
    queue_reports = HIDRAW_QUEUE_REPORTS
    description = PadDescription(
        "epad",
        "ePadLink USB ePad",
        "04df:0012",
        bytes.fromhex("0600ff 09ff a101 0901 1500 26ff00 7508 9506 8102 c0"),  # six bytes, no id
    )

    def __init__(self) -> None:
        self._down = False

    def encode(self, report: PenReport) -> bytes:
        was_down, self._down = self._down, report.down
        if not (was_down or report.down):
            return b""
        return struct.pack("<BHHB", report.down << 5, report.x, report.y, report.pressure or 0)


class EventPen(ReportDevice):
    """An evdev pen. Like the kernel, it sends only changed values and no empty frames."""

    scale = Scale(21600, 13500, 100, 100, 2047)
    pressure_limit = 2**31 - 1
    description = PadDescription("evdev", "Simulated input pen", TEST_USB_ID, scale=scale)

    def __init__(self) -> None:
        self._state: dict[tuple[int, int], int] = {}

    def encode(self, report: PenReport) -> bytes:
        values = report.x, report.y, report.pressure or 0, *(report.tilt or (0, 0))
        state = dict(zip(events.AXES, values, strict=True))
        state |= {events.BTN_TOUCH: report.down, events.BTN_TOOL_PEN: report.near}
        changed = {code: value for code, value in state.items() if self._state.get(code) != value}
        # Forget the state when the pen leaves, so that a host that connects later gets all of it.
        self._state = state if report.near else {}
        return events.pack(changed) if changed else b""
