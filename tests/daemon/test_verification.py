"""`verify` and the requests about it, through the whole daemon."""

import math
from dataclasses import replace

import pytest

from paraph.daemon.config import VerifierSettings
from paraph.daemon.machine.events import PadChanged
from paraph.daemon.store.customers import MAX_FINGERPRINTS
from paraph.daemon.wire.answers import check_proof
from paraph.models.policy import Policy
from paraph.models.verifier import Verifier
from paraph.simulator.bench import pen_input
from tests.daemon.box import Box, ending, genuine, stranger
from tests.rig import new_id

ASK = {"customer": "alice", "transaction": "t"}


def test_the_till_gets_the_outcome_and_the_back_office_the_scores(box):
    answer = box.verify(genuine(5), transaction="sale-1")
    assert set(answer) == {"request_id", "outcome", "reason", "message", "next", "policy", "proof"}
    claims = check_proof(answer["proof"], [box.keys.device.public])
    assert (claims.outcome, claims.customer, claims.transaction) == ("accepted", "alice", "sale-1")
    [event] = box.events("decision")
    assert event["score"] >= event["threshold"]
    assert {"hmm_raw", "hmm_cohort_best", "hmm_normalised"} <= set(event["scores"])
    assert event["differed_most"]


def test_a_repeat_gets_the_same_answer_and_costs_no_attempt(box):
    first = box.verify(stranger())
    box.start()
    for _ in range(6):
        assert box.ask("verify", request_id=first["request_id"], **ASK) == first
    assert len(box.events("decision")) == box.store.customers.find("alice").rejections == 1


def test_an_id_cannot_be_used_for_other_content(box):
    request_id = box.verify(genuine(5))["request_id"]
    other_sale = box.verify(genuine(6), request_id=request_id, transaction="other")
    other_op = box.ask("erase", request_id=request_id, customer="alice")
    assert [ending(other_sale), ending(other_op)] == [
        ("no_decision", "conflict"),
        ("failed", "conflict"),
    ]


def test_busy_and_expired_are_not_stored(box):
    running, waiting = box.send("verify", **ASK), new_id()
    assert ending(box.ask("verify", request_id=waiting, **ASK)) == ("no_decision", "busy")
    assert ending(box.ask("cancel", target=running)) == ("done", None)
    assert box.ask("verify", request_id=waiting, expires_at=1, **ASK)["reason"] == "expired"
    assert box.verify(genuine(5), request_id=waiting)["outcome"] == "accepted"


def test_result_gives_only_a_verifications_answer(box):
    enrolment, request_id = box.answers[-1]["request_id"], box.send("verify", **ASK)
    assert box.ask("result", target=request_id)["reason"] == "pending"
    box.sign(genuine(5))
    missed = box.answers[-1]
    assert box.ask("result", target=request_id)["result"] == missed
    for unknown in (enrolment, new_id()):
        assert ending(box.ask("result", target=unknown)) == ("failed", "unknown_request")


def test_ink_from_before_the_request_never_counts(box):
    early = pen_input("wacom-v", genuine(5), box.clock.mono() - 10)
    box.from_pad(early)
    request_id = box.send("verify", **ASK)
    box.from_pad(early)
    box.send("finish", target=request_id)
    box.from_pad(replace(early, samples=(), until_mono=box.clock.mono() + 1))
    answer = box.ask("result", target=request_id)["result"]
    assert ending(answer) == ("no_decision", "too_little_ink")


def test_faults_are_never_rejections(box):
    box.send("verify", timeout_s=5, **ASK)
    box.clock.unix_s += 10**6
    box.drain()
    assert box.controller.state.session
    box.clock.mono_s += 5
    box.drain()
    box.send("verify", **ASK)
    box.controller.handle_event(PadChanged(False))
    box.send("verify", **ASK)
    box.send("verify", customer="bob", transaction="t")
    reasons = ["timeout", "pad_lost", "pad_unavailable", "not_enrolled"]
    expected = [("no_decision", reason) for reason in reasons]
    assert list(map(ending, box.answers[1:])) == expected
    assert list(map(ending, box.events("decision"))) == expected
    assert box.store.customers.find("alice").rejections == 0


@pytest.mark.parametrize("score", [math.nan, math.inf, None])
def test_a_verifier_gone_wrong_decides_nothing(tmp_path, score):
    class Wrong(Verifier):
        def verify(self, *arguments):
            return replace(super().verify(*arguments), score=score)

    box = Box(tmp_path, Wrong())
    box.enrol()
    assert ending(box.verify(genuine(5))) == ("no_decision", "internal")


def test_five_rejections_in_a_row_lock_until_unlock(box):
    for attempt in range(4):
        box.verify(stranger(attempt))
    assert box.verify(genuine(5))["outcome"] == "accepted"
    advice = []
    for attempt in range(5):
        advice.append(box.verify(stranger(attempt))["next"])
        box.start()
    assert advice == ["retry"] * 4 + ["refer"]
    locked = box.verify(genuine(6))
    assert (*ending(locked), locked["next"]) == ("no_decision", "locked", "refer")
    assert box.ask("unlock", customer="alice")["outcome"] == "done"
    assert box.verify(genuine(6))["outcome"] == "accepted"
    assert [event["action"] for event in box.events("admin")] == ["enrol", "lock", "unlock"]


def test_a_lock_set_while_the_customer_signs_still_holds(box):
    box.send("verify", **ASK)
    with box.store.transaction():
        box.store.customers.update(box.store.customers.find("alice"), rejections=5)
    box.sign(genuine(5))
    assert ending(box.answers[-1]) == ("no_decision", "locked")


def test_a_template_changed_while_the_customer_signs_is_the_one_used(box):
    box.ask("enrol", *map(stranger, range(5)), customer="bob")
    box.send("verify", **ASK)
    customers = box.store.customers
    with box.store.transaction():
        customers.set_template(
            customers.find("alice"), customers.template(customers.find("bob")), 2
        )
    box.sign(genuine(5))
    assert ending(box.answers[-1]) == ("rejected", "mismatch")


def test_a_copy_of_a_reference_or_an_accepted_signature_is_a_replay(box):
    assert box.verify(genuine(5))["outcome"] == "accepted"
    box.start()
    for copy in (genuine(5), genuine(0)):
        assert ending(box.verify(copy)) == ("rejected", "replay")


def test_only_the_latest_fingerprints_are_kept(box):
    customers = box.store.customers
    with box.store.transaction():
        for number in range(50):
            customers.add_fingerprint(customers.find("alice"), bytes([number]))
    kept = customers.fingerprints(customers.find("alice"))
    assert sorted(kept) == [bytes([number]) for number in range(50 - MAX_FINGERPRINTS, 50)]


def test_a_request_can_only_tighten_the_policy(box):
    box.verify(genuine(5))
    assert box.verify(genuine(6), policy="strict")["policy"] == "strict"
    strict = Box(box.config.state_dir, verifier=VerifierSettings(policy=Policy.STRICT))
    assert strict.verify(genuine(7), policy="standard")["policy"] == "strict"
    standard, asked, configured = (event["threshold"] for event in strict.events("decision"))
    assert standard < asked == configured


def test_shadow_mode_records_verdicts_and_never_locks(tmp_path):
    box = Box(tmp_path, verifier=VerifierSettings(shadow=True))
    box.enrol()
    answers = [box.verify(each) for each in [*map(stranger, range(6)), genuine(5)]]
    told = {(*ending(answer), answer["message"], answer["next"]) for answer in answers}
    assert [each[:2] for each in told] == [("no_decision", "shadow")]
    verdicts = [event["verdict"] for event in box.events("decision")]
    assert verdicts == ["rejected"] * 6 + ["accepted"]
