"""One joint least-squares fit of all strokes to a velocity signal, by Levenberg-Marquardt.

A stroke affects the velocity only near its peak. So time is cut into tiles that each involve a few
neighbouring strokes. The normal equations are then banded, and a step takes linear time.

The unknowns are a (strokes, 6) array with the columns of `Strokes.peaking`, the length and the
width as logarithms. Rows are kept in the order of their peaks, which keeps the band narrow.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from scipy.linalg import solveh_banded

from paraph.models.signature import Complexes, Floats, Indices
from paraph.models.strokes.lognormal import StrokeMotion, Strokes

LOG_LENGTH, PEAK, LOG_WIDTH, SKEW, HEADING, TURN = range(6)
MIN_WIDTH_S = 0.014  # a narrower bump could hide between samples
MAX_WIDTH_S = 0.12  # with the limit on the skew, this bounds the band
_LEAST = np.array([-np.inf, -np.inf, np.log(MIN_WIDTH_S), 0.1, -np.inf, -2 * np.pi])
_MOST = np.array([np.inf, np.inf, np.log(MAX_WIDTH_S), 0.4, np.inf, 2 * np.pi])
_OVERHANG_S = 0.03  # the pen may land or leave in mid-stroke, so a peak may lie just outside
# How far each unknown may move in one step before the linearisation is worthless.
_MAX_STEP = np.array([0.6, 0.025, 0.4, 0.15, 0.6, 1.5])
# Long strokes that cancel each other can fit as well as the true ones. A small penalty on length
# prevents that: the whole path costs as much as an error 30 dB below the signal.
_LENGTH_PENALTY = 0.001
_TILE_SAMPLES = 12
# How much of each stroke is evaluated, in standard deviations: all but 0.1 % while fitting.
_FIT_DEVIATES = 3.3
_EXACT_DEVIATES = 6.0


class StrokeFit(NamedTuple):
    unknowns: Floats
    residual: Complexes  # the velocity that the strokes leave unexplained
    cost: float  # the residual's energy, plus the penalty on the strokes' length


def as_strokes(unknowns: Floats) -> Strokes:
    log_length, peak_s, log_width, skew, heading_rad, turn_rad = unknowns.T
    return Strokes.peaking(
        np.exp(log_length), peak_s, np.exp(log_width), skew, heading_rad, turn_rad
    )


def rebuild_velocity(strokes: Strokes, t_s: Floats) -> Complexes:
    """The sum of the strokes' velocities at rising times, at a cost linear in the length."""
    return _Tiling.of(strokes, t_s, _EXACT_DEVIATES).velocity()


def energy(velocity: Complexes) -> float:
    return float(np.vdot(velocity, velocity).real)


def refine(unknowns: Floats, t_s: Floats, velocity: Complexes, steps: int) -> StrokeFit:
    """Try `steps` Levenberg-Marquardt steps, and keep those that lower the cost."""
    least, most = _LEAST.copy(), _MOST.copy()
    least[PEAK], most[PEAK] = t_s[0] - _OVERHANG_S, t_s[-1] + _OVERHANG_S
    penalty = _LENGTH_PENALTY * energy(velocity) / np.trapezoid(np.abs(velocity), t_s)

    def tried(unknowns: Floats) -> tuple[StrokeFit, _Tiling]:
        unknowns = np.clip(unknowns[np.argsort(unknowns[:, PEAK], kind="stable")], least, most)
        tiling = _Tiling.of(as_strokes(unknowns), t_s, _FIT_DEVIATES)
        residual = velocity - tiling.velocity()
        cost = energy(residual) + penalty * np.exp(unknowns[:, LOG_LENGTH]).sum()
        return StrokeFit(unknowns, residual, cost), tiling

    fit, tiling = tried(unknowns)
    moved, damping = True, 0.01
    for _ in range(steps):
        if moved:
            band, gradient = tiling.normal_equations(fit.residual)
            half_penalties = penalty * np.exp(fit.unknowns[:, LOG_LENGTH]) / 2
            band[0, LOG_LENGTH::6] += half_penalties
            gradient[:, LOG_LENGTH] -= half_penalties
        # An unknown at its bound is held fixed, so that the others do not rely on it moving.
        held = np.where(gradient > 0, fit.unknowns >= most, fit.unknowns <= least)
        stroke_energy = band[0].reshape(-1, 6)[:, HEADING, None]
        weight = stroke_energy + 0.01 * energy(velocity) / len(unknowns)  # never singular
        damped = band.copy(order="F")
        damped[0] += (weight * (damping + 1e3 * held) / _MAX_STEP**2).ravel()
        step = solveh_banded(damped, gradient.ravel(), overwrite_ab=True, lower=True)
        trial, trial_tiling = tried(
            fit.unknowns + np.clip(step.reshape(-1, 6), -_MAX_STEP, _MAX_STEP)
        )
        moved = trial.cost < fit.cost
        if moved:
            fit, tiling = trial, trial_tiling
            damping = max(damping / 2.5, 1e-4)
        else:
            damping *= 5
    return fit


@dataclass(frozen=True, eq=False)
class _Tiling:
    """The motion of each stroke in each tile that it reaches: one row for every such pair."""

    sample_count: int
    tile: Indices
    stroke: Indices
    paired: Strokes
    motion: StrokeMotion

    @classmethod
    def of(cls, strokes: Strokes, t_s: Floats, deviates: float) -> Self:
        tiles_s = _tiled(t_s, filler=-np.inf)  # the padding lies before every stroke starts
        edges_s = tiles_s[1:, 0]
        first = np.searchsorted(edges_s, strokes.time_at(-deviates))
        spans = np.searchsorted(edges_s, strokes.time_at(deviates)) - first + 1
        stroke = np.repeat(np.arange(len(strokes)), spans)
        tile = np.arange(len(stroke)) + (first + spans - np.cumsum(spans))[stroke]
        paired = strokes[stroke]
        return cls(len(t_s), tile, stroke, paired, paired.motion(tiles_s[tile]))

    def velocity(self) -> Complexes:
        samples = self.tile[:, None] * _TILE_SAMPLES + np.arange(_TILE_SAMPLES)
        total = np.zeros(self.sample_count + _TILE_SAMPLES, complex)
        np.add.at(total, samples.ravel(), self.motion.velocity_mm_s.ravel())
        return total[: self.sample_count]

    def normal_equations(self, residual: Complexes) -> tuple[Floats, Floats]:
        """JᵀJ in LAPACK's lower band storage, and Jᵀr in the shape of the unknowns."""
        residuals = _tiled(residual, filler=0.0).view(float)  # x and y interleaved
        count = self.stroke[-1] + 1
        first, stop = np.full(len(residuals), count), np.zeros(len(residuals), int)
        np.minimum.at(first, self.tile, self.stroke)
        np.maximum.at(stop, self.tile, self.stroke + 1)
        depth = (stop - first).max()
        jacobians = np.zeros((len(residuals), depth, 6, _TILE_SAMPLES), complex)
        jacobians[self.tile, self.stroke - first[self.tile]] = self._derivatives()
        tile_rows = jacobians.view(float).reshape(len(residuals), 6 * depth, -1)

        # Row i of `skewed` holds the columns either side of i; `square` indexes it as the matrix.
        skewed, gradient = np.zeros((6 * count, 12 * depth)), np.zeros(6 * count)
        band = skewed[:, 6 * depth :]
        row_step, column_step = skewed.strides
        square = as_strided(band, (6 * count, 6 * count), (row_step - column_step, column_step))
        for tile in np.flatnonzero(stop).tolist():
            own = slice(6 * first[tile], 6 * stop[tile])
            rows = tile_rows[tile, : own.stop - own.start]
            square[own, own] += rows @ rows.T
            gradient[own] += rows @ residuals[tile]
        return band.T, gradient.reshape(-1, 6)

    def _derivatives(self) -> Complexes:
        """Return the velocity's derivative by each unknown, of shape (pairs, 6, samples)."""
        elapsed_s, deviate, density, travelled, velocity = self.motion
        strokes = self.paired
        skew = strokes.log_spread[:, None]
        rise_s = (strokes.peak_s - strokes.command_s)[:, None]
        turn_rad = (strokes.end_rad - strokes.start_rad)[:, None]
        by_log_delay = (deviate / skew - 1j * (turn_rad / skew * density)) * velocity
        by_peak = (velocity + by_log_delay) / elapsed_s
        by_width = by_log_delay - rise_s * by_peak
        by_skew = (deviate + 2 * skew) * by_log_delay - (velocity + by_width) / skew
        by_heading = 1j * velocity
        by_turn = by_heading * (travelled - 0.5)
        return np.stack([velocity, by_peak, by_width, by_skew, by_heading, by_turn], axis=1)


def _tiled(values: NDArray[Any], filler: float) -> NDArray[Any]:
    rest = np.full(-len(values) % _TILE_SAMPLES, filler)
    return np.concatenate([values, rest]).reshape(-1, _TILE_SAMPLES)
