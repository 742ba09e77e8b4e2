from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given

from paraph.errors import InputError
from paraph.models.quality import check_sample, find_outlier, measure_quality
from paraph.simulator.pad_changes import in_other_units
from paraph.simulator.signers import Signer
from tests.models.marks import any_signature, drawn

TRIVIAL = {
    "dot": lambda t: 0 * t,
    "line": lambda t: (30 + 3j) * t,
    "rubbing": lambda t: 20 * np.sin(15 * t) + 0.3j * t,
    "tick": lambda t: 10 * t + 20j * np.abs(t - 0.6),
    "circle": lambda t: 10 * np.exp(1j * np.pi * t),
    "circles": lambda t: 10 * np.exp(4j * np.pi * t),
    "wave": lambda t: 20 * t + 5j * np.sin(12 * t),
    "zigzag": lambda t: 20 * t + 20j * np.abs(3 * t % 1 - 0.5),
}


@pytest.mark.parametrize("path", TRIVIAL.values(), ids=TRIVIAL)
def test_a_trivial_mark_is_refused(path):
    tremor = np.random.default_rng(0).normal(0, 0.05, (201, 2)) @ [1, 1j]
    with pytest.raises(InputError) as refusal:
        check_sample(drawn(lambda t: path(t) + tremor))
    assert refusal.value.code == "too_simple"


def test_a_copy_of_an_earlier_sample_is_refused_and_a_fresh_one_is_not(references):
    check_sample(references[4], references[:4])
    with pytest.raises(InputError) as refusal:
        check_sample(in_other_units(references[1], 1.1), references[:4])
    assert refusal.value.code == "replay"


@pytest.mark.parametrize("count", [3, 5])
def test_another_signature_is_the_outlier(references, count):
    assert find_outlier(references[:count]) is None
    assert find_outlier([references[0], Signer(2).sign(0), *references[2:count]]) == 1


def test_one_person_is_more_consistent_than_five(references):
    strangers = [Signer(seed).sign(0) for seed in range(5)]
    assert measure_quality(strangers).consistency < 0.2 < measure_quality(references).consistency
    assert find_outlier(strangers) is not None


@pytest.mark.filterwarnings("error")
@given(signature=any_signature())
def test_whatever_passes_the_gate_can_be_measured(references, signature):
    with suppress(InputError):
        check_sample(signature, references[:1])
        quality = measure_quality([*references[:2], signature])
        assert 0 <= quality.consistency <= 1 < quality.complexity
