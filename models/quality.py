"""The enrolment's gate: is each signature worth learning, and do they agree?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.models.conditioning import Trace, condition
from paraph.models.dtw import align
from paraph.models.errors import InputError
from paraph.models.replay import fingerprint, is_copy
from paraph.models.signature import Floats, Signature
from paraph.models.time_functions import standardise

MIN_COMPLEXITY = 3.0
OUTLIER_RATIO = 2.0


@dataclass(frozen=True)
class Quality:
    complexity: float
    consistency: float


def check_sample(signature: Signature, earlier: Sequence[Signature] = ()) -> None:
    """Raise InputError for a signature that must not become a reference."""
    trace = condition(signature)
    if _complexity(trace) < MIN_COMPLEXITY:
        raise InputError("too_simple", "this mark is too simple to protect; sign your full name")
    if is_copy(fingerprint(trace), (fingerprint(condition(other)) for other in earlier)):
        raise InputError("replay", "this is a copy of an earlier signature; sign afresh")


def find_outlier(references: Sequence[Signature]) -> int | None:
    """The reference that is far from all the others, if there is one."""
    nearest = _distances([condition(reference) for reference in references]).min(axis=1)
    worst = int(nearest.argmax())
    return worst if nearest[worst] > OUTLIER_RATIO * np.median(nearest) else None


def measure_quality(references: Sequence[Signature]) -> Quality:
    traces = [condition(reference) for reference in references]
    return Quality(
        complexity=float(np.median([_complexity(trace) for trace in traces])),
        consistency=float(np.exp(-_distances(traces).min(axis=1).mean())),
    )


def _complexity(trace: Trace) -> float:
    return float(np.count_nonzero(np.diff(np.sign(np.diff(trace.position_mm.imag)))))


def _distances(traces: Sequence[Trace]) -> Floats:
    steps = [np.diff(trace.position_mm[::2]) for trace in traces]
    rows = [standardise(np.c_[step.real, step.imag]) for step in steps]
    distances = np.full((len(rows), len(rows)), np.inf)
    for i, j in zip(*np.triu_indices(len(rows), 1), strict=True):
        cost = np.abs(rows[i][:, None] - rows[j]).mean(axis=2)
        path = align(cost)
        distances[i, j] = distances[j, i] = cost[path.rows, path.columns].mean()
    return distances
