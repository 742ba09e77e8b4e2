"""Finds the pen reports in a HID descriptor, on the standard pages or Wacom's page 0xFF0D."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

import msgspec

from paraph.drivers.protocols.hid_descriptor import HidField, Tag, parse_descriptor
from paraph.drivers.protocols.layout import Field, Layout, LayoutDecoder
from paraph.drivers.protocols.reports import Scale
from paraph.drivers.transports import FeatureConnection

WACOM_PAGE = 0xFF0D
WACOM_PEN_MODE = 2
MODE_SWITCH_TRIES = 3
MM_PER_UNIT = {0x11: 10.0, 0x13: 25.4}
DEGREES = 0x14
CREDIBLE_MM = (30, 1000)
ASSUMED_SIZE_MM = (254.0, 158.75)  # 10 by 6.25 inches, the commonest tablet

Range = tuple[int, int]  # the lowest and the highest count of an axis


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
    """The fields of one pen report, as a descriptor declares them."""

    fields: dict[int, HidField]  # by standard usage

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
        """The size that the descriptor declares, or None if it is missing or not credible."""
        width_mm, height_mm = (
            MM_PER_UNIT.get(axis.unit, 0) * _physical_span(axis)
            for axis in (self.fields[Usage.X], self.fields[Usage.Y])
        )
        return credible_size_mm(width_mm, height_mm)

    def scale(self, size_mm: tuple[float, float] | None = None) -> Scale:
        x, y = self.fields[Usage.X].logical, self.fields[Usage.Y].logical
        pressure, tilt = self.fields.get(Usage.PRESSURE), self.fields.get(Usage.TILT_X)
        ticks, sequence = self.fields.get(Usage.SCAN_TIME), self.fields.get(Usage.WACOM_SEQUENCE)
        tilt_span_deg = _physical_span(tilt) if tilt and tilt.unit == DEGREES else 0
        return msgspec.structs.replace(
            scale_from_ranges(x, y, size_mm, tilt.logical if tilt else (0, 0), tilt_span_deg),
            max_pressure=pressure.logical[1] if pressure else 0,
            tick_bits=ticks.field.bits if ticks else 16,
            sequence_bits=sequence.field.bits if sequence else 16,
        )


def credible_size_mm(width_mm: float, height_mm: float) -> tuple[float, float] | None:
    credible = all(CREDIBLE_MM[0] <= side <= CREDIBLE_MM[1] for side in (width_mm, height_mm))
    return (width_mm, height_mm) if credible else None


def scale_from_ranges(
    x: Range, y: Range, size_mm: tuple[float, float] | None, tilt: Range, tilt_span_deg: float
) -> Scale:
    width_mm, height_mm = size_mm or _assumed_size_mm(x[1] - x[0], y[1] - y[0])
    upright_tilt, tilt_per_deg = _tilt_scale(tilt, tilt_span_deg)
    return Scale(
        min_x=x[0],
        max_x=x[1],
        min_y=y[0],
        max_y=y[1],
        x_per_mm=(x[1] - x[0]) / width_mm,
        y_per_mm=(y[1] - y[0]) / height_mm,
        upright_tilt=upright_tilt,
        tilt_per_deg=tilt_per_deg,
    )


def _assumed_size_mm(x_counts: int, y_counts: int) -> tuple[float, float]:
    """Guess a size. Assume equal resolutions, unless both axes have the same range."""
    if x_counts == y_counts:
        return ASSUMED_SIZE_MM
    mm_per_count = ASSUMED_SIZE_MM[0] / max(x_counts, y_counts)
    return x_counts * mm_per_count, y_counts * mm_per_count


def _tilt_scale(counts: Range, span_deg: float) -> tuple[float, float]:
    """Return the count for an upright pen, and the counts per degree."""
    low, high = counts
    if high <= low:
        return 0.0, 1.0
    if not 60 <= span_deg <= 360:  # no usable unit, so assume that a one-byte field is in degrees
        span_deg = high - low if high - low <= 256 else 180
    return (0.0 if low < 0 else (low + high) / 2), (high - low) / span_deg


def _physical_span(declared: HidField) -> float:
    low, high = declared.physical if any(declared.physical) else declared.logical
    return (high - low) * 10.0**declared.exponent


def _standard(usage: int) -> int:
    """Map a Wacom usage to a standard one. Its upper byte is the page, or 0 for Digitizers."""
    if usage >> 16 != WACOM_PAGE or usage in _WACOM_OWN:
        return usage
    return ((usage >> 8 & 0xFF) or 0x0D) << 16 | usage & 0xFF


def _input_reports(descriptor: bytes) -> dict[int, dict[int, HidField]]:
    reports: dict[int, dict[int, HidField]] = defaultdict(dict)
    for declared in parse_descriptor(descriptor):
        if declared.kind is Tag.INPUT:
            reports[declared.report_id].setdefault(_standard(declared.usage), declared)
    return reports


def _collections(declared: HidField) -> set[int]:
    return {_standard(usage) for usage in declared.collections}


def _is_pen(fields: dict[int, HidField]) -> bool:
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
    """Return the descriptor's pen reports, keyed by report id."""
    reports = _input_reports(descriptor)
    return {report_id: HidPen(fields) for report_id, fields in reports.items() if _is_pen(fields)}


def has_fingers(descriptor: bytes) -> bool:
    return any(Usage.FINGER in _collections(declared) for declared in parse_descriptor(descriptor))


def mode_switch(descriptor: bytes) -> bytes | None:
    """Build the feature report that makes a Wacom device send full pen reports, if it has one."""
    for declared in parse_descriptor(descriptor):
        if declared.kind is Tag.FEATURE and declared.usage == Usage.WACOM_DATA_MODE:
            if not declared.report_id or declared.report_bytes > 256:
                return None
            report = bytearray(declared.report_bytes)
            report[0] = declared.report_id
            declared.field.write(report, WACOM_PEN_MODE)
            return bytes(report)
    return None


def switch_mode(connection: FeatureConnection, report: bytes) -> None:
    """Send a mode switch. A refusal is ignored, because the kernel may have sent it already."""
    for _ in range(MODE_SWITCH_TRIES):
        with suppress(BrokenPipeError, TimeoutError):
            connection.set_feature(report)
            if connection.get_feature(report[0], len(report)) == report:
                return


def hid_decoder(
    descriptor: bytes,
    configured_mm: tuple[float, float] | None = None,
    known_mm: tuple[float, float] | None = None,
) -> LayoutDecoder:
    """A credible descriptor overrides `known_mm`, because makers reuse a USB id across sizes."""
    pens = find_pens(descriptor)
    declared_mm = next(filter(None, (pen.declared_size_mm for pen in pens.values())), None)
    layouts = [
        (pen.layout, pen.scale(configured_mm or pen.declared_size_mm or declared_mm or known_mm))
        for pen in pens.values()
    ]
    mouse_ids = {
        report_id
        for report_id, fields in _input_reports(descriptor).items()
        if Usage.X in fields and Usage.MOUSE in _collections(fields[Usage.X])
    }
    return LayoutDecoder(layouts, mouse_ids)
