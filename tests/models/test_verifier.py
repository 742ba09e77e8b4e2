import math
from base64 import b64encode
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given

from benchmarks.samples import joined
from paraph.errors import InputError
from paraph.models.calibration import WeightedSum, default_calibration
from paraph.models.enrolment import add_reference, enrol
from paraph.models.hmm.cohort import Cohort, default_cohort
from paraph.models.ink import ink_of
from paraph.models.policy import MAX_REFERENCES, Engine, Policy
from paraph.models.template import decode_template, encode_template
from paraph.models.verifier import Verifier
from paraph.simulator.mishaps import retimed, turned, with_lifts_of
from paraph.simulator.pad_changes import at_rate, coarser, in_other_units, without_pressure
from paraph.simulator.signers import Signer
from tests.models.marks import any_signature

OTHER_PADS = {
    "same": lambda signature: signature,
    "no pressure": without_pressure,
    "50 Hz": lambda signature: at_rate(signature, 50),
    "250 Hz": lambda signature: at_rate(signature, 250),
    "inches": lambda signature: in_other_units(signature, 1 / 25.4),
    "coarse": lambda signature: coarser(signature, 400),
}


@pytest.mark.parametrize("pad", OTHER_PADS.values(), ids=OTHER_PADS)
def test_the_signer_gets_in_on_any_pad_and_nobody_else_does(verifier, template, signer, pad):
    tried = [signer.sign(5), signer.forge(0), Signer(2).sign(0)]
    reasons = [verifier.verify(template, pad(signature)).reason for signature in tried]
    assert reasons == [None, "mismatch", "mismatch"]


def test_engine_hmm_scores_by_the_papers_equation_7(template, signer):
    genuine, forged = (
        Verifier(Engine.HMM).verify(template, each) for each in (signer.sign(5), signer.forge(0))
    )
    assert genuine.score == pytest.approx(
        genuine.scores["hmm_raw"] - genuine.scores["hmm_cohort_best"]
    )
    assert forged.score < min(genuine.score, forged.threshold)


def test_pen_angles_have_no_say_in_the_fused_score(verifier, template, signer):
    tilted = signer.sign(5)
    upright = replace(tilted, azimuth_deg=None, altitude_deg=None)
    assert verifier.verify(template, upright).score == pytest.approx(
        verifier.verify(template, tilted).score
    )


@pytest.mark.parametrize("engine", Engine)
def test_strict_asks_for_more(template, signer, engine):
    standard, strict = (Verifier(engine).verify(template, signer.sign(5), each) for each in Policy)
    assert strict.score == standard.score
    assert strict.threshold > standard.threshold


def test_half_a_signature_is_rejected(verifier, template, signer):
    whole = signer.sign(5)
    half = replace(whole, down=whole.down & (whole.t_s < whole.duration_s / 2))
    assert not verifier.verify(template, half).accepted


@pytest.mark.parametrize(
    ("aspect", "change"),
    [
        ("size", lambda own: in_other_units(own, 2.5)),
        ("speed", lambda own: replace(own, t_s=own.t_s * 2.5)),
        ("pressure", lambda own: replace(own, pressure=own.pressure / 3)),
        ("pressure", lambda own: replace(own, pressure=1 - own.pressure)),
        ("shape", lambda own: replace(own, x_mm=-own.x_mm)),
    ],
)
def test_what_was_changed_is_what_differed_most(verifier, template, signer, aspect, change):
    assert verifier.verify(template, change(signer.sign(5))).differed_most == aspect


def test_size_is_not_blamed_on_another_pad_model(verifier, template, signer):
    larger = replace(in_other_units(signer.sign(5), 2.5), pad="another")
    assert verifier.verify(template, larger).differed_most != "size"


def test_another_cohort_needs_its_own_calibration(template, signer):
    other = Verifier(cohort=Cohort("other", default_cohort().models[:3]))
    with pytest.raises(InputError, match="paraph calibrate"):
        other.verify(template, signer.sign(5))


def test_a_calibration_of_unknown_measures_gives_no_decision(template, signer):
    unknown = (WeightedSum({"hmm.yet_to_come": 1.0}, 0.0),)
    fits = tuple(msgspec.structs.replace(fit, sums=unknown) for fit in default_calibration().fits)
    calibration = msgspec.structs.replace(default_calibration(), fits=fits)
    with pytest.raises(InputError, match="paraph calibrate"):
        Verifier(calibration=calibration).verify(template, signer.sign(5))


@pytest.mark.filterwarnings("error")
@given(signature=any_signature())
def test_arbitrary_ink_is_rejected_or_refused(verifier, template, signature):
    try:
        verdict = verifier.verify(template, signature)
    except InputError as error:
        refusal = error.code
    else:
        assert math.isfinite(verdict.score)
        refusal = verdict.reason
    assert refusal in ("mismatch", "too_little_ink", "too_long")


def test_references_may_differ_in_their_channels(verifier, references, signer):
    mixed = enrol([without_pressure(references[0]), *references[1:]])
    assert not mixed.channels
    assert verifier.verify(mixed, signer.sign(5)).accepted


def test_confirming_is_bounded_and_keeps_the_first_and_the_newest(signer):
    full = enrol([signer.sign(attempt) for attempt in range(MAX_REFERENCES)])
    grown = add_reference(full, signer.sign(10))
    kept = [signer.sign(attempt) for attempt in (0, 1, 2, 4, 5, 6, 7, 8, 9, 10)]
    for reference, expected in zip(grown.references, kept, strict=True):
        assert np.allclose(reference.x_mm, expected.x_mm)


def test_confirming_refuses_a_stranger_and_takes_a_rejected_owner(verifier, template, signer):
    with pytest.raises(InputError, match="replace") as refusal:
        add_reference(template, Signer(2).sign(0))
    assert refusal.value.code == "outlier"
    laboured = turned(retimed(signer.sign(5), 2.2))
    assert not verifier.verify(template, laboured).accepted
    assert len(add_reference(template, laboured).references) == 6


@pytest.mark.parametrize("place", [0, 2, 5])
def test_a_strangers_reference_lets_nobody_in(verifier, template, references, signer, place):
    mixed = enrol([*references[:place], Signer(2).sign(0), *references[place:]])
    for signature in signer.sign(5), signer.forge(0), Signer(2).sign(1):
        before, after = (verifier.verify(own, signature) for own in (template, mixed))
        assert after.accepted == before.accepted
        assert after.score == pytest.approx(before.score, rel=0.15, abs=1)


def long_signature(attempt, seeds=range(26)):
    return joined([Signer(seed).sign(attempt) for seed in seeds])


def test_a_long_signature_of_many_strokes_is_judged_whatever_its_lifts(verifier):
    template = enrol([long_signature(attempt) for attempt in range(3)])
    assert 60 < template.references[0].duration_s < 90
    assert verifier.verify(template, with_lifts_of(long_signature(3), 0)).accepted
    assert verifier.verify(template, long_signature(3, range(26, 52))).reason == "mismatch"
    assert verifier.verify(template, Signer(0).sign(3)).reason == "mismatch"
    assert verifier.verify(template, retimed(long_signature(2), 0.9)).reason == "replay"


def test_the_largest_template_fits_in_one_message():
    def largest(attempt):
        signature = long_signature(attempt, range(30))
        return at_rate(retimed(signature, 89 / signature.duration_s), 1000)

    stored = encode_template(enrol([largest(attempt) for attempt in range(MAX_REFERENCES)]))
    assert len(b64encode(stored)) < 0.95 * 4 * 2**20
    assert len(decode_template(stored).writer.hmm.references) == MAX_REFERENCES


def test_pace_does_not_move_the_paced_measures(verifier, template, signer):
    usual, slow = (
        template.writer.compare(ink_of(own), verifier.cohort, same_pad=True).values
        for own in (signer.sign(5), retimed(signer.sign(5), 1.5))
    )
    assert slow["hmm.median"] > usual["hmm.median"] + 0.1
    assert slow["paced.median"] == pytest.approx(usual["paced.median"], abs=0.05)
