"""How faithfully a signature's strokes recur in others: Pirlo et al. 2013, equations 6 to 16."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.errors import InputError
from paraph.models.signature import Bools, Complexes, Floats, Indices

# One (time, speed) pair per stroke, in order: `Extraction.peaks`, or the same as plain lists.
Peaks = Floats | Sequence[Sequence[float]]

# The paper does not say how time weighs against speed. Here a tenth of the signature's length
# counts as much as its mean peak speed. This was chosen on every second writer of SUSIG Visual,
# and every fourth of MCYT and SVC2004 Task 2.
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
    """Flag the strokes that are paired with one other stroke and nothing else (equation 13)."""
    rows, columns = align(np.abs(own[:, None] - other)).T
    diagonal = (np.diff(rows) > 0) & (np.diff(columns) > 0)
    return np.isin(np.arange(len(own)), rows[np.append(True, diagonal) & np.append(diagonal, True)])


def align(cost: Floats) -> Indices:
    """Return the cells of the cheapest monotone, continuous path through a matrix (DTW).

    A row needs no loop: entering at column e and running along to j costs entry[e] + run[j] -
    run[e - 1], where run is the row's running sum, so a running minimum finds the best e.
    """
    total = np.full(np.add(cost.shape, 1), np.inf)
    total[0, 0] = 0
    for above, own, below, run in zip(total, cost, total[1:], cost.cumsum(axis=1), strict=False):
        below[1:] = np.fmin.accumulate(np.minimum(above[:-1], above[1:]) + own - run) + run
    (row, column), cells = cost.shape, []
    while row:
        cells.append((row - 1, column - 1))
        ways = (row - 1, column - 1), (row - 1, column), (row, column - 1)
        row, column = min(ways, key=total.item)
    return np.array(cells[::-1])
