"""Dynamic time warping: the cheapest monotone, continuous path through a cost matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.models.signature import Bools, Floats, Indices


@dataclass(frozen=True, eq=False)
class Alignment:
    """The path from the first cell to the last: step k pairs `rows[k]` with `columns[k]`."""

    rows: Indices
    columns: Indices

    @property
    def direct(self) -> Bools:
        """Flag the steps whose row and column are paired with nothing else (Pirlo 2013, eq. 13)."""
        diagonal = (np.diff(self.rows) > 0) & (np.diff(self.columns) > 0)
        direct: Bools = np.append(True, diagonal) & np.append(diagonal, True)
        return direct


def align(cost: Floats) -> Alignment:
    """The best path through a (rows, columns) matrix."""
    return align_many(cost[:, None, :], [cost.shape[1]])[0]


def align_many(cost: Floats, widths: Sequence[int]) -> list[Alignment]:
    """The best path through each `cost[:, k, :widths[k]]`; what lies past a width is ignored."""
    total = _accumulate(cost)
    return [_walk_back(total[:, k], width) for k, width in enumerate(widths)]


def _accumulate(cost: Floats) -> Floats:
    """The cheapest cost of reaching each cell, with one more row and column in front.

    A row needs no loop: entering at column e and running along to j costs entry[e] + run[j] -
    run[e - 1], where run is the row's running sum, so a running minimum finds the best e.
    """
    height, count, width = cost.shape
    run = np.cumsum(cost, axis=2)
    total = np.full((height + 1, count, width + 1), np.inf, cost.dtype)
    total[0, :, 0] = 0
    entry = np.empty((count, width), cost.dtype)
    above = total[:-1]
    rows = zip(above[..., :-1], above[..., 1:], cost - run, run, total[1:, :, 1:], strict=True)
    for diagonal, up, less_run_before, row_run, row in rows:
        np.minimum(diagonal, up, out=entry)
        entry += less_run_before
        np.fmin.accumulate(entry, axis=1, out=entry)
        np.add(entry, row_run, out=row)
    return total


def _walk_back(total: Floats, width: int) -> Alignment:
    cell = total.data  # indexing a memoryview is several times quicker than indexing the array
    row, column = len(total) - 1, width
    rows, columns = [], []
    while row:
        rows.append(row - 1)
        columns.append(column - 1)
        diagonal, up, left = cell[row - 1, column - 1], cell[row - 1, column], cell[row, column - 1]
        if diagonal <= up and diagonal <= left:
            row, column = row - 1, column - 1
        elif up <= left:
            row -= 1
        else:
            column -= 1
    return Alignment(np.array(rows[::-1]), np.array(columns[::-1]))
