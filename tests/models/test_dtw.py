import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.models.dtw import align, align_many


def least_cost(cost):
    total = np.full(np.add(cost.shape, 1), np.inf)
    total[0, 0] = 0
    for (row, column), own in np.ndenumerate(cost):
        before = total[row, column], total[row, column + 1], total[row + 1, column]
        total[row + 1, column + 1] = own + min(before)
    return total[-1, -1]


@given(height=st.integers(1, 20), widths=st.lists(st.integers(1, 20), min_size=1, max_size=4))
def test_each_path_is_whole_and_as_cheap_as_the_textbook_recursion_finds(height, widths):
    cost = np.random.default_rng(widths).random((height, len(widths), max(widths)))
    for k, (path, width) in enumerate(zip(align_many(cost, widths), widths, strict=True)):
        cells = np.column_stack([path.rows, path.columns])
        assert cells[[0, -1]].tolist() == [[0, 0], [height - 1, width - 1]]
        assert set(map(tuple, np.diff(cells, axis=0))) <= {(0, 1), (1, 0), (1, 1)}
        own = cost[:, k, :width]
        assert own[path.rows, path.columns].sum() == pytest.approx(least_cost(own))


def test_a_point_paired_twice_is_not_a_direct_match():
    path = align(np.abs(np.subtract.outer([0.0, 5, 9], [0.0, 5, 5, 9])))
    assert path.rows.tolist() == [0, 1, 1, 2]
    assert path.direct.tolist() == [True, False, False, True]
