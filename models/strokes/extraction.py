"""Finds the lognormal strokes that make up a signature.

Each bump in the speed gives a first estimate of one stroke, and all are then fitted together. While
too much is left unexplained, the highest bumps of the residual become strokes too. Every threshold
is a time or a ratio, so the unit of length does not matter.
"""

from dataclasses import dataclass

import numpy as np

from paraph.errors import InputError
from paraph.models.conditioning import trace_of
from paraph.models.hmm.time_functions import regression_slope
from paraph.models.ink import ink_of
from paraph.models.signature import MAX_DURATION_S, Bools, Complexes, Floats, Indices, Signature
from paraph.models.strokes import fit
from paraph.models.strokes.lognormal import ROOT_TWO_PI, Strokes

RATE_HZ = 200.0
CUTOFF_HZ = 10.0
ENOUGH_SNR_DB = 29.0  # strokes added past this follow noise, and differ between attempts
MAX_STROKES_PER_S = 14.0
# For each round: the lowest bump to take, as a share of the highest, and the fitting steps.
_ROUNDS = [(0.05, 14)] + [(0.7, 8)] * 5 + [(0.4, 8)] * 4
_FAINTEST_PEAK = 0.01  # of the root mean square speed; a fainter stroke has collapsed
_STILL_MM_S = 1e-12


@dataclass(frozen=True, eq=False)
class Extraction:
    """The strokes, in the order of their peaks, and the smoothed movement that they explain."""

    strokes: Strokes
    snr_db: float  # of the velocity vector, over the whole of `t_s`, lifts included
    t_s: Floats  # from first contact
    position_mm: Complexes
    velocity_mm_s: Complexes
    down: Bools

    @property
    def peaks(self) -> Floats:
        """The time and speed of each stroke's peak, of shape (strokes, 2)."""
        return np.column_stack([self.strokes.peak_s, self.strokes.peak_mm_s])


def extract_strokes(signature: Signature) -> Extraction:
    """Find at least one stroke. Raise InputError for too little ink, or too much."""
    trace = trace_of(ink_of(signature, max_lift_s=MAX_DURATION_S), RATE_HZ, CUTOFF_HZ)
    # The pen is seldom still when it lands or leaves, so the slope's window runs on past the ends.
    extended_mm = np.pad(trace.position_mm, 2, "reflect", reflect_type="odd")
    slope = regression_slope(np.column_stack([extended_mm.real, extended_mm.imag]))[2:-2]
    velocity: Complexes = slope @ np.array([RATE_HZ, 1j * RATE_HZ])
    t_s = np.arange(len(velocity)) / RATE_HZ
    fitted_s, fitted = t_s[::2], velocity[::2]  # half the rate is ample for 10 Hz
    usual_mm_s = np.sqrt(fit.energy(fitted) / len(fitted))
    if usual_mm_s < _STILL_MM_S:
        raise InputError("too_little_ink", "the pen did not move; sign again")
    unknowns = _decompose(fitted_s, fitted / usual_mm_s)
    unknowns[:, fit.LOG_LENGTH] += np.log(usual_mm_s)
    strokes = fit.as_strokes(unknowns)
    snr_db = _snr_db(velocity, velocity - fit.rebuild_velocity(strokes, t_s))
    return Extraction(strokes, snr_db, t_s, trace.position_mm, velocity, trace.down)


def _snr_db(velocity: Complexes, residual: Complexes) -> float:
    return float(10 * np.log10(fit.energy(velocity) / fit.energy(residual)))


def _decompose(t_s: Floats, velocity: Complexes) -> Floats:
    """Fit strokes to a velocity whose root mean square is 1, and return their parameters."""
    most = max(int(MAX_STROKES_PER_S * t_s[-1]), 1)
    unknowns: Floats = np.empty((0, 6))
    residual = velocity
    for lowest, steps in _ROUNDS:
        estimates = _estimate_strokes(t_s, residual, lowest)[: most - len(unknowns)]
        unknowns, residual, _ = fit.refine(np.vstack([unknowns, estimates]), t_s, velocity, steps)
        peak = fit.as_strokes(unknowns).peak_mm_s
        unknowns = unknowns[peak >= min(_FAINTEST_PEAK, peak.max())]
        if not len(estimates) or _snr_db(velocity, residual) >= ENOUGH_SNR_DB:
            break
    return unknowns


def _estimate_strokes(t_s: Floats, velocity: Complexes, lowest: float) -> Floats:
    """Estimate a stroke for each bump in the speed, down to the share `lowest` of the highest.

    The estimates use sums over the bump, which noise and overlap disturb less than single points.
    """
    period_s = t_s[1] - t_s[0]
    speed = np.abs(velocity) + _STILL_MM_S
    starts = _bump_starts(speed, period_s)
    height = np.maximum.reduceat(speed, starts)
    bump_energy = np.add.reduceat(speed**2, starts)
    peak_s = np.add.reduceat(speed**2 * t_s, starts) / bump_energy
    span_s = np.add.reduceat(speed, starts) * period_s / height
    # The neighbours hide a stroke's tails, so it is wider than its bump.
    width_s = np.clip(1.15 * span_s / ROOT_TWO_PI, fit.MIN_WIDTH_S, fit.MAX_WIDTH_S)
    heading_rad = np.angle(np.add.reduceat(velocity * speed, starts))
    turning = (np.gradient(velocity, period_s) * velocity.conj()).imag  # turn rate times speed²
    turn_rad = np.add.reduceat(turning, starts) / bump_energy * width_s * ROOT_TWO_PI
    log_length, skew = np.log(height * width_s * ROOT_TWO_PI), np.full(len(starts), 0.2)
    estimates = np.column_stack(
        [log_length, peak_s, np.log(width_s), skew, heading_rad, np.clip(turn_rad, -3, 3)]
    )
    by_height = np.argsort(-height, kind="stable")
    return estimates[by_height[: np.count_nonzero(height >= lowest * height.max())]]


def _bump_starts(speed: Floats, period_s: float) -> Indices:
    """Return the speed's minima, plus cuts in any bump that is too long for one stroke."""
    rising = np.diff(speed) > 1e-6  # so that rounding cannot ripple an even speed
    starts = np.append(0, np.flatnonzero(~rising[:-1] & rising[1:]) + 1)
    length = np.add.reduceat(speed, starts)
    span_s = length * period_s / np.maximum.reduceat(speed, starts)
    pieces = np.ceil(span_s / (3 * fit.MAX_WIDTH_S))
    piece_length = np.repeat(length / pieces, np.diff(starts, append=len(speed)))
    piece = np.floor(np.cumsum(speed / piece_length) - speed / piece_length / 2)
    return np.union1d(starts, np.flatnonzero(np.diff(piece)) + 1)
