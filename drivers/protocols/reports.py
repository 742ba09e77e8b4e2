"""Pen reports in a pad's own counts, and their conversion to samples."""

import math
from collections import deque
from typing import NamedTuple, Protocol

import msgspec

from paraph.drivers.capture.samples import PenSample
from paraph.drivers.status import PadError, PadFault

PRESSURE_MARGIN = 1.05  # a sensor may pass its maximum by this much without having a wider range
OVERSHOOT_REPORTS = 3  # fewer reports in a row past that margin may be damaged ones


class Scale(msgspec.Struct, frozen=True, omit_defaults=True):
    """Converts a pad's counts to physical units. x grows to the right and y downwards."""

    max_x: int
    max_y: int
    x_per_mm: float
    y_per_mm: float
    max_pressure: int = 0  # 0 if the pad has no pressure sensor
    min_x: int = 0
    min_y: int = 0
    upright_tilt: float = 0.0
    tilt_per_deg: float = 1.0
    tick_bits: int = 16
    sequence_bits: int = 16
    tick_s: float | None = None  # the unit of the pad's clock, if its maker states it

    def __post_init__(self) -> None:
        if self.max_x <= self.min_x or self.max_y <= self.min_y:
            raise ValueError("an axis has no length")
        if not min(self.x_per_mm, self.y_per_mm, self.tilt_per_deg) > 1e-3:
            raise ValueError("a resolution is not positive")
        if not (0 < self.tick_bits <= 32 and 0 < self.sequence_bits <= 32):
            raise ValueError("a counter must have 1 to 32 bits")
        if self.tick_s is not None and not 0 < self.tick_s < 1:
            raise ValueError("a tick must last under a second")

    @property
    def size_mm(self) -> tuple[float, float]:
        return (self.max_x - self.min_x) / self.x_per_mm, (self.max_y - self.min_y) / self.y_per_mm

    def resized(self, size_mm: tuple[float, float]) -> "Scale":
        x_per_mm = (self.max_x - self.min_x) / size_mm[0]
        y_per_mm = (self.max_y - self.min_y) / size_mm[1]
        return msgspec.structs.replace(self, x_per_mm=x_per_mm, y_per_mm=y_per_mm)


class PadDescription(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was learned while opening a pad. It is enough to decode the pad's traffic."""

    model: str
    name: str = ""
    usb_id: str = ""  # vendor:product in lower-case hex
    descriptor: bytes = b""  # the HID report descriptor
    scale: Scale | None = None  # as the pad reported it; overrides the catalogue
    size_mm: tuple[float, float] | None = None  # from the configuration; overrides the pad's own
    counter_is_sequence: bool = False  # an STU's short report holds a sequence number, not a time

    @property
    def label(self) -> str:
        """A name shared by pads whose sizes and pressures can be compared."""
        return f"{self.model}/{self.usb_id}" if self.usb_id else self.model

    def effective_scale(self) -> Scale:
        """Return the pad's scale, stretched to the configured size if there is one."""
        if self.scale is None:
            raise PadError(PadFault.UNSUPPORTED, f"the axes of this {self.model} are unknown")
        return self.scale.resized(self.size_mm) if self.size_mm else self.scale


class PenReport(NamedTuple):
    scale: Scale
    x: int
    y: int
    down: bool
    pressure: int | None = None
    tilt: tuple[int, int] | None = None  # to the right, and towards the writer
    ticks: int | None = None
    sequence: int | None = None
    near: bool = True  # False if the pen is out of range, so that the position is meaningless
    has_position: bool = True  # False if the report only says that the pen has left
    after_overflow: bool = False


def pen_left(scale: Scale) -> PenReport:
    return PenReport(scale, 0, 0, down=False, near=False, has_position=False)


class Decoder(Protocol):
    """Turns a pad's bytes into reports. It never raises, and buffers at most one packet."""

    bad_reads: int  # counts input since the last pen report that suggests a wrong mode

    def feed(self, data: bytes) -> list[PenReport]:
        """Decode any number of bytes from a serial pad, or one whole report from another pad."""


class Sampler:
    """Converts one pad's reports to samples. It unwraps counters, so order matters."""

    def __init__(self) -> None:
        self._x_mm = self._y_mm = 0.0
        self._ticks = self._sequence = 0
        self._full_pressure = 1.0
        self._overshoots: deque[int] = deque(maxlen=OVERSHOOT_REPORTS)

    def sample(self, report: PenReport, arrival_mono: float) -> PenSample:
        scale = report.scale
        if report.near:
            self._x_mm = (report.x - scale.min_x) / scale.x_per_mm
            self._y_mm = (scale.max_y - report.y) / scale.y_per_mm
        pressure = azimuth_deg = altitude_deg = ticks = sequence = None
        if report.pressure is not None and scale.max_pressure > 0:
            pressure = max(report.pressure / scale.max_pressure, 0.0)
            self._learn_full_pressure(report.pressure * report.down, scale)
        if report.tilt is not None:
            azimuth_deg, altitude_deg = _orientation_deg(report.tilt, scale)
        if report.ticks is not None:
            self._ticks += (report.ticks - self._ticks) % (1 << scale.tick_bits)
            ticks = self._ticks
        if report.sequence is not None:
            self._sequence += (report.sequence - self._sequence) % (1 << scale.sequence_bits)
            sequence = self._sequence
        return PenSample(
            arrival_mono=arrival_mono,
            x_mm=self._x_mm,
            y_mm=self._y_mm,
            down=report.down,
            pressure=pressure,
            azimuth_deg=azimuth_deg,
            altitude_deg=altitude_deg,
            ticks=ticks,
            sequence=sequence,
            after_overflow=report.after_overflow,
            near=report.near,
            full_pressure=self._full_pressure,
            tick_s=scale.tick_s,
        )

    def overflow(self, arrival_mono: float) -> PenSample:
        """Make the sample that stands for reports which were dropped before they could be read."""
        return PenSample(arrival_mono, self._x_mm, self._y_mm, down=False, after_overflow=True)

    def _learn_full_pressure(self, count: int, scale: Scale) -> None:
        """Some pads declare fewer bits of pressure than they send. Go by what they send."""
        if count <= scale.max_pressure * self._full_pressure * PRESSURE_MARGIN:
            self._overshoots.clear()
            return
        self._overshoots.append(count)
        if len(self._overshoots) == OVERSHOOT_REPORTS:
            bits = min(self._overshoots).bit_length()
            self._full_pressure = ((1 << bits) - 1) / scale.max_pressure


def _orientation_deg(tilt: tuple[int, int], scale: Scale) -> tuple[float, float]:
    right = math.tan(math.radians((tilt[0] - scale.upright_tilt) / scale.tilt_per_deg))
    away = math.tan(math.radians((scale.upright_tilt - tilt[1]) / scale.tilt_per_deg))
    return (
        math.degrees(math.atan2(right, away)) % 360,
        math.degrees(math.atan2(1, math.hypot(right, away))),
    )
