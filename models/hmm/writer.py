"""The fused engine's HMM of one writer: a state for every 20 ms of their signature.

A state has a variant for each reference, and a path may change variant at no cost. Emissions are
Student's t, so that one slip costs little. Steady stretches have narrow variances, and count more.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from paraph.models.features.motion import GROUPS, SAMPLES_PER_FRAME, USUAL_VARIANCE, PenMotion
from paraph.models.hmm.model import quadratic_terms
from paraph.models.signature import Bools, Floats, Indices

FREEDOM = 4  # the degrees of freedom of the t distribution
MOVE_COSTS = (2.0, 0.0, 2.0, 5.0)  # in nats: to stay, to step, to skip one state and to skip two
END_COST = 2.0  # for each state left out before the first frame or after the last
BLOCK_FRAMES = 256
REACH_STATES = 200  # how far a path may stray from a block's diagonal; this keeps the time linear
COARSE_STATES = 120  # with this many, every second one is enough to find the rotation
STEADINESS_CREDIT = 0.25  # a density has 0.5, but people are never as steady on a later visit


def log_densities(frames: Floats, centres: Floats, variances: Floats) -> Floats:
    """Return (frames, states) for the nearest of (variants, states, columns), less a constant."""
    terms, precisions = quadratic_terms(frames), 1 / variances
    nearest = np.full((len(frames), centres.shape[1]), np.inf, np.float32)
    for centre in centres:
        pulls = centre * precisions
        constant = np.vecdot(centre, pulls)[:, None] + FREEDOM
        np.minimum(nearest, terms @ np.hstack([precisions, -2 * pulls, constant]).T, out=nearest)
    width = STEADINESS_CREDIT * np.log(variances).sum(axis=1)
    return np.asarray(-(FREEDOM + frames.shape[1]) / 2 * np.log(nearest) - width)


def viterbi(frames: Floats, centres: Floats, variances: Floats) -> tuple[Indices, Floats]:
    """Return the best path's state at each frame, and the log density of each frame on it."""
    count, states = len(frames), centres.shape[1]
    costs = np.array(MOVE_COSTS[::-1], np.float32)[:, None]
    best = -END_COST * np.arange(states)
    blocks = []
    for first in range(0, count, BLOCK_FRAMES):
        low = max(first * states // count - REACH_STATES, 0)
        band = slice(low, (first + BLOCK_FRAMES) * states // count + REACH_STATES)
        emitted = log_densities(frames[first:][:BLOCK_FRAMES], centres[:, band], variances[band])
        # Row 0 is the frame before the block, and three columns in front are never reached.
        table = np.full((len(emitted) + 1, emitted.shape[1] + 3), -np.inf, np.float32)
        table[0, 3:] = best[band] - best.max()
        sources = np.lib.stride_tricks.sliding_window_view(table, emitted.shape[1], axis=1)
        tiled = costs.repeat(emitted.shape[1], axis=1)  # broadcasting in the loop is slower
        for source, row, emission in zip(sources, table[1:, 3:], emitted, strict=False):
            np.maximum.reduce(source - tiled, out=row)
            row += emission
        best = np.full(states, -np.inf)
        best[band] = table[-1, 3:]
        blocks.append((low, table.data, emitted.data))  # a memoryview is quicker to index
    state = int(np.argmax(best + END_COST * np.arange(states)))
    stay, step, skip, leap = MOVE_COSTS
    path, densities = [], []
    for low, cell, density in reversed(blocks):
        for frame in range(len(density) - 1, -1, -1):
            at = state - low
            path.append(state)
            densities.append(density[frame, at])
            ways = [cell[frame, at + 3] - stay, cell[frame, at + 2] - step]
            ways += [cell[frame, at + 1] - skip, cell[frame, at] - leap]
            state -= ways.index(max(ways))
    return np.array(path[::-1]), np.array(densities[::-1])


@dataclass(frozen=True, eq=False)
class Decoding:
    """A signature's best path through a model."""

    motion: PenMotion
    frames: Floats  # turned to lie as the references do
    path: Indices
    log_likelihoods: Floats  # of each frame, including the move to its state
    angle_rad: float = 0.0  # by which the signature was turned

    @property
    def inked(self) -> Bools:
        """Flag the frames in contact. Those in a lift are invented, so anyone matches them well."""
        return self.motion.down[::SAMPLES_PER_FRAME]

    def by_state(self, states: int) -> Floats:
        """Return the frame at each state, with the pen's velocity in two more columns."""
        visits = np.bincount(self.path)
        seen = np.flatnonzero(visits)
        middles = np.bincount(self.path, np.arange(len(self.path)))[seen] / visits[seen]
        at = np.interp(np.arange(states), seen, middles)
        velocity = self.motion.velocity[::SAMPLES_PER_FRAME] * np.exp(1j * self.angle_rad)
        columns = [*self.frames.T, velocity.real, velocity.imag]
        return np.array([np.interp(at, np.arange(len(velocity)), each) for each in columns]).T


@dataclass(frozen=True, eq=False)
class WriterHmm:
    references: Floats  # (references, states, columns) each one's frame at each state
    velocity: Floats  # (states, 2) their mean, by which a signature is turned upright

    @classmethod
    def of(cls, decodings: Sequence[Decoding], states: int) -> Self:
        aligned = np.array([decoding.by_state(states) for decoding in decodings])
        aligned = np.round(aligned * 16) / 16  # this compresses to a quarter
        return cls(aligned[..., :-2], aligned[..., -2:].mean(axis=0))

    @cached_property
    def emissions(self) -> tuple[Floats, Floats]:
        """The variants' centres, halfway to the references' mean, and each state's variances."""
        mean = self.references.mean(axis=0)
        own = ((self.references - mean) ** 2).sum(axis=0) / max(len(self.references) - 1, 1)
        nearby = own.take(np.arange(len(own)) + np.c_[-3:4], axis=0, mode="clip").mean(axis=0)
        variances = 0.4 * nearby + 0.25 * own.mean(axis=0) + 0.35 * USUAL_VARIANCE[: own.shape[1]]
        return ((self.references + mean) / 2).astype(np.float32), variances.astype(np.float32)

    def decode(self, motion: PenMotion) -> Decoding:
        """Align on the columns that do not turn, turn the signature upright, and align on all."""
        frames = motion.frames()
        centres, variances = (part[..., : frames.shape[1]] for part in self.emissions)
        step = 1 if len(variances) < COARSE_STATES else 2
        free = np.s_[..., ::step, GROUPS["speed"].start :]
        path, _ = viterbi(frames[free], centres[free].mean(axis=0)[None], variances[free])
        own = motion.velocity[:: step * SAMPLES_PER_FRAME]
        pairs = (self.velocity[step * path] @ [1, 1j]) * own.conj()
        return self.decode_at(motion, np.angle((pairs / np.sqrt(np.abs(pairs) + 0.1)).sum()))

    def decode_at(self, motion: PenMotion, angle_rad: float) -> Decoding:
        frames = motion.frames(angle_rad)
        path, densities = viterbi(frames, *(own[..., : frames.shape[1]] for own in self.emissions))
        moves = np.take(MOVE_COSTS, np.diff(path, prepend=path[0] - 1))
        return Decoding(motion, frames, path, densities - moves, angle_rad)
