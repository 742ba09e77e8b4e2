"""How the pen moved, free of the pad's units: what every kind of evidence starts from."""

from dataclasses import dataclass

import numpy as np

from paraph.models.conditioning import MIN_CONTACT_SAMPLES, Trace
from paraph.models.hmm.time_functions import regression_slope
from paraph.models.signature import Bools, Complexes, Floats, runs_of

CRAWL = 0.05  # below this share of the mean speed, heading is mostly the sensor's noise
TAP_SHARE = 0.015  # of the longest stroke
TINY = 1e-12  # keeps a division defined for a pen that hardly moved


@dataclass(frozen=True, eq=False)
class Motion:
    """One entry a sample. Points and vectors are x + iy, and slopes are a sample."""

    down: Bools
    position: Complexes  # about the centre, in units of its own spread
    velocity: Complexes  # in units of the mean speed in contact, as are the next three
    speed: Floats
    acceleration: Complexes
    jerk: Complexes
    heading: Complexes  # of length 1, but shorter where the pen crawls
    turn: Floats  # radians, anticlockwise
    pressure: Floats | None  # in units of its mean in contact
    pace: float  # the mean speed in contact, in spreads a sample
    size_mm: float  # the spread
    force: float  # the mean pressure in contact, from 0 to 1

    @classmethod
    def of(cls, trace: Trace, with_pressure: bool) -> "Motion":
        kept = _without_stray_taps(trace)
        down, position_mm = trace.down[kept], trace.position_mm[kept]
        size_mm = float(position_mm.std()) + TINY
        position = (position_mm - position_mm.mean()) / size_mm
        velocity = regression_slope(position)
        pace = float(np.abs(velocity[down]).mean()) + TINY
        velocity /= pace
        speed = np.abs(velocity)
        acceleration = regression_slope(velocity)
        heading = velocity / (speed + CRAWL)
        pressure = trace.pressure[kept] if with_pressure and trace.pressure is not None else None
        force = 1.0 if pressure is None else float(np.abs(pressure[down]).mean()) + TINY
        return cls(
            down=down,
            position=position,
            velocity=velocity,
            speed=speed,
            acceleration=acceleration,
            jerk=regression_slope(acceleration),
            heading=heading,
            turn=(heading.conj() * regression_slope(heading)).imag,
            pressure=None if pressure is None else pressure / force,
            pace=pace,
            size_mm=size_mm,
            force=force,
        )


def _without_stray_taps(trace: Trace) -> slice:
    """Leaves out dots before the first real stroke and after the last: they come and go."""
    ink_mm = np.abs(np.diff(trace.position_mm, append=trace.position_mm[-1]))
    strokes = runs_of(trace.down)
    lengths_mm = np.array([ink_mm[stroke][:-1].sum() for stroke in strokes])
    real = np.flatnonzero(lengths_mm >= TAP_SHARE * lengths_mm.max())
    kept = slice(strokes[real[0]].start, strokes[real[-1]].stop)
    return kept if kept.stop - kept.start >= MIN_CONTACT_SAMPLES else slice(None)
