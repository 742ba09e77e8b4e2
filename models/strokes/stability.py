"""How faithfully a signature's strokes recur in others: Pirlo et al. 2013, equations 6 to 16."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.errors import InputError
from paraph.models.dtw import align
from paraph.models.signature import Bools, Complexes, Floats

# One (time, speed) pair per stroke, in order: `Extraction.peaks`, or the same as plain lists.
Peaks = Floats | Sequence[Sequence[float]]

# The paper does not say how time weighs against speed. Here a tenth of the signature's length
# counts as much as its mean peak speed.
TIME_WEIGHT = 10.0


@dataclass(frozen=True)
class Stability:
    local: tuple[float, ...]  # per stroke, the share of other signatures that match it one to one

    @property
    def overall(self) -> float:
        """The paper's global stability: the mean over the strokes."""
        return sum(self.local) / len(self.local)


def measure_stability(peaks: Peaks, against: Sequence[Peaks]) -> Stability:
    """The stability of a signature, over its own strokes, against one or more others."""
    if len(against) == 0:
        raise InputError("nothing_to_compare", "stability needs another signature to compare with")
    own = _points(peaks)
    matched = [_direct_matches(own, _points(other)) for other in against]
    return Stability(tuple(np.mean(matched, axis=0).tolist()))


def mutual_stability(signatures: Sequence[Peaks]) -> list[Stability]:
    """Measure the stability of each signature against all the others."""
    return [
        measure_stability(peaks, [*signatures[:index], *signatures[index + 1 :]])
        for index, peaks in enumerate(signatures)
    ]


def _points(peaks: Peaks) -> Complexes:
    """Map the peaks to a plane that does not depend on the signature's size or overall speed."""
    t_s, speed = np.asarray(peaks, float).T
    share = (t_s - t_s[0]) / (np.ptp(t_s) or 1.0)
    return np.asarray(TIME_WEIGHT * share + 1j * speed / speed.mean())


def _direct_matches(own: Complexes, other: Complexes) -> Bools:
    alignment = align(np.abs(own[:, None] - other))
    matched = np.zeros(len(own), bool)
    matched[alignment.rows[alignment.direct]] = True
    return matched
