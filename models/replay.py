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
STRETCH_POINTS = 72
# A stretch takes each of a fingerprint's points, or every second one. Under these distances it is
# a copy; the shorter must be more exact. docs/accuracy.md says how close distinct signatures come.
LIMITS = {1: 0.0017, 2: 0.0025}
RATE_HZ, CUTOFF_HZ = 200.0, 40.0  # more smoothing would make the line depend on its timing
MAX_TURN_RAD = 20.0  # turning beyond this makes a stretch no harder to repeat
PROBED = np.linspace(0, STRETCH_POINTS - 1, 16, dtype=int)  # the search looks at only these
SEARCH_POINTS = 1024
CANDIDATES = 2  # only the likeliest matches are worth fitting
KNOTS = 8  # at these, one line may slide along the other, since resampling cuts corners
FITTING_STEPS = 4
_SLIDES = (1 - abs(np.linspace(0, KNOTS - 1, STRETCH_POINTS)[:, None] - np.arange(KNOTS))).clip(0)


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
    likeliest, places = [], []
    for stride in LIMITS:
        spanned = stride * np.arange(STRETCH_POINTS)
        starts = np.linspace(0, POINTS - 1 - spanned[-1], 7, dtype=int)[:, None]
        stretches = stored.reshape(-1, POINTS)[:, starts + spanned].reshape(-1, STRETCH_POINTS)
        windows = _windows(spanned[-1] / POINTS)
        products = _plane(stretches.T[PROBED].astype(np.complex64)).T @ _plane(points.take(windows))
        likeness = np.add(*np.hsplit(np.add(*np.vsplit(np.square(products, out=products), 2)), 2))
        chosen = np.argsort(-likeness.max(axis=1))[:CANDIDATES]
        first, last = windows[[0, -1]][:, likeness[chosen].argmax(axis=1)] / (SEARCH_POINTS - 1)
        likeliest.append(stretches[chosen])
        places.append(np.linspace(first, last, STRETCH_POINTS).T)
    misfits = _misfits(np.vstack(likeliest), line, np.vstack(places))
    return float((misfits / np.repeat([*LIMITS.values()], CANDIDATES)).min())


@cache
def _windows(share: float) -> Indices:
    """Return where the probed points of a stretch lie in each window of the questioned line."""
    windows = [
        start + span * PROBED / PROBED[-1]
        for span in 1.04 ** -np.arange(np.log(2 / share) / np.log(1.04))
        for start in np.linspace(0, 1 - span, 1 + round(36 * (1 - span) / span))
    ]
    return np.ascontiguousarray(np.rint(np.transpose(windows) * (SEARCH_POINTS - 1)), int)


def _plane(points: Complexes) -> Floats:
    """Return two orthonormal columns for each column's steps. No affine map changes their span."""
    x, y = (own[1:] - own[:-1] for own in (points.real, points.imag))
    x /= np.sqrt(np.einsum("ij,ij->j", x, x) + 1e-9)
    y -= x * np.einsum("ij,ij->j", x, y)
    return np.hstack([x, y / np.sqrt(np.einsum("ij,ij->j", y, y) + 1e-9)])


def _misfits(stretches: Complexes, line: Trace, places: Floats) -> Floats:
    """Fit each stretch to the line by Gauss-Newton, with an affine map and some sliding.

    Return its distance across the line, in its own steps. That is divided by how much the stretch
    turns, because a plain curve is easier to repeat.
    """
    length_mm = line.along_mm[-1] + 1e-12
    along, position = line.along_mm / length_mm, line.position_mm / length_mm
    affine = np.stack([np.ones(stretches.shape), stretches.real, stretches.imag], axis=-1)
    weights, around = np.ones(stretches.shape), np.arange(-1, 2)[:, None, None] / (2 * POINTS)
    for _ in range(FITTING_STEPS):
        behind, found, ahead = np.interp(places + around, along, position)
        tangent = (ahead - behind) * POINTS
        terms = np.concatenate([-_SLIDES * tangent[..., None], affine, 1j * affine], axis=-1)
        weighted = terms.conj().mT * weights[:, None]
        normal = (weighted @ terms).real + 1e-6 * np.eye(KNOTS + 6)
        solution = np.linalg.solve(normal, (weighted @ found[..., None]).real)
        misses = found - (terms @ solution)[..., 0]
        places = places + solution[:, :KNOTS, 0] @ _SLIDES.T
        weights = 1 / (np.abs(misses) * POINTS + 0.05)
    across = np.sort(np.abs((misses * np.exp(-1j * np.angle(tangent))).imag))
    steps = np.diff(found[:, ::2])
    turns = np.abs(np.angle(steps[:, 1:] * steps[:, :-1].conj())).sum(axis=1)
    scale = np.abs(steps).mean(axis=1) * np.minimum(turns, MAX_TURN_RAD)
    # Any stretch fits a straight line if the map may flatten it.
    maps = solution[:, KNOTS:, 0].reshape(-1, 2, 3)[..., 1:]
    scale *= np.abs(np.linalg.det(maps)) > 0.01 * (maps**2).sum(axis=(1, 2))
    return np.asarray((across[:, 3 * STRETCH_POINTS // 4] + 1e-12) / (scale + 1e-13))


def is_copy(line: Trace, earlier: Sequence[Fingerprint]) -> bool:
    return bool(earlier) and copy_distance(line, earlier) < 1
