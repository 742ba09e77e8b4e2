"""Finds the pen reports in a HID descriptor, on the standard pages or Wacom's page 0xFF0D."""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum

from paraph.drivers.protocols.hid_descriptor import Declared, Tag, parse_descriptor
from paraph.drivers.protocols.layout import Field, Layout, LayoutDecoder
from paraph.drivers.reports import Scale

WACOM_PAGE = 0xFF0D
WACOM_PEN_MODE = 2
MM_PER_UNIT = {0x11: 10.0, 0x13: 25.4}
DEGREES = 0x14
CREDIBLE_MM = (30, 1000)
ASSUMED_SIZE_MM = (254.0, 158.75)  # 10 by 6.25 inches, the commonest tablet


class Usage(IntEnum):
    MOUSE = 0x01_0002
    X = 0x01_0030
    Y = 0x01_0031
    BUTTON_1 = 0x09_0001
    DIGITIZER = 0x0D_0001
    PEN = 0x0D_0002
    STYLUS = 0x0D_0020
    FINGER = 0x0D_0022
    PRESSURE = 0x0D_0030
    IN_RANGE = 0x0D_0032
    TILT_X = 0x0D_003D
    TILT_Y = 0x0D_003E
    TIP = 0x0D_0042
    ERASER = 0x0D_0045
    SCAN_TIME = 0x0D_0056
    WACOM_FRAME_VALID = 0xFF0D_01D0
    WACOM_SEQUENCE = 0xFF0D_0220
    WACOM_DATA_MODE = 0xFF0D_1002


_WACOM_OWN = {Usage.WACOM_FRAME_VALID, Usage.WACOM_SEQUENCE, Usage.WACOM_DATA_MODE}


@dataclass(frozen=True)
class HidPen:
    """One pen report."""

    fields: dict[int, Declared]  # by standard usage

    @property
    def layout(self) -> Layout:
        def field(usage: Usage) -> Field | None:
            return self.fields[usage].field if usage in self.fields else None

        x, y = self.fields[Usage.X], self.fields[Usage.Y]
        # Some devices leave off the end of a report, and many pad it.
        essential = [field(usage) for usage in (Usage.X, Usage.Y, Usage.PRESSURE, Usage.TIP)]
        return Layout(
            x.report_id,
            range(max(one.stop for one in essential if one), 1 << 16),
            x.field,
            y.field,
            pressure=field(Usage.PRESSURE),
            tip=field(Usage.TIP) or field(Usage.BUTTON_1),
            eraser=field(Usage.ERASER),
            in_range=field(Usage.IN_RANGE),
            valid=field(Usage.WACOM_FRAME_VALID),
            tilt_x=field(Usage.TILT_X),
            tilt_y=field(Usage.TILT_Y),
            ticks=field(Usage.SCAN_TIME),
            sequence=field(Usage.WACOM_SEQUENCE),
        )

    @property
    def poses_as_mouse(self) -> bool:
        return Usage.MOUSE in _collections(self.fields[Usage.X])

    @property
    def declared_size_mm(self) -> tuple[float, float] | None:
        """None where the descriptor gives no size, or one that cannot be true."""
        width_mm, height_mm = (
            MM_PER_UNIT.get(axis.unit, 0) * _physical_span(axis)
            for axis in (self.fields[Usage.X], self.fields[Usage.Y])
        )
        credible = all(CREDIBLE_MM[0] <= side <= CREDIBLE_MM[1] for side in (width_mm, height_mm))
        return (width_mm, height_mm) if credible else None

    def scale(self, size_mm: tuple[float, float] | None = None) -> Scale:
        (min_x, max_x), (min_y, max_y) = self.fields[Usage.X].logical, self.fields[Usage.Y].logical
        width_mm, height_mm = size_mm or assumed_size_mm(max_x - min_x, max_y - min_y)
        pressure, tilt = self.fields.get(Usage.PRESSURE), self.fields.get(Usage.TILT_X)
        ticks, sequence = self.fields.get(Usage.SCAN_TIME), self.fields.get(Usage.WACOM_SEQUENCE)
        tilt_range = tilt.logical if tilt else (0, 0)
        tilt_span_deg = _physical_span(tilt) if tilt and tilt.unit == DEGREES else 0
        return Scale(
            max_x,
            max_y,
            (max_x - min_x) / width_mm,
            (max_y - min_y) / height_mm,
            pressure.logical[1] if pressure else 0,
            min_x,
            min_y,
            *tilt_scale(*tilt_range, tilt_span_deg),
            tick_bits=ticks.field.bits if ticks else 16,
            sequence_bits=sequence.field.bits if sequence else 16,
        )


def assumed_size_mm(x_counts: int, y_counts: int) -> tuple[float, float]:
    """Counts are taken to be square, unless both axes are stretched over the same range."""
    if x_counts == y_counts:
        return ASSUMED_SIZE_MM
    mm_per_count = ASSUMED_SIZE_MM[0] / max(x_counts, y_counts)
    return x_counts * mm_per_count, y_counts * mm_per_count


def tilt_scale(low: int, high: int, span_deg: float) -> tuple[float, float]:
    """The count for upright, and counts per degree. Without a unit, one byte counts degrees."""
    if high <= low:
        return 0.0, 1.0
    if not 60 <= span_deg <= 360:
        span_deg = high - low if high - low <= 256 else 180
    return (0.0 if low < 0 else (low + high) / 2), (high - low) / span_deg


def _physical_span(declared: Declared) -> float:
    low, high = declared.physical if any(declared.physical) else declared.logical
    return (high - low) * 10.0**declared.exponent


def _standard(usage: int) -> int:
    """On Wacom's page the upper byte of a usage names a standard page, 0 for the digitizers'."""
    if usage >> 16 != WACOM_PAGE or usage in _WACOM_OWN:
        return usage
    return ((usage >> 8 & 0xFF) or 0x0D) << 16 | usage & 0xFF


def _input_reports(descriptor: bytes) -> dict[int, dict[int, Declared]]:
    reports: dict[int, dict[int, Declared]] = defaultdict(dict)
    for declared in parse_descriptor(descriptor):
        if declared.kind is Tag.INPUT:
            reports[declared.report_id].setdefault(_standard(declared.usage), declared)
    return reports


def _collections(declared: Declared) -> set[int]:
    return {_standard(usage) for usage in declared.collections}


def _is_pen(fields: dict[int, Declared]) -> bool:
    axes = [fields.get(Usage.X), fields.get(Usage.Y)]
    if not all(
        axis and not axis.relative and axis.logical[1] - axis.logical[0] > 15 for axis in axes
    ):
        return False
    within = _collections(fields[Usage.X])
    if Usage.FINGER in within:
        return False
    if within & {Usage.PEN, Usage.STYLUS, Usage.DIGITIZER}:
        return Usage.TIP in fields or Usage.PRESSURE in fields
    return Usage.MOUSE in within and Usage.PRESSURE in fields  # some tablets pose as a mouse


def find_pens(descriptor: bytes) -> dict[int, HidPen]:
    """By report id."""
    reports = _input_reports(descriptor)
    return {report_id: HidPen(fields) for report_id, fields in reports.items() if _is_pen(fields)}


def mode_switch(descriptor: bytes) -> bytes | None:
    """The feature report that makes a Wacom device send its full pen report."""
    for declared in parse_descriptor(descriptor):
        if declared.kind is Tag.FEATURE and declared.usage == Usage.WACOM_DATA_MODE:
            if not declared.report_id or declared.report_bytes > 256:
                return None
            report = bytearray(declared.report_bytes)
            report[0] = declared.report_id
            declared.field.write(report, WACOM_PEN_MODE)
            return bytes(report)
    return None


def hid_decoder(
    descriptor: bytes,
    configured_mm: tuple[float, float] | None = None,
    known_mm: tuple[float, float] | None = None,
) -> LayoutDecoder:
    """`known_mm` yields to a credible descriptor, as makers reuse one USB id for many sizes."""
    reports = _input_reports(descriptor)
    pens = find_pens(descriptor)
    declared_mm = next(filter(None, (pen.declared_size_mm for pen in pens.values())), None)
    layouts = [
        (pen.layout, pen.scale(configured_mm or pen.declared_size_mm or declared_mm or known_mm))
        for pen in pens.values()
    ]
    mouse_ids = {
        report_id
        for report_id, fields in reports.items()
        if Usage.X in fields and Usage.MOUSE in _collections(fields[Usage.X])
    }
    return LayoutDecoder(layouts, mouse_ids)
