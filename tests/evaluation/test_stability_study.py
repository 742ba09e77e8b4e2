from dataclasses import replace

import numpy as np
import pytest

from paraph.drivers.formats import write_signature
from paraph.evaluation.manifest import Entry, Writer, by_writer, read_manifest
from paraph.evaluation.stability import Comparison, study_writer
from paraph.simulator.signers import Signer


def test_retiming_sees_through_forgeries_that_are_only_slow(tmp_path):
    def entry(attempt, slowness):
        path, signature = tmp_path / f"{attempt}.csv", Signer(1).sign(attempt)
        write_signature(path, replace(signature, t_s=signature.t_s * slowness))
        return Entry(path, path.name, None, "w", genuine=slowness == 1)

    genuine = tuple(entry(attempt, 1) for attempt in range(4))
    study = study_writer(Writer("w", genuine, tuple(entry(n, 3) for n in range(4, 8))), [])

    def mean(comparison):
        return np.mean(study.overall(comparison))

    assert mean(Comparison.FORGERY) < mean(Comparison.REVERSE) < mean(Comparison.GENUINE)
    assert mean(Comparison.HURRIED_FORGERY) == pytest.approx(mean(Comparison.GENUINE), abs=0.08)
    assert mean(Comparison.SLOWED_GENUINE) < mean(Comparison.GENUINE) - 0.2
    assert not study.overall(Comparison.QUICK_FORGERY)


def test_real_forgeries_are_far_less_stable_than_genuine_signatures(data):
    writers = by_writer(read_manifest(data / "susig-visual/manifest.csv"))[1::6]
    studies = [study_writer(Writer(w.name, w.genuine[::4], w.forgeries[::4]), []) for w in writers]
    genuine, forged = (
        np.mean([study.overall(comparison) for study in studies])
        for comparison in (Comparison.GENUINE, Comparison.FORGERY)
    )
    assert genuine >= 0.6
    assert forged <= genuine - 0.3
