"""Recognises a copy of an earlier signature. A person never repeats a line so exactly.

Only the drawn line is compared. A copy is therefore still recognised after it is moved, stretched,
turned, sampled at another rate or given another rhythm.
"""

from collections.abc import Sequence

import numpy as np

from paraph.models.conditioning import Trace
from paraph.models.hmm.time_functions import local_detail, standardise
from paraph.models.signature import Complexes

Fingerprint = bytes  # this is sensitive, because the line can be redrawn from it

POINTS = 192
KNOTS = 12  # points where one line may slide along the other, since resampling cuts corners
FITTING_STEPS = 4
CANDIDATES = 2  # only the nearest are worth fitting
DETAIL_SPAN_POINTS = 25
COPY_DISTANCE = 0.06  # docs/accuracy.md says how close distinct signatures come

_PLACES = np.arange(POINTS, dtype=np.float64)
_SLIDES = np.maximum(0, 1 - np.abs(np.linspace(0, KNOTS - 1, POINTS)[:, None] - np.arange(KNOTS)))


def fingerprint(trace: Trace) -> Fingerprint:
    """Encode the drawn line without its position and size."""
    line = trace.line_mm(POINTS)
    return standardise(np.column_stack([line.real, line.imag])).astype("<f2").tobytes()


def is_copy(questioned: Fingerprint, earlier: Sequence[Fingerprint]) -> bool:
    return copy_distance(questioned, earlier) < COPY_DISTANCE


def copy_distance(questioned: Fingerprint, earlier: Sequence[Fingerprint]) -> float:
    """Return the distance to the closest earlier line, relative to this line's fine detail."""
    stored = np.frombuffer(b"".join([questioned, *earlier]), "<f2").astype(np.float64)
    line, *others = stored.view(np.complex128).reshape(-1, POINTS)
    others.sort(key=lambda other: np.abs(other - line).sum())
    detail = np.abs(local_detail(line, np.ones(DETAIL_SPAN_POINTS))).mean()
    misfit = min((_misfit(line, other) for other in others[:CANDIDATES]), default=np.inf)
    return misfit / (float(detail) + 1e-9)


def _misfit(line: Complexes, other: Complexes) -> float:
    """The median distance after an affine map and some sliding, fitted by Gauss-Newton.

    Points that fit badly get less weight, so that an added or missing dot does not hide a copy.
    """
    places, tangent, weights = _PLACES, np.gradient(other), np.ones(POINTS)
    for _ in range(FITTING_STEPS):
        moved = np.interp(places, _PLACES, other)
        affine = np.column_stack([np.ones(POINTS), moved.real, moved.imag])
        sliding = _SLIDES * np.interp(places, _PLACES, tangent)[:, None]
        terms = np.hstack([sliding, affine, 1j * affine])
        weighted = terms.conj().T * weights
        normal = (weighted @ terms).real + 1e-6 * np.eye(terms.shape[1])
        step = np.linalg.solve(normal, (weighted @ line).real)
        distances = np.abs(line - terms @ step)
        places = places + _SLIDES @ step[:KNOTS]
        weights = 1 / (distances + 0.01)
    return float(np.median(distances))
