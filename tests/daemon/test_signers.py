"""Enrolment from sales, several signers, and the operating point; alone and with an office."""

from functools import partial

import jwt
import pytest

from paraph.daemon.config import VerifierSettings
from paraph.daemon.signers import all_references
from paraph.daemon.wire.fleet import Change
from paraph.daemon.wire.signers import StoredSigner, decode_signers, encode_signers
from paraph.errors import InputError
from paraph.models.policy import Policy
from paraph.models.signature import Signature
from paraph.office.devices import Rights
from tests.daemon.box import Box, ending, genuine, stranger
from tests.office.fleet import Fleet, but

DONE, ACCEPTED = ("done", None), ("accepted", None)
MISMATCH, NOT_ENROLLED = ("rejected", "mismatch"), ("no_decision", "not_enrolled")
bob, carol = partial(genuine, seed=11), partial(genuine, seed=12)


@pytest.fixture(params=["alone", "fleet"])
def boxes(request, tmp_path):
    """Two tills of a fleet, or one lone till twice."""
    if request.param == "alone":
        return [Box(tmp_path)] * 2
    fleet = Fleet(tmp_path)
    return [fleet.box("north"), fleet.box("south")]


def sell(box, signature, **fields):
    captured = box.ask("capture", signature, customer="alice", transaction="t")
    return box.ask("confirm", target=captured["request_id"], **fields)


def enrol(box, writer, op="enrol", **fields):
    return box.ask(op, *map(writer, range(3)), customer="alice", references=3, **fields)


def claims(answer):
    return jwt.decode(answer["proof"], options={"verify_signature": False})


def stored(box):
    return box.store.customers.template(box.store.customers.require("alice"))


def part_of(signature, share):
    count = int(len(signature.t_s) * share)
    return Signature(**{name: own[:count] for name, own in signature.columns().items()})


def test_three_sales_at_any_tills_enrol_a_customer(boxes):
    for sale in range(3):
        assert ending(boxes[1].verify(genuine(8))) == NOT_ENROLLED
        assert sell(boxes[sale % 2], genuine(sale))["references"] == sale + 1
    assert ending(boxes[1].verify(genuine(8))) == ACCEPTED
    assert ending(boxes[1].verify(stranger())) == MISMATCH
    assert sell(boxes[0], genuine(4))["references"] == 4
    assert ending(sell(boxes[0], stranger())) == ("failed", "outlier")


@pytest.mark.parametrize("odd_at", [0, 1, 2])
def test_an_odd_early_signature_is_outvoted(tmp_path, odd_at):
    box, signatures = Box(tmp_path), [genuine(attempt) for attempt in range(3)]
    signatures.insert(odd_at, stranger())
    counts = [sell(box, signature).get("references") for signature in signatures]
    assert counts == [1, 2, None if odd_at == 2 else 2, 3]
    assert ending(box.verify(genuine(8))) == ACCEPTED
    assert ending(box.verify(stranger(1))) == MISMATCH


def test_the_gate_applies_from_the_first_sale(tmp_path):
    box, line = Box(tmp_path), genuine(0).columns()
    line["y_mm"] = line["x_mm"]
    assert sell(box, Signature(**line))["reason"] == "too_simple"
    assert box.store.customers.find("alice") is None
    assert ending(sell(box, genuine(0))) == DONE
    assert sell(box, genuine(0))["reason"] == "replay"


def test_a_capture_is_confirmed_once_for_its_own_customer_and_in_time(tmp_path):
    box = Box(tmp_path)

    def captured(attempt, **fields):
        return box.ask("capture", genuine(attempt), transaction="t", **fields)["request_id"]

    nameless, once, late = captured(0), captured(1, customer="alice"), captured(2, customer="alice")
    refused = [box.ask("confirm", target=nameless, customer="alice")]
    refused.append(box.ask("confirm", target=once, customer="bob"))
    assert ending(box.ask("confirm", target=once)) == DONE
    refused.append(box.ask("confirm", target=once))
    box.clock.advance(601)
    refused.append(box.ask("confirm", target=late))
    assert {answer["reason"] for answer in refused} == {"not_confirmable"}
    box.prune()
    assert box.store.query("SELECT count(*) FROM captures") == [(0,)]


def test_erase_reaches_an_unconfirmed_capture(boxes):
    captured = boxes[0].ask("capture", genuine(0), customer="alice", transaction="t")
    boxes[1].ask("erase", customer="alice")
    assert boxes[0].ask("confirm", target=captured["request_id"])["outcome"] == "failed"
    assert ending(sell(boxes[0], genuine(1))) == DONE
    assert len(all_references(stored(boxes[0]))) == 1


def test_enrol_takes_over_from_too_few_sales(boxes):
    sell(boxes[0], stranger())
    assert ending(enrol(boxes[1], genuine)) == DONE
    assert len(all_references(stored(boxes[1]))) == 3
    assert ending(boxes[0].verify(genuine(8))) == ACCEPTED


def test_any_signer_is_accepted_and_named(boxes):
    enrol(boxes[0], genuine)
    assert ending(boxes[0].verify(bob(5))) == MISMATCH
    assert claims(enrol(boxes[1], bob, signer="Bob"))["signer"] == "Bob"
    answer = boxes[0].verify(bob(6))
    event = boxes[0].events("decision")[-1]
    assert (answer["outcome"], claims(answer)["signer"], event["signer"]) == (
        "accepted",
        "Bob",
        "Bob",
    )
    for signature, outcome in [(genuine(5), "accepted"), (carol(0), "rejected")]:
        answer = boxes[0].verify(signature)
        assert (answer["outcome"], claims(answer).get("signer")) == (outcome, None)
    assert ending(boxes[0].verify(bob(0))) == ("rejected", "replay")
    assert enrol(boxes[0], bob, signer="Bob")["reason"] == "already_enrolled"
    assert enrol(boxes[0], bob)["reason"] == "already_enrolled"


def test_confirm_finds_its_signer_or_begins_a_new_one(boxes):
    enrol(boxes[0], genuine, signer="Ann")
    enrol(boxes[0], bob, signer="Bob")
    answer = sell(boxes[1], bob(5))
    assert (answer["signer"], answer["references"]) == ("Bob", 4)
    assert sell(boxes[1], carol(0))["reason"] == "outlier"
    for sale in range(3):
        assert ending(boxes[0].verify(carol(8))) == MISMATCH
        assert ending(sell(boxes[sale % 2], carol(sale), signer="Carol")) == DONE
    assert boxes[1].verify(carol(8))["signer"] == "Carol"


def test_replace_and_erase_touch_only_the_named_signer(boxes):
    enrol(boxes[0], genuine)
    enrol(boxes[0], bob, signer="Bob")
    assert ending(boxes[1].verify(bob(5))) == ACCEPTED
    assert enrol(boxes[0], carol, "replace", signer="Nobody")["reason"] == "not_enrolled"
    assert ending(enrol(boxes[0], carol, "replace", signer="Bob")) == DONE
    assert [ending(boxes[1].verify(own(6))) for own in (bob, carol)] == [MISMATCH, ACCEPTED]
    kept = boxes[1].verify(genuine(5))["request_id"]

    assert boxes[1].ask("erase", customer="alice", signer="Nobody")["reason"] == "not_enrolled"
    assert ending(boxes[1].ask("erase", customer="alice", signer="default")) == DONE
    assert boxes[1].store.signatures.find(kept.replace("-", "")) is None
    assert boxes[1].events("admin")[-1]["signer"] == "default"
    assert not any("blanked" in event for event in boxes[1].events())
    assert [ending(boxes[0].verify(own(7))) for own in (genuine, carol)] == [MISMATCH, ACCEPTED]

    assert ending(boxes[0].ask("erase", customer="alice", signer="Bob")) == DONE
    assert ending(boxes[1].verify(carol(8))) == NOT_ENROLLED
    assert not any(event.get("signer") for box in boxes for event in box.events())


def test_replace_without_a_name_leaves_no_former_signer(boxes):
    enrol(boxes[0], genuine, signer="Ann")
    enrol(boxes[1], bob, "replace")
    assert [ending(boxes[0].verify(own(5))) for own in (genuine, bob)] == [MISMATCH, ACCEPTED]


def test_there_is_no_sixth_signer_and_none_for_a_locked_customer(tmp_path):
    box = Box(tmp_path)
    for number in range(5):
        assert ending(sell(box, genuine(0, seed=number + 20), signer=str(number))) == DONE
    assert enrol(box, bob, signer="Bob")["reason"] == "template_full"
    assert sell(box, bob(0), signer="Bob")["reason"] == "template_full"
    box.ask("erase", customer="alice", signer="0")
    box.ask("lock", customer="alice")
    assert enrol(box, bob, signer="Bob")["reason"] == "locked"


def test_half_of_one_signers_signature_is_incomplete_beside_a_shorter_one(tmp_path):
    box = Box(tmp_path)
    enrol(box, genuine)
    assert ending(enrol(box, lambda attempt: part_of(bob(attempt), 0.4), signer="short")) == DONE
    assert ending(box.verify(part_of(bob(5), 0.4))) == ACCEPTED
    reasons = [box.verify(part_of(genuine(5 + k), 0.5))["reason"] for k in range(6)]
    assert reasons == ["incomplete"] * 5 + ["mismatch"]


def test_a_box_that_may_only_enrol_adds_signers_and_takes_none_away(tmp_path):
    fleet = Fleet(tmp_path)
    box = fleet.box("north", rights=Rights.ENROL)
    for signature in [stranger(), *map(genuine, range(3))]:
        assert ending(sell(box, signature)) == DONE
    assert ending(enrol(box, bob, signer="Bob")) == DONE
    assert box.ask("erase", customer="alice", signer="Bob")["reason"] == "not_permitted"


def test_an_erased_signer_leaves_the_other_boxes_caches(tmp_path):
    fleet = Fleet(tmp_path)
    north, south = fleet.box("north"), fleet.box("south")
    enrol(north, genuine)
    enrol(north, bob, signer="Bob")
    south.verify(genuine(5))
    north.ask("erase", customer="alice", signer="Bob")
    fleet.settle()
    assert "Bob" not in decode_signers(stored(south))


def test_of_two_tills_that_add_at_once_the_later_asks_again_and_loses_nothing(tmp_path):
    fleet = Fleet(tmp_path)
    north, south = fleet.box("north"), fleet.box("south")
    for sale in (0, 2):
        target = north.ask("capture", genuine(sale), customer="alice", transaction="t")[
            "request_id"
        ]
        running = north.send("confirm", target=target)
        fleet.run()
        sell(south, genuine(sale + 1))
        assert ending(north.complete(running)) == ("failed", "changed")
        assert north.ask("confirm", target=target)["references"] == sale + 2


def test_a_confirm_ends_in_time_without_the_office_and_a_capture_needs_none(tmp_path):
    fleet = Fleet(tmp_path)
    box = fleet.box("north")
    fleet.passes = but(Change)
    assert ending(sell(box, genuine(0))) == ("failed", "office_unreachable")
    box.online = False
    assert ending(sell(box, genuine(0))) == ("failed", "office_unreachable")
    assert [event["outcome"] for event in box.events("capture")] == ["done", "done"]


def test_all_signers_move_with_a_bundle(tmp_path):
    target = Box(tmp_path / "b")
    source = Box(tmp_path / "a", peers={"b": target.keys.device.public})
    target = Box(tmp_path / "b", peers={"a": source.keys.device.public})
    enrol(source, bob, signer="Bob")
    sell(source, carol(0), signer="Carol")
    bundle = source.ask("export", customer="alice", peer="b")["bundle"]
    assert target.ask("import", customer="alice", bundle=bundle)["references"] == 4
    assert target.verify(bob(5))["signer"] == "Bob"


def test_stability_is_measured_against_the_template_that_decided(box):
    decided = stored(box)
    key = box.verify(genuine(5))["request_id"]
    assert box.ask("confirm", target=key)["references"] == 6
    signatures = box.store.signatures
    assert signatures.template_for(signatures.find(key.replace("-", ""))) == decided


@pytest.mark.parametrize(
    ("configured", "policy", "applied"),
    [(5, "standard", 5), (5, "strict", 0.5), (0.1, "standard", 0.1), (0.1, "strict", 0.1)],
)
def test_the_configured_share_sets_the_threshold(tmp_path, configured, policy, applied):
    box = Box(tmp_path, verifier=VerifierSettings(false_accept_percent=configured))
    box.enrol()
    answer, event = box.verify(genuine(5), policy=policy), box.events("decision")[-1]
    assert claims(answer)["false_accept_percent"] == event["false_accept_percent"] == applied
    verifier = box.verifier
    fit = verifier.calibration.fit_for(
        "fused", verifier.cohort.version, frozenset(event["channels"])
    )
    assert event["threshold"] == fit.threshold_at(applied)
    assert (event["threshold"] > fit.thresholds[Policy.STANDARD]) == (applied < 2)


def test_signers_of_a_later_format_are_refused():
    encoded = encode_signers({"Bob": StoredSigner(pending=(b"one",))})
    assert decode_signers(encoded) == {"Bob": StoredSigner(pending=(b"one",))}
    with pytest.raises(InputError, match="upgrade"):
        decode_signers(encoded.replace(b"format\x01", b"format\x02"))


def test_confirm_finds_a_signer_who_has_no_template_yet(tmp_path):
    box = Box(tmp_path)
    sell(box, genuine(0), signer="Ann")
    sell(box, bob(0), signer="Bob")
    sell(box, bob(1))
    assert list(decode_signers(stored(box))) == ["Ann", "Bob"]


def test_a_confirm_of_a_verify_can_be_repeated_after_changed(tmp_path):
    fleet = Fleet(tmp_path)
    north, south = fleet.box("north"), fleet.box("south")
    enrol(north, genuine)
    target = north.verify(genuine(5))["request_id"]
    running = north.send("confirm", target=target)
    fleet.run()
    sell(south, genuine(6))
    assert ending(north.complete(running)) == ("failed", "changed")
    assert ending(north.ask("confirm", target=target)) == DONE
