"""Decodes pen reports made of plain bit fields, as a descriptor or a profile lays them out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from paraph.drivers.protocols.reports import PenReport, Scale

CONTACT_PRESSURE = 10  # for pens without a tip switch; the value that Linux uses
MOUSE_REPORT_ID = 1


@dataclass(frozen=True)
class Field:
    """A bit field: `bits` bits, `shift` bits up in the integer that starts at byte `start`."""

    start: int  # byte 0 is the report id
    bits: int = 16
    shift: int = 0
    order: Literal["little", "big"] = "little"
    signed: bool = False

    @cached_property
    def stop(self) -> int:
        return self.start + (self.shift + self.bits + 7) // 8

    def read(self, report: bytes) -> int:
        value = int.from_bytes(report[self.start : self.stop], self.order) >> self.shift
        value &= (1 << self.bits) - 1
        return value - (1 << self.bits) if self.signed and value >> (self.bits - 1) else value

    def write(self, report: bytearray, value: int) -> None:
        """Write a value into the field, whose bits must still be zero."""
        held = int.from_bytes(report[self.start : self.stop], self.order)
        held |= (value & ((1 << self.bits) - 1)) << self.shift
        report[self.start : self.stop] = held.to_bytes(self.stop - self.start, self.order)


def flag(byte: int, bit: int) -> Field:
    return Field(byte, 1, bit)


def big_endian(start: int, bits: int = 16) -> Field:
    return Field(start, bits, order="big")


@dataclass(frozen=True)
class Layout:
    report_id: int  # 0 for a device that numbers no reports
    lengths: range  # valid lengths, id included; other kinds of report may share the id
    x: Field
    y: Field
    pressure: Field | None = None
    tip: Field | None = None
    eraser: Field | None = None
    in_range: Field | None = None
    valid: Field | None = None
    tilt_x: Field | None = None
    tilt_y: Field | None = None
    ticks: Field | None = None
    sequence: Field | None = None

    def read(self, report: bytes, scale: Scale) -> PenReport:
        def value(field: Field | None) -> int | None:
            return None if field is None else field.read(report)

        pressure = value(self.pressure)
        if self.tip is None:
            down = (pressure or 0) > CONTACT_PRESSURE
        else:  # nothing can be erased here, so a pen held upside down writes
            down = bool(value(self.tip) or (value(self.eraser) and pressure))
        tilt_x, tilt_y = value(self.tilt_x), value(self.tilt_y)
        return PenReport(
            scale,
            self.x.read(report),
            self.y.read(report),
            down,
            pressure,
            None if tilt_x is None or tilt_y is None else (tilt_x, tilt_y),
            value(self.ticks),
            value(self.sequence),
            near=down or value(self.in_range) != 0,
        )


class LayoutDecoder:
    def __init__(
        self, layouts: Iterable[tuple[Layout, Scale]], wrong_mode_ids: Iterable[int] = ()
    ) -> None:
        """`wrong_mode_ids` are the ids of reports that the pad sends only in a wrong mode."""
        self._layouts = {layout.report_id: (layout, scale) for layout, scale in layouts}
        self._wrong_mode_ids = frozenset(wrong_mode_ids)
        self._reports_range = False
        self.bad_reads = 0

    def feed(self, data: bytes) -> list[PenReport]:
        if not data:
            return []
        report_id = 0 if 0 in self._layouts else data[0]
        if report_id not in self._layouts:
            self.bad_reads += report_id in self._wrong_mode_ids
            return []
        layout, scale = self._layouts[report_id]
        if len(data) not in layout.lengths:
            self.bad_reads += len(data) < layout.lengths.start
            return []
        self.bad_reads = 0
        if layout.valid is not None and not layout.valid.read(data):
            return []
        report = layout.read(data, scale)
        # Some pads never set this flag. On the others it is surer than a tip, which can stick.
        if layout.in_range is not None:
            in_range = bool(layout.in_range.read(data))
            self._reports_range |= in_range and report.down
            if self._reports_range and not in_range:
                report = report._replace(down=False, near=False)
        return [report]
