"""The pen's movement, independent of the pad's units. Every feature is computed from it."""

from dataclasses import dataclass

import numpy as np

from paraph.models.conditioning import MIN_CONTACT_SAMPLES, Trace
from paraph.models.hmm.time_functions import regression_slope
from paraph.models.signature import Bools, Complexes, Floats, runs_of

SPEED_FLOOR = 0.05  # below this share of the mean speed, heading is mostly the sensor's noise
TAP_SHARE = 0.015  # a stroke shorter than this share of the longest one is a tap
TINY = 1e-12  # keeps a division defined for a pen that hardly moved


@dataclass(frozen=True, eq=False)
class PenMotion:
    """Arrays have one entry per sample. Vectors are x + iy, and derivatives are per sample."""

    down: Bools
    position: Complexes  # relative to the centre, in units of `size_mm`
    velocity: Complexes  # in units of the mean speed in contact, as are the next three
    speed: Floats
    acceleration: Complexes
    jerk: Complexes
    heading: Complexes  # a unit vector, but shorter where the pen is very slow
    turn: Floats  # radians, anticlockwise
    pressure: Floats | None  # in units of its mean in contact
    mean_speed: float  # in contact, in units of `size_mm` per sample
    size_mm: float  # the standard deviation of the position
    mean_pressure: float  # in contact, from 0 to 1

    @classmethod
    def of(cls, trace: Trace, with_pressure: bool) -> "PenMotion":
        kept = _without_stray_taps(trace)
        down, position_mm = trace.down[kept], trace.position_mm[kept]
        size_mm = float(position_mm.std()) + TINY
        position = (position_mm - position_mm.mean()) / size_mm
        velocity = regression_slope(position)
        mean_speed = float(np.abs(velocity[down]).mean()) + TINY
        velocity /= mean_speed
        speed = np.abs(velocity)
        acceleration = regression_slope(velocity)
        heading = velocity / (speed + SPEED_FLOOR)
        pressure = trace.pressure[kept] if with_pressure and trace.pressure is not None else None
        mean_pressure = 1.0 if pressure is None else float(np.abs(pressure[down]).mean()) + TINY
        return cls(
            down=down,
            position=position,
            velocity=velocity,
            speed=speed,
            acceleration=acceleration,
            jerk=regression_slope(acceleration),
            heading=heading,
            turn=(heading.conj() * regression_slope(heading)).imag,
            pressure=None if pressure is None else pressure / mean_pressure,
            mean_speed=mean_speed,
            size_mm=size_mm,
            mean_pressure=mean_pressure,
        )


def _without_stray_taps(trace: Trace) -> slice:
    """Leave out dots before the first real stroke and after the last, which vary by attempt."""
    ink_mm = np.abs(np.diff(trace.position_mm, append=trace.position_mm[-1]))
    strokes = runs_of(trace.down)
    lengths_mm = np.array([ink_mm[stroke][:-1].sum() for stroke in strokes])
    real = np.flatnonzero(lengths_mm >= TAP_SHARE * lengths_mm.max())
    kept = slice(strokes[real[0]].start, strokes[real[-1]].stop)
    return kept if kept.stop - kept.start >= MIN_CONTACT_SAMPLES else slice(None)
