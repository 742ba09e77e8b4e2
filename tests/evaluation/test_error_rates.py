import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from paraph.evaluation.error_rates import (
    equal_error_rate,
    one_threshold_eer,
    per_writer_eer,
    share,
)

SCORES = st.lists(st.integers(-5, 5).map(float), min_size=1, max_size=12)


@pytest.mark.parametrize(
    ("genuine", "impostor", "expected"),
    [
        ([3, 4], [1, 2], 0),
        ([1, 2], [3, 4], 1),
        ([1, 1], [1, 1], 0.5),
        ([2, 5, 6, 7], [0, 1, 1.5, 3], 0.25),
        ([-np.inf, 5, 6, 7], [0, 1], 0.25),
        ([5, 6], [-np.inf, 1], 0),
        ([-np.inf], [-np.inf], 1),
    ],
)
def test_known_equal_error_rates(genuine, impostor, expected):
    assert equal_error_rate(genuine, impostor) == pytest.approx(expected)


def test_two_normal_populations_give_the_rate_that_theory_does():
    genuine, impostor = np.random.default_rng(1).normal([[3], [0]], 1, (2, 100_000))
    assert equal_error_rate(genuine, impostor) == pytest.approx(ndtr(-1.5), abs=0.002)


@given(genuine=SCORES, impostor=SCORES)
def test_swapping_the_roles_gives_the_complement(genuine, impostor):
    total = equal_error_rate(genuine, impostor) + equal_error_rate(impostor, genuine)
    assert total == pytest.approx(1)


def test_writers_on_different_scales_err_only_with_one_threshold():
    genuine, impostor = [np.array([1.0]), np.array([11.0])], [np.array([0.0]), np.array([10.0])]
    assert one_threshold_eer(genuine, impostor).value == 0.5
    assert per_writer_eer(genuine, impostor).value == 0


def test_a_writer_without_forgeries_still_counts_with_one_threshold():
    genuine, impostor = [np.array([2.0]), np.array([0.0])], [np.array([1.0]), np.array([])]
    pooled = one_threshold_eer(genuine, impostor)
    assert (pooled.value, pooled.low, pooled.high) == (0.5, 0, 0.5)
    assert per_writer_eer(genuine, impostor).value == 0


def test_errors_that_come_from_few_writers_widen_the_interval():
    spread, bunched = share([1] * 20, [10] * 20), share([10] * 2 + [0] * 18, [10] * 20)
    assert spread.low == spread.value == spread.high == bunched.value == 0.1
    assert (bunched.low, bunched.high) == (0, 0.25)
