"""Pen samples in physical units, as every pad delivers them to a capture."""

from dataclasses import dataclass
from typing import NamedTuple


class PenSample(NamedTuple):
    """The pen's state at one instant. x grows to the right and y upwards."""

    arrival_mono: float  # when the host read it, which may be long after the pad took it
    x_mm: float
    y_mm: float
    down: bool
    pressure: float | None = None  # 0 to 1
    azimuth_deg: float | None = None  # where the pen leans, clockwise from the pad's top edge
    altitude_deg: float | None = None  # 90 is upright
    ticks: int | None = None  # the pad's clock, unwrapped, in a unit of its own
    sequence: int | None = None  # the pad's count of its reports, unwrapped
    after_overflow: bool = False  # the kernel dropped an unknown number of samples before this
    near: bool = True  # False once the pen has left the pad's range


@dataclass(frozen=True)
class PenInput:
    """What a pad has sent since the last input, which may be nothing."""

    pad: str
    samples: tuple[PenSample, ...]
    until_mono: float  # all that the pad sent before this time has been delivered
