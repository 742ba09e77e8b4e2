"""Pen samples in physical units, as every pad delivers them to a capture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from paraph.drivers.screen.geometry import Screen


class PenSample(NamedTuple):
    """The pen's state at one instant. x grows to the right and y upwards."""

    arrival_mono: float  # when the host read it, which may be long after the pad took it
    x_mm: float
    y_mm: float
    down: bool
    pressure: float | None = None  # 1 is the pad's declared maximum, which some pads pass
    azimuth_deg: float | None = None  # where the pen leans, clockwise from the pad's top edge
    altitude_deg: float | None = None  # 90 is upright
    ticks: int | None = None  # the pad's clock, unwrapped, in a unit of its own
    sequence: int | None = None  # the pad's count of its reports, unwrapped
    after_overflow: bool = False  # an unknown number of samples was dropped before this
    near: bool = True  # False once the pen has left the pad's range
    full_pressure: float = 1.0  # the pad's true maximum, as far as it has shown by now
    tick_s: float | None = None  # the unit of `ticks`, if it is known


def on_one_pressure_scale(samples: Sequence[PenSample]) -> Sequence[PenSample]:
    """Bring the pressures between 0 and 1, by the pad's true maximum."""
    full = max((sample.full_pressure for sample in samples), default=1.0)
    return [
        sample._replace(pressure=min(sample.pressure / full, 1.0), full_pressure=1.0)
        if sample.pressure and (full > 1 or sample.pressure > 1)
        else sample
        for sample in samples
    ]


@dataclass(frozen=True)
class PenInput:
    """What a pad has sent since the last input, which may be nothing."""

    pad: str
    samples: tuple[PenSample, ...]
    until_mono: float  # all that the pad sent before this time has been delivered
    has_usual_rate: bool = False  # the pad is known to sample every USUAL_PERIOD_S
    shown: Screen | None = None  # set in the first input after this screen has come up
