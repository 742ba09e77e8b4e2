"""Elastic matching: the signature is aligned with each reference, and compared point by point."""

from collections.abc import Sequence

import numpy as np

from paraph.models.dtw import align_many
from paraph.models.features.motion import SPEED_FLOOR, PenMotion
from paraph.models.hmm.time_functions import local_detail, regression_slope, standardise
from paraph.models.signature import Floats

SAMPLES_PER_POINT = 2  # 50 Hz matches as well as 100 Hz, in a quarter of the time
MAX_POINTS = 400  # longer signatures are thinned, which bounds time and memory
STEP_PENALTY = 0.1  # added to every cell, so that a path pays for leaving the diagonal
LOCAL_SPAN_SAMPLES = 61  # position is taken relative to its moving average over this span

# The columns of `matching_functions` that belong to each aspect of the movement.
GROUPS = {
    "path": slice(0, 6),
    "acceleration": slice(6, 8),
    "speed": slice(8, 10),
    "curve": slice(10, 15),
    "pressure": slice(15, 17),
}


def matching_functions(motion: PenMotion) -> Floats:
    """Return standardised time functions of shape (points, 17), or 15 columns without pressure."""
    place = local_detail(motion.position, np.hanning(LOCAL_SPAN_SAMPLES))
    heading_slope = regression_slope(motion.heading)
    vectors = np.column_stack([place, motion.velocity, motion.heading, motion.acceleration])
    columns = [
        vectors.view(np.float64),
        np.sqrt(motion.speed),
        regression_slope(motion.speed),
        heading_slope.real,
        heading_slope.imag,
        np.tanh(5 * motion.turn),
        np.log((motion.speed + SPEED_FLOOR) / (np.abs(motion.turn) + 0.02)),
        (motion.heading.conj() * motion.acceleration).imag,
    ]
    if motion.pressure is not None:
        columns += [motion.pressure, regression_slope(motion.pressure)]
    functions = standardise(np.column_stack(columns))
    step = max(SAMPLES_PER_POINT, len(functions) / MAX_POINTS)
    points = np.arange(0, len(functions) - 0.5, step).astype(int)
    return functions.take(points, axis=0).astype(np.float32)


def elastic_distances(questioned: Floats, references: Sequence[Floats]) -> dict[str, float]:
    """Return distances by name. Each is non-negative, and smaller for a closer match."""
    matched, direct = _aligned(questioned, references)
    cost = np.abs(matched - questioned).mean(axis=2)
    ranked = np.sort(cost, axis=1)
    # One slip can spoil part of a genuine signature, so these favour the parts that match best.
    by_reference = {
        "median_cost": ranked[:, len(questioned) // 2],
        "best_third_cost": ranked[:, : len(questioned) // 3 + 1].mean(axis=1),
        "direct_cost": ((cost * direct).sum(axis=1) + 1) / (direct.sum(axis=1) + 1),
        "unmatched_share": 1.05 - direct.sum(axis=1) / [len(other) for other in references],
    }
    # Stability weighting: only what lies beyond the references' own range at that point counts.
    within = np.clip(questioned, matched.min(axis=0), matched.max(axis=0))
    beyond = np.abs(questioned - within).mean(axis=0)
    distances = {
        **{f"least_{name}": values.min() for name, values in by_reference.items()},
        **{f"mean_{name}": values.mean() for name, values in by_reference.items()},
        **{
            f"beyond_{name}": beyond[columns].mean()
            for name, columns in GROUPS.items()
            if columns.stop <= len(beyond)
        },
    }
    return {name: float(distance) for name, distance in distances.items()}


def _aligned(questioned: Floats, references: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Return each reference's values at each questioned point, and which points match one to one.

    The shapes are (references, points, functions) and (references, points).
    """
    widths = [len(reference) for reference in references]
    stacked = np.zeros((len(references), max(widths), questioned.shape[1]), np.float32)
    for padded, reference in zip(stacked, references, strict=True):
        padded[: len(reference)] = reference
    matched, direct = [], []
    for reference, path in zip(
        references, align_many(_costs(questioned, stacked), widths), strict=True
    ):
        middle = np.bincount(path.rows, path.columns) / np.bincount(path.rows)
        matched.append(reference[np.rint(middle).astype(int)])
        direct.append(np.bincount(path.rows, path.direct))
    return np.array(matched), np.array(direct)


def _costs(questioned: Floats, stacked: Floats) -> Floats:
    """Return the distances between points, of shape (points, references, reference points)."""
    flat = stacked.reshape(-1, stacked.shape[2])
    squares = questioned @ (-2 * flat.T)
    squares += np.einsum("ij,ij->i", flat, flat)
    squares += np.einsum("ij,ij->i", questioned, questioned)[:, None]
    costs = np.sqrt(np.abs(squares, out=squares), out=squares)  # rounding can dip below zero
    costs += STEP_PENALTY * np.sqrt(flat.shape[1])
    return costs.reshape(len(questioned), *stacked.shape[:2])
