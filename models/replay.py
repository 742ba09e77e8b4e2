"""Recognises a copy of an earlier signature. No hand repeats itself as exactly as a recording."""

from collections.abc import Iterable

import numpy as np

from paraph.models.conditioning import Trace
from paraph.models.signature import Floats
from paraph.models.time_functions import standardise

Fingerprint = bytes  # pen data: the path can be redrawn from it

POINTS = 192
COPY_DISTANCE = 0.02


def fingerprint(trace: Trace) -> Fingerprint:
    """The path at even shares of its duration, free of position, size and sample rate."""
    position = trace.position_mm
    path = np.interp(np.linspace(0, len(position) - 1, POINTS), np.arange(len(position)), position)
    return standardise(np.c_[path.real, path.imag]).astype("<f2").tobytes()


def is_copy(questioned: Fingerprint, earlier: Iterable[Fingerprint]) -> bool:
    return any(distance(questioned, other) < COPY_DISTANCE for other in earlier)


def distance(one: Fingerprint, other: Fingerprint) -> float:
    return float(np.sqrt(np.mean((_path(one) - _path(other)) ** 2)))


def _path(stored: Fingerprint) -> Floats:
    return np.frombuffer(stored, "<f2").reshape(POINTS, 2).astype(np.float64)
