"""The gate, `confirm` and the replay check against real writers."""

import pytest

from paraph.evaluation.calibration.guards import count_guard_errors
from paraph.evaluation.calibration.measuring import Corpus
from paraph.evaluation.manifest import by_writer, read_manifest

CORPORA = "mcyt", "svc2004-task1", "svc2004-task2", "susig-visual"


@pytest.fixture(scope="module")
def counts(data, verifier):
    """Every fifth writer is tried. `paraph calibrate --study` tries them all."""
    corpora = [
        Corpus(name, by_writer(read_manifest(data / name / "manifest.csv"))[::5])
        for name in CORPORA
    ]
    return count_guard_errors(corpora, verifier)


@pytest.mark.parametrize(
    ("error", "most"),
    [
        ("the gate refuses a writer", 0.03),
        ("confirm takes a stranger", 0.02),
        ("confirm refuses the owner", 0.02),
        ("a fresh signature is called a replay", 0),
        ("a copy is accepted", 0.01),
    ],
)
def test_the_checks_seldom_err(counts, error, most):
    rows = [own for name, own in counts.items() if name.partition(":")[0] == error]
    times, trials = map(sum, zip(*rows, strict=True))
    assert times / trials <= most
