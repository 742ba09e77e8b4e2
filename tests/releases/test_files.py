"""Release 0.1.0's files: a template, signatures, a cohort, a calibration and a recording."""

import numpy as np
import pytest
from msgspec.structs import replace

import paraph
from paraph.drivers.formats.model_files import read_cohort
from paraph.models.calibration import default_calibration
from paraph.models.verifier import Verifier
from tests.releases.frozen import RELEASE, assert_same_ink, read_json, run, signature

FILES = RELEASE / "files"


@pytest.fixture(scope="module")
def template():
    return paraph.load_template(FILES / "first.template")


def test_the_template_keeps_its_references(template):
    assert [reference.pad for reference in template.references] == ["synthetic"] * 3
    stored, original = template.references[0], paraph.read(signature("first-reference"))
    for channel in ("t_s", "x_mm", "y_mm", "down", "pressure", "azimuth_deg", "altitude_deg"):
        assert np.allclose(getattr(stored, channel), getattr(original, channel), atol=1e-3)


@pytest.mark.parametrize("engine", ["fused", "hmm"])
def test_the_template_tells_its_signer_from_a_stranger_and_a_copy(template, engine):
    reasons = [
        paraph.verify(template, signature(name), engine=engine).reason
        for name in ("first-unused", "stranger", "first-reference")
    ]
    assert reasons == [None, "mismatch", "replay"]


def test_a_shops_own_cohort_and_calibration_are_used_by_engine_hmm(template):
    """They were fitted on too few signers to promise an acceptance, so scores are only ranked."""
    own = {"cohort": FILES / "small.cohort", "calibration": FILES / "calibration.json"}
    genuine, stranger = (
        paraph.verify(template, signature(name), engine="hmm", **own)
        for name in ("first-unused", "stranger")
    )
    fits = [fit for fit in read_json("files/calibration.json")["fits"] if fit["engine"] == "hmm"]
    assert genuine.threshold in [fit["thresholds"]["standard"] for fit in fits]
    assert genuine.score > stranger.score
    assert not stranger.accepted


def test_engine_fused_names_the_remedy_for_a_shops_own_calibration(template):
    own = {"cohort": FILES / "small.cohort", "calibration": FILES / "calibration.json"}
    with pytest.raises(paraph.InputError, match="paraph calibrate") as refusal:
        paraph.verify(template, signature("first-unused"), **own)
    assert refusal.value.code == "no_calibration"


def test_a_shops_own_cohort_serves_engine_fused_once_it_is_calibrated(template):
    cohort = read_cohort(FILES / "small.cohort")
    calibration = replace(default_calibration(), cohort=cohort.version)
    verifier = Verifier(cohort=cohort, calibration=calibration)
    assert verifier.verify(template, paraph.read(signature("first-unused"))).accepted


def test_the_template_is_written_again_in_the_present_format(template, tmp_path):
    paraph.save_template(tmp_path / "new.template", template)
    again = paraph.load_template(tmp_path / "new.template")
    before, after = (paraph.verify(own, signature("first-unused")) for own in (template, again))
    assert after.score == pytest.approx(before.score, abs=1e-3)


@pytest.mark.parametrize("name", ["first-reference.iso", "first-reference.json"])
def test_a_signature_file_holds_the_same_ink(name):
    assert_same_ink(paraph.read(FILES / name), "first-reference", tolerance_mm=0.1)


def test_the_recording_decodes_to_the_signature_that_was_played(template, tmp_path):
    decoded = tmp_path / "decoded.csv"
    decoded.write_text(run("decode", FILES / "first-unused.recording"))
    assert_same_ink(paraph.read(decoded), "first-unused", tolerance_mm=0.5)
    assert paraph.verify(template, decoded).accepted
