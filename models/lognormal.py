"""The Sigma-Lognormal model: a movement is a sum of overlapping strokes along circular arcs.

Points and velocities are complex numbers x + iy. The equations are 1 to 5 of Pirlo et al. (2013).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from paraph.models.signature import Complexes, Floats

ROOT_TWO_PI = float(np.sqrt(2 * np.pi))
_INSTANT_S = 1e-9  # stands in for times before a command, where the density is zero anyway


@dataclass(frozen=True, eq=False)
class Strokes:
    """Lognormal strokes. Every array has one entry a stroke."""

    length_mm: Floats  # D
    command_s: Floats  # t0
    log_delay: Floats  # μ
    log_spread: Floats  # σ
    start_rad: Floats  # θs
    end_rad: Floats  # θe

    @classmethod
    def through(
        cls, targets_mm: Complexes, turn_rad: Floats, peak_s: Floats, width_s: Floats, skew: Floats
    ) -> Self:
        """Strokes that aim from each target at the next, so there is one target more than strokes.

        `width_s` is a bump's standard deviation as seen at its peak, and `skew` is σ.
        """
        chord_mm = np.diff(targets_mm)
        rise_s = width_s / skew
        return cls(
            length_mm=np.abs(chord_mm) / np.sinc(turn_rad / (2 * np.pi)),
            command_s=peak_s - rise_s,
            log_delay=np.log(rise_s) + skew**2,
            log_spread=skew,
            start_rad=np.angle(chord_mm) - turn_rad / 2,
            end_rad=np.angle(chord_mm) + turn_rad / 2,
        )

    def __len__(self) -> int:
        return len(self.length_mm)

    @property
    def peak_s(self) -> Floats:
        return self.command_s + np.exp(self.log_delay - self.log_spread**2)

    @property
    def peak_mm_s(self) -> Floats:
        spread = self.log_spread
        return self.length_mm * np.exp(spread**2 / 2 - self.log_delay) / (spread * ROOT_TWO_PI)

    def progress(self, t_s: Floats) -> tuple[Floats, Floats]:
        """The time since each command, and its log as a normal deviate: (strokes, times) each.

        Here and below `t_s` is one row for all strokes, or a row for each.
        """
        elapsed_s = np.maximum(t_s - self.command_s[:, None], _INSTANT_S)
        return elapsed_s, (np.log(elapsed_s) - self.log_delay[:, None]) / self.log_spread[:, None]

    def velocities(self, t_s: Floats) -> Complexes:
        """Each stroke's own velocity in mm/s, (strokes, times). Their sum is the pen's."""
        elapsed_s, deviate = self.progress(t_s)
        scale = self.length_mm / (self.log_spread * ROOT_TWO_PI)
        speed = scale[:, None] * np.exp(-0.5 * deviate**2) / elapsed_s
        heading = self.start_rad[:, None] + (self.end_rad - self.start_rad)[:, None] * ndtr(deviate)
        return np.asarray(speed * np.cos(heading) + 1j * (speed * np.sin(heading)))

    def path_mm(self, t_s: Floats) -> Complexes:
        """Where the pen is at each time, from where it started."""
        travelled = ndtr(self.progress(t_s)[1])
        half_turn = (self.end_rad - self.start_rad)[:, None] * travelled / 2
        chord_mm = self.length_mm[:, None] * travelled * np.sinc(half_turn / np.pi)
        return np.asarray((chord_mm * np.exp(1j * (self.start_rad[:, None] + half_turn))).sum(0))
