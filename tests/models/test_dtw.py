import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.models.strokes.stability import _direct_matches, align


def least_cost(cost):
    total = np.full(np.add(cost.shape, 1), np.inf)
    total[0, 0] = 0
    for (row, column), own in np.ndenumerate(cost):
        before = total[row, column], total[row, column + 1], total[row + 1, column]
        total[row + 1, column + 1] = own + min(before)
    return total[-1, -1]


@given(height=st.integers(1, 20), width=st.integers(1, 20))
def test_the_path_is_whole_and_as_cheap_as_the_textbook_recursion_finds(height, width):
    cost = np.random.default_rng([height, width]).random((height, width))
    cells = align(cost)
    assert cells[[0, -1]].tolist() == [[0, 0], [height - 1, width - 1]]
    assert set(map(tuple, np.diff(cells, axis=0))) <= {(0, 1), (1, 0), (1, 1)}
    assert cost[tuple(cells.T)].sum() == pytest.approx(least_cost(cost))


def test_a_point_paired_twice_is_not_a_direct_match():
    matched = _direct_matches(np.array([0, 5, 9]), np.array([0, 5, 5, 9]))
    assert matched.tolist() == [True, False, True]
