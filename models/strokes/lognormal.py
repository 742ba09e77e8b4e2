"""The Sigma-Lognormal model: a movement is a sum of overlapping strokes along circular arcs.

Points and velocities are complex numbers x + iy. The equations are 1 to 5 of Pirlo et al. (2013).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from paraph.models.signature import Complexes, Floats, Indices

ROOT_TWO_PI = float(np.sqrt(2 * np.pi))
_INSTANT_S = 1e-9  # stands in for times before a command, where the density is zero anyway
_FAR_DEVIATE = 7.0  # the density beyond is cut to zero, as subnormal numbers are slow


class StrokeMotion(NamedTuple):
    """The state of each stroke at each time. Every array has shape (strokes, times)."""

    elapsed_s: Floats  # since the command
    deviate: Floats  # the log of the elapsed time, standardised by μ and σ
    density: Floats  # the normal density of the deviate
    travelled: Floats  # the share of the stroke's length covered so far
    velocity_mm_s: Complexes  # the pen's velocity is the sum of these over the strokes


@dataclass(frozen=True, eq=False)
class Strokes:
    """Lognormal strokes. Every array has one entry per stroke."""

    length_mm: Floats  # D
    command_s: Floats  # t0
    log_delay: Floats  # μ
    log_spread: Floats  # σ
    start_rad: Floats  # θs
    end_rad: Floats  # θe

    @classmethod
    def peaking(
        cls,
        length_mm: Floats,
        peak_s: Floats,
        width_s: Floats,
        skew: Floats,
        heading_rad: Floats,
        turn_rad: Floats,
    ) -> Self:
        """Build strokes from their visible shape, which is easier to fit than t0, μ and σ.

        `width_s` is a bump's standard deviation as seen at its peak, `skew` is σ, and
        `heading_rad` is the heading halfway along the arc.
        """
        rise_s = width_s / skew
        return cls(
            length_mm=length_mm,
            command_s=peak_s - rise_s,
            log_delay=np.log(rise_s) + skew**2,
            log_spread=skew,
            start_rad=heading_rad - turn_rad / 2,
            end_rad=heading_rad + turn_rad / 2,
        )

    def __len__(self) -> int:
        return len(self.length_mm)

    def __getitem__(self, chosen: Indices) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    @property
    def peak_s(self) -> Floats:
        return self.command_s + np.exp(self.log_delay - self.log_spread**2)

    @property
    def peak_mm_s(self) -> Floats:
        spread = self.log_spread
        return self.length_mm * np.exp(spread**2 / 2 - self.log_delay) / (spread * ROOT_TWO_PI)

    def time_at(self, deviate: float) -> Floats:
        """Return the time at which each stroke is `deviate` standard deviations from halfway."""
        return self.command_s + np.exp(self.log_delay + deviate * self.log_spread)

    def motion(self, t_s: Floats) -> StrokeMotion:
        """Evaluate each stroke at each time. `t_s` is one row for all strokes, or one for each."""
        elapsed_s = np.maximum(t_s - self.command_s[:, None], _INSTANT_S)
        deviate = (np.log(elapsed_s) - self.log_delay[:, None]) / self.log_spread[:, None]
        deviate = np.maximum(deviate, -_FAR_DEVIATE)
        travelled = ndtr(deviate)
        density = np.exp(-0.5 * deviate**2) / ROOT_TWO_PI * (np.abs(deviate) < _FAR_DEVIATE)
        speed = (self.length_mm / self.log_spread)[:, None] * density / elapsed_s
        heading = self.start_rad[:, None] + (self.end_rad - self.start_rad)[:, None] * travelled
        velocity = speed * np.cos(heading) + 1j * (speed * np.sin(heading))
        return StrokeMotion(elapsed_s, deviate, density, travelled, velocity)

    def path_mm(self, t_s: Floats) -> Complexes:
        """Return the pen's position at each time, relative to its start."""
        travelled = self.motion(t_s).travelled
        half_turn = (self.end_rad - self.start_rad)[:, None] * travelled / 2
        chord_mm = self.length_mm[:, None] * travelled * np.sinc(half_turn / np.pi)
        return np.asarray((chord_mm * np.exp(1j * (self.start_rad[:, None] + half_turn))).sum(0))
