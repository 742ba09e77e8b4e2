"""Pen reports in a pad's own counts, and their conversion to samples."""

import math
from typing import NamedTuple, Protocol

import msgspec

from paraph.drivers.capture.samples import PenSample


class Scale(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a pad's counts mean. Every pad counts x to the right and y downwards."""

    max_x: int
    max_y: int
    x_per_mm: float
    y_per_mm: float
    max_pressure: int = 0  # 0 for a pad that senses none
    min_x: int = 0
    min_y: int = 0
    upright_tilt: float = 0.0
    tilt_per_deg: float = 1.0
    tick_bits: int = 16
    sequence_bits: int = 16

    def __post_init__(self) -> None:
        if self.max_x <= self.min_x or self.max_y <= self.min_y:
            raise ValueError("an axis has no length")
        if not min(self.x_per_mm, self.y_per_mm, self.tilt_per_deg) > 1e-3:
            raise ValueError("a resolution is not positive")
        if not (0 < self.tick_bits <= 32 and 0 < self.sequence_bits <= 32):
            raise ValueError("a counter must have 1 to 32 bits")

    @property
    def size_mm(self) -> tuple[float, float]:
        return (self.max_x - self.min_x) / self.x_per_mm, (self.max_y - self.min_y) / self.y_per_mm

    def resized(self, size_mm: tuple[float, float] | None) -> "Scale":
        """The same counts spread over another width and height, if one is given."""
        if size_mm is None:
            return self
        return msgspec.structs.replace(
            self,
            x_per_mm=(self.max_x - self.min_x) / size_mm[0],
            y_per_mm=(self.max_y - self.min_y) / size_mm[1],
        )


class Description(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that is needed to decode a pad's traffic, as learned while opening it."""

    model: str
    name: str = ""
    usb_id: str = ""  # vendor:product in lower-case hex
    descriptor: bytes = b""  # the HID report descriptor
    scale: Scale | None = None  # what the pad said of itself; overrules the tables
    size_mm: tuple[float, float] | None = None  # from the configuration; overrules the pad
    counter_is_sequence: bool = False  # which of its two counters an STU's short report holds

    @property
    def label(self) -> str:
        """Equal for pads whose sizes and pressures can be compared."""
        return f"{self.model}/{self.usb_id}" if self.usb_id else self.model


class PenReport(NamedTuple):
    scale: Scale
    x: int
    y: int
    down: bool
    pressure: int | None = None
    tilt: tuple[int, int] | None = None  # to the right, and towards the writer
    ticks: int | None = None
    sequence: int | None = None
    near: bool = True  # if not, the position means nothing
    has_position: bool = True  # not so for a bare notice that the pen has left
    after_overflow: bool = False


def pen_left(scale: Scale) -> PenReport:
    return PenReport(scale, 0, 0, down=False, near=False, has_position=False)


class Decoder(Protocol):
    """Turns traffic into reports. It never raises, and holds no more than one packet."""

    misfits: int  # feeds since the last report that suggest a pad in the wrong mode

    def feed(self, data: bytes) -> list[PenReport]:
        """`data` is any stretch of a serial stream, or else one whole report."""


class Sampler:
    """Converts one pad's reports, in order."""

    def __init__(self) -> None:
        self._position_mm = (0.0, 0.0)
        self._ticks = self._sequence = 0

    def sample(self, report: PenReport, arrival_mono: float) -> PenSample:
        scale = report.scale
        if report.near:
            self._position_mm = (
                (report.x - scale.min_x) / scale.x_per_mm,
                (scale.max_y - report.y) / scale.y_per_mm,
            )
        pressure = azimuth_deg = altitude_deg = ticks = sequence = None
        if report.pressure is not None and scale.max_pressure > 0:
            pressure = min(max(report.pressure / scale.max_pressure, 0.0), 1.0)
        if report.tilt is not None:
            azimuth_deg, altitude_deg = _orientation_deg(report.tilt, scale)
        if report.ticks is not None:
            self._ticks += (report.ticks - self._ticks) % (1 << scale.tick_bits)
            ticks = self._ticks
        if report.sequence is not None:
            self._sequence += (report.sequence - self._sequence) % (1 << scale.sequence_bits)
            sequence = self._sequence
        return PenSample(
            arrival_mono,
            *self._position_mm,
            report.down,
            pressure,
            azimuth_deg,
            altitude_deg,
            ticks,
            sequence,
            report.after_overflow,
            report.near,
        )


def _orientation_deg(tilt: tuple[int, int], scale: Scale) -> tuple[float, float]:
    right = math.tan(math.radians((tilt[0] - scale.upright_tilt) / scale.tilt_per_deg))
    away = math.tan(math.radians((scale.upright_tilt - tilt[1]) / scale.tilt_per_deg))
    return (
        math.degrees(math.atan2(right, away)) % 360,
        math.degrees(math.atan2(1, math.hypot(right, away))),
    )
