"""A subset of benchmarks/pad_agreement.py: a pad with tilt, a small one and a coarse one."""

from collections import Counter

import pytest

from benchmarks.pad_agreement import TARGET, compare, share
from paraph.evaluation.manifest import by_writer, read_manifest

MODELS = ["wacom-v", "wacom-stu", "topaz"]


@pytest.fixture(scope="module")
def same(data):
    corpora = "mcyt", "svc2004-task1", "svc2004-task2", "susig-visual"
    writers = (by_writer(read_manifest(data / name / "manifest.csv"))[:2] for name in corpora)
    return sum((compare(writer, MODELS) for some in writers for writer in some), Counter())


@pytest.mark.parametrize("model", MODELS)
def test_real_signatures_get_the_same_decision_through_a_pad(same, model):
    assert share(same, model) >= TARGET
