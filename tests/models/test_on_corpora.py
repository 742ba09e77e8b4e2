"""The gate and the replay check against every real writer. `pytest -s` prints the figures."""

import numpy as np
import pytest

from paraph.errors import InputError
from paraph.evaluation.manifest import by_writer, read_manifest
from paraph.models.conditioning import condition
from paraph.models.quality import check_sample, find_outlier
from paraph.models.replay import COPY_DISTANCE, copy_distance, fingerprint, is_copy
from paraph.simulator.pad_changes import at_rate, in_other_units

CORPORA = "mcyt", "svc2004-task1", "svc2004-task2", "susig-visual"


@pytest.fixture(scope="module")
def writers(data):
    """Each writer's genuine signatures."""
    everyone = (by_writer(read_manifest(data / name / "manifest.csv")) for name in CORPORA)
    return [[entry.read() for entry in writer.genuine] for some in everyone for writer in some]


def print_of(signature):
    return fingerprint(condition(signature))


def passes_the_gate(references):
    try:
        for count, reference in enumerate(references):
            check_sample(reference, references[:count])
    except InputError:
        return False
    return find_outlier(references) is None


def test_the_gate_refuses_under_2_per_cent_of_writers(writers):
    refused = sum(not passes_the_gate(genuine[:5]) for genuine in writers)
    print(f"the gate refuses {refused} of {len(writers)} writers")
    assert refused / len(writers) < 0.02


def test_no_genuine_signature_is_taken_for_a_copy_of_an_earlier_one(writers):
    prints = [[print_of(signature) for signature in genuine] for genuine in writers]
    closest = min(copy_distance(own[k], own[:k]) for own in prints for k in range(1, len(own)))
    print(f"the closest distinct signatures lie {closest:.3f} apart")
    assert closest > COPY_DISTANCE


@pytest.mark.parametrize(("rate_hz", "least_share"), [(50, 0.97), (80, 0.99), (200, 1.0)])
def test_scaled_and_resampled_copies_are_caught(writers, rate_hz, least_share):
    caught = [
        is_copy(
            print_of(at_rate(in_other_units(genuine[0], 1.2), rate_hz)),
            [print_of(reference) for reference in genuine[:5]],
        )
        for genuine in writers
    ]
    print(f"at {rate_hz} Hz, {sum(caught)} of {len(caught)} copies are caught")
    assert np.mean(caught) >= least_share
