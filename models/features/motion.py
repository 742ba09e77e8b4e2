"""The pen's movement, independent of the pad's units. Every feature is computed from it."""

from functools import cached_property

import numpy as np

from paraph.models.conditioning import Trace
from paraph.models.hmm.time_functions import moving_mean, regression_slope, standardise
from paraph.models.signature import Channel, Complexes, Floats

SPEED_FLOOR = 0.05  # below this share of the mean speed, heading is mostly the sensor's noise
TINY = 1e-12  # keeps a division defined for a pen that hardly moved
SAMPLES_PER_FRAME = 2  # 50 Hz matches as well as 100 Hz, in a quarter of the time
NEARBY = np.hanning(61)  # place and effort are judged against their means under this window

# The columns of a frame, by aspect. Those from "speed" on do not change when the pad is turned.
GROUPS = {
    "path": slice(0, 4),
    "acceleration": slice(4, 10),
    "speed": slice(10, 14),
    "curve": slice(14, 18),
    "pressure": slice(18, 20),
}
# About how much each column varies between one person's signatures.
USUAL_VARIANCE = np.repeat([0.08, 0.12, 0.25, 0.35, 0.35, 0.22, 0.35, 0.35, 0.4, 0.22], 2)


class PenMotion:
    """Arrays have one entry per sample. Vectors are x + iy, and derivatives are per sample.

    Position is in units of its own spread, and velocity and pressure of their means in contact.
    """

    def __init__(self, trace: Trace) -> None:
        self.down, pressure = trace.down, trace.channels.get(Channel.PRESSURE)
        self.size_mm = float(trace.position_mm.std()) + TINY
        self.position = (trace.position_mm - trace.position_mm.mean()) / self.size_mm
        self.velocity = regression_slope(self.position)
        self.mean_speed = float(np.abs(self.velocity[self.down]).mean()) + TINY
        self.velocity /= self.mean_speed
        self.speed = np.abs(self.velocity)
        self.acceleration = regression_slope(self.velocity)
        self.jerk = regression_slope(self.acceleration)
        self.heading = self.velocity / (self.speed + SPEED_FLOOR)
        self.force = 1.0 if pressure is None else float(np.abs(pressure[self.down]).mean()) + TINY
        self.pressure = None if pressure is None else pressure / self.force

    def frames(self, angle_rad: float = 0.0) -> Floats:
        """Turn by the angle, and standardise: (frames, 20), or 18 columns without pressure."""
        vectors, scalars = self._functions
        turned = (vectors * np.exp(1j * angle_rad)).view(np.float64)
        return np.hstack([standardise(turned), scalars], dtype=np.float32)

    @cached_property
    def _functions(self) -> tuple[Complexes, Floats]:
        effort = np.sqrt(moving_mean(self.speed**2, NEARBY)) + 0.1
        damping = effort**-0.5  # a large flourish must not drown the small letters
        bend, speeding = regression_slope(self.heading), regression_slope(self.speed)
        turn = (self.heading.conj() * bend).imag
        sideways = (self.heading.conj() * self.acceleration).imag
        place = self.position - moving_mean(self.position, NEARBY)
        vectors = [place, self.velocity, self.acceleration, self.jerk, bend / damping]
        columns = [
            *(np.sqrt(self.speed), self.speed / effort),
            *(speeding * damping, regression_slope(speeding) * damping),
            *(np.tanh(5 * turn), sideways * damping),
            np.log((self.speed + SPEED_FLOOR) / (np.abs(turn) + 0.02)),
            regression_slope(sideways) * damping,
        ]
        if self.pressure is not None:
            columns += [self.pressure, regression_slope(self.pressure)]
        framed = np.s_[:, ::SAMPLES_PER_FRAME]
        return (np.array(vectors) * damping)[framed].T.copy(), standardise(
            np.array(columns)[framed].T
        )
