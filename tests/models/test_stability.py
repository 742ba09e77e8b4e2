import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.errors import InputError
from paraph.models.strokes.extraction import extract_strokes
from paraph.models.strokes.stability import measure_stability, mutual_stability
from paraph.simulator.signers import Signer

FOUR = [(0.0, 50), (0.3, 200), (0.6, 80), (0.9, 120)]
SECOND_IN_TWO = [(0.0, 50), (0.28, 190), (0.33, 190), (0.6, 80), (0.9, 120)]
PEAKS = st.lists(st.tuples(st.floats(0, 40), st.floats(0.1, 1e4)), min_size=1, max_size=30).map(
    sorted
)


def test_a_stroke_that_is_split_in_the_other_is_no_direct_match():
    assert measure_stability(FOUR, [SECOND_IN_TWO]).local == (1, 0, 1, 1)


def test_the_share_is_taken_over_the_questioned_signatures_strokes():
    assert measure_stability(FOUR, [SECOND_IN_TWO]).overall == 3 / 4
    assert measure_stability(SECOND_IN_TWO, [FOUR]).overall == 3 / 5


def test_local_stability_is_the_mean_over_the_others():
    assert measure_stability(FOUR, [FOUR, FOUR, FOUR, SECOND_IN_TWO]).local == (1, 0.75, 1, 1)


def test_mutual_stability_leaves_each_signature_out():
    overall = [each.overall for each in mutual_stability([FOUR, FOUR, SECOND_IN_TWO])]
    assert overall == [7 / 8, 7 / 8, 3 / 5]


def test_size_tempo_and_starting_time_do_not_matter():
    assert measure_stability(np.array(FOUR) * (2, 30) + (5, 0), [SECOND_IN_TWO]).local == (
        1,
        0,
        1,
        1,
    )


def test_a_lone_signature_has_no_stability():
    with pytest.raises(InputError, match="another signature"):
        mutual_stability([FOUR])


@given(PEAKS, PEAKS)
def test_no_more_strokes_match_than_the_shorter_signature_has(one, other):
    local = measure_stability(one, [other]).local
    assert len(local) == len(one)
    assert set(local) <= {0, 1}
    assert sum(local) <= min(len(one), len(other))


def test_peaks_that_were_stored_as_json_give_the_same_result():
    own, other = (extract_strokes(Signer(0).sign(attempt)).peaks for attempt in range(2))
    stored = json.loads(json.dumps(other.tolist()))
    assert measure_stability(own, [stored]) == measure_stability(own, [other])
