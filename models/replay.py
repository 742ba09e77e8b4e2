"""Recognises a copy of an earlier signature. A person never repeats a line so exactly.

Only the drawn line is compared, and one long stretch of it is enough. A copy is therefore still
recognised after it is cut, added to, moved, stretched, turned, resampled or retimed.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from paraph.models.conditioning import Trace, trace_of
from paraph.models.hmm.time_functions import standardise
from paraph.models.ink import Ink
from paraph.models.signature import Complexes, Floats, Indices

Fingerprint = bytes  # this is sensitive, because the line can be redrawn from it

POINTS = 192
# For each length of stretch in points, the distance under which it is a copy. A shorter one must
# be more exact. docs/accuracy.md says how close distinct signatures come.
LIMITS = {72: 0.002, 152: 0.0046}
RATE_HZ, CUTOFF_HZ = 200.0, 40.0  # more smoothing would make the line depend on its timing
MAX_TURN_RAD = 20.0  # turning beyond this makes a stretch no harder to repeat
PROBES = 16  # the search looks at only this many points of a stretch
SEARCH_POINTS = 1024
CANDIDATES = 2  # only the likeliest matches are worth fitting
KNOT_POINTS = 16  # one line may slide along the other this often, since resampling cuts corners
FITTING_STEPS = 4


def drawn_line(ink: Ink) -> Trace:
    return trace_of(replace(ink, channels={}), RATE_HZ, CUTOFF_HZ)


def fingerprint(line: Trace) -> Fingerprint:
    """Encode the drawn line without its position and size."""
    points = line.line_mm(POINTS)
    return standardise(np.column_stack([points.real, points.imag])).astype("<f2").tobytes()


def is_fingerprint(data: bytes) -> bool:
    """Whether `fingerprint` could have made this. No standardised value exceeds the limit."""
    return len(data) == 4 * POINTS and bool(np.abs(np.frombuffer(data, "<f2")).max() <= POINTS**0.5)


def copy_distance(line: Trace, earlier: Sequence[Fingerprint]) -> float:
    """Return how near the line comes to a stretch of an earlier one. Under 1, it is a copy."""
    stored = np.frombuffer(b"".join(earlier), "<f2").astype(np.float64).view(np.complex128)
    points = line.line_mm(SEARCH_POINTS)
    points = ((points - points.mean()) / (points.std() + 1e-12)).astype(np.complex64)
    distances = []
    for length, limit in LIMITS.items():
        starts = np.linspace(0, POINTS - length, 7, dtype=int)[:, None]
        stretches = stored.reshape(-1, POINTS)[:, starts + np.arange(length)].reshape(-1, length)
        probed, windows = _search_grid(length)
        products = _plane(stretches.T[probed].astype(np.complex64)).T @ _plane(points[windows])
        likeness = (
            np.square(products, out=products).reshape(2, len(stretches), 2, -1).sum(axis=(0, 2))
        )
        chosen = np.argsort(-likeness.max(axis=1))[:CANDIDATES]
        first, last = windows[[0, -1]][:, likeness[chosen].argmax(axis=1)] / (SEARCH_POINTS - 1)
        distances.append(
            _misfit(stretches[chosen], line, np.linspace(first, last, length).T) / limit
        )
    return min(distances)


@cache
def _search_grid(length: int) -> tuple[Indices, Indices]:
    """Return a stretch's probed points, and their places in each window of the questioned line."""
    probed = np.linspace(0, length - 1, PROBES).round().astype(int)
    windows = [
        start + span * probed / (length - 1)
        for span in 1.04 ** -np.arange(np.log(2 * POINTS / length) / np.log(1.04))
        for start in np.linspace(0, 1 - span, 1 + round(36 * (1 - span) / span))
    ]
    return probed, np.rint(np.transpose(windows) * (SEARCH_POINTS - 1)).astype(int)


def _plane(points: Complexes) -> Floats:
    """Return two orthonormal columns for each column's steps. No affine map changes their span."""
    steps = np.diff(points, axis=0)
    x = steps.real / np.sqrt((steps.real**2).sum(axis=0) + 1e-9)
    y = steps.imag - x * (x * steps.imag).sum(axis=0)
    return np.hstack([x, y / np.sqrt((y**2).sum(axis=0) + 1e-9)])


def _misfit(stretches: Complexes, line: Trace, places: Floats) -> float:
    """Fit each stretch to the line by Gauss-Newton, with an affine map and some sliding.

    Return the least distance across the line, in steps of the stretch. It is divided by
    how much the stretch turns, because a plain curve is easier to repeat.
    """
    length = stretches.shape[1]
    knots = length // KNOT_POINTS + 1
    slides = np.maximum(
        0, 1 - np.abs(np.linspace(0, knots - 1, length)[:, None] - np.arange(knots))
    )
    along_mm = line.along_mm
    along, position = (own / (along_mm[-1] + 1e-12) for own in (along_mm, line.position_mm))
    affine = np.stack([np.ones(stretches.shape), stretches.real, stretches.imag], axis=-1)
    weights = np.ones(stretches.shape)
    for _ in range(FITTING_STEPS):
        behind, found, ahead = np.interp(
            places + np.c_[-1:2][..., None] / (2 * POINTS), along, position
        )
        tangent = (ahead - behind) * POINTS
        terms = np.concatenate([-slides * tangent[..., None], affine, 1j * affine], axis=-1)
        weighted = terms.conj().mT * weights[:, None]
        normal = (weighted @ terms).real + 1e-6 * np.eye(knots + 6)
        solution = np.linalg.solve(normal, (weighted @ found[..., None]).real)
        misses = found - (terms @ solution)[..., 0]
        places = places + solution[:, :knots, 0] @ slides.T
        weights = 1 / (np.abs(misses) * POINTS + 0.05)
    across = np.sort(np.abs((misses * np.exp(-1j * np.angle(tangent))).imag))[:, 3 * length // 4]
    steps = np.diff(found[:, ::2])
    turns = np.abs(np.angle(steps[:, 1:] * steps[:, :-1].conj())).sum(axis=1)
    scale = np.abs(steps).mean(axis=1) * np.minimum(turns, MAX_TURN_RAD)
    # Any stretch fits a straight line if the map may flatten it.
    maps = solution[:, knots:, 0].reshape(-1, 2, 3)[..., 1:]
    scale *= np.abs(np.linalg.det(maps)) > 0.01 * (maps**2).sum(axis=(1, 2))
    return float(((across + 1e-12) / (scale + 1e-13)).min())


def is_copy(line: Trace, earlier: Sequence[Fingerprint]) -> bool:
    return bool(earlier) and copy_distance(line, earlier) < 1
