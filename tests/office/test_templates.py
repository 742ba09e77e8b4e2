"""Enrolling, fetching, caching and replacing across boxes."""

import pytest
from msgspec.structs import replace

from paraph.daemon.wire.fleet import MAX_FINGERPRINTS, Accepted, Change, Fetch, Offer
from paraph.daemon.wire.operations import Op
from paraph.models.enrolment import add_reference, enrol
from paraph.models.policy import MAX_REFERENCES
from paraph.models.template import encode_template
from paraph.office import customers, references
from paraph.office.devices import Rights
from paraph.office.message_handler import MessageHandler
from tests.daemon.box import ending, genuine, stranger
from tests.office.fleet import SYNC_S, but

ACCEPTED, DONE = ("accepted", None), ("done", None)
MISMATCH = ("rejected", "mismatch")


def undecided(reason):
    return "no_decision", reason


def test_a_template_is_fetched_once_and_is_never_in_the_clear(fleet, shops):
    north, south = shops
    template = north.store.customers.template(north.store.customers.find("alice"))
    seen = len(fleet.replied)
    assert south.genuine() == ACCEPTED
    assert max(map(len, fleet.replied[:seen])) > len(template) > max(map(len, fleet.replied[seen:]))
    stored = b"".join(path.read_bytes() for path in fleet.config.state_dir.iterdir())
    assert template[-200:-150] not in stored


def test_an_unknown_customer_and_an_absent_office_are_different_answers(shops):
    north, _ = shops
    assert north.genuine("bob") == undecided("not_enrolled")
    north.online = False
    assert north.genuine("bob") == undecided("office_unreachable")


def test_the_cache_decides_up_to_its_age_also_after_a_restart(fleet, shops):
    _, south = shops
    south.online = False
    fleet.run(71 * 3600)
    south.start()
    assert south.genuine() == ACCEPTED
    assert [event["from_cache"] for event in south.events("decision")] == [False, True]
    fleet.run(2 * 3600)
    assert south.genuine() == undecided("office_unreachable")


@pytest.mark.parametrize("op", ["enrol", "replace", "erase", "unlock"])
def test_an_offline_box_changes_nobody(fleet, shops, op):
    fleet.run(SYNC_S)
    box = fleet.box("east") if op == "enrol" else shops[1]
    box.online = False
    reason = "office_unreachable" if Op(op).spec.needs_pad else "unconfirmed"
    assert ending(box.ask(op, customer="alice")) == ("failed", reason)
    box.online = True
    fleet.settle()
    assert box.genuine() == ACCEPTED


def test_only_an_approved_device_fetches_and_only_some_change(fleet, shops):
    box = fleet.lone_box("east", office=fleet.settings())
    assert box.genuine() == undecided("not_approved")
    assert ("unapproved", "shop/east") in fleet.findings()
    fleet.approve(box, rights=Rights.VERIFY)
    assert box.genuine() == ACCEPTED
    for op in ("enrol", "replace", "erase", "lock", "unlock"):
        assert box.enrolment(op) == ("failed", "not_permitted")
    assert ending(shops[0].ask("import", customer="b", bundle="x")) == ("failed", "not_permitted")


def test_a_revoked_device_gets_nothing_and_stops_using_its_cache(fleet, shops):
    _, south = shops
    fleet.revoke(south)
    fleet.run(SYNC_S)
    stored = len(fleet.events(south))
    assert south.genuine() == undecided("revoked")
    south.online = False
    south.start()
    assert south.genuine() == undecided("revoked")
    assert len(fleet.events(south)) == stored


def test_of_two_boxes_that_enrol_at_once_one_wins_and_the_other_is_told(fleet):
    north, south = fleet.box("north"), fleet.box("south")
    first, second = (box.send("enrol", customer="alice") for box in (north, south))
    fleet.run()
    for attempt in range(5):
        north.sign(genuine(attempt))
        south.sign(stranger(attempt))
    south.finish_training()
    assert ending(north.complete(first)) == DONE
    assert ending(south.complete(second)) == ("failed", "already_enrolled")
    assert south.genuine() == ACCEPTED


def test_a_replacement_reaches_even_a_customer_who_is_already_signing(fleet, shops):
    north, south = shops
    request_id = south.send("verify", customer="alice", transaction="t")
    fleet.run()
    assert north.enrolment("replace", writer=stranger) == DONE
    assert ending(south.complete(request_id, genuine(20))) == MISMATCH
    assert south.events("decision")[-1]["template_version"] == 2
    assert ("replaced", "shop/north") in fleet.findings()


def test_a_box_that_heard_of_a_replacement_does_not_fall_back_on_the_old(fleet, shops):
    north, south = shops
    north.enrolment("replace", writer=stranger)
    fleet.run(SYNC_S)
    north.online = south.online = False
    assert south.genuine() == undecided("office_unreachable")
    assert north.genuine() == MISMATCH


def test_a_confirmed_signature_reaches_the_other_boxes(fleet, shops):
    north, south = shops
    answer = south.ask("confirm", target=south.answers[-1]["request_id"])
    assert (ending(answer), answer["references"]) == (DONE, 6)
    assert north.genuine() == ACCEPTED
    assert north.events("decision")[-1]["template_version"] == fleet.master().version == 2


def test_a_change_that_never_arrives_is_unconfirmed_and_changes_nothing(fleet, shops):
    north, south = shops
    fleet.passes = lambda body: not (isinstance(body, Change) and body.template)
    assert north.enrolment("replace", writer=stranger) == ("failed", "unconfirmed")
    assert north.answers[-1]["next"] == "refer"
    fleet.passes = but()
    fleet.settle()
    assert (north.genuine(), south.genuine()) == (ACCEPTED, ACCEPTED)


@pytest.mark.parametrize("cut_off_by", ["silence", "a crash"])
def test_after_a_lost_reply_the_next_sync_tells(fleet, shops, cut_off_by):
    north, south = shops
    fleet.returns = but(Change)
    request_id = north.send("erase", customer="alice")
    fleet.run()
    if cut_off_by == "a crash":
        north.start()
    assert ending(north.complete(request_id)) == ("failed", "unconfirmed")
    fleet.settle()
    told = north.events("admin")[-1]
    assert (told["action"], told["request_id"]) == ("erase", request_id)
    assert (north.holds(), south.holds(), fleet.orders().count("erase")) == (False, False, 1)


def test_a_change_that_is_sent_again_gets_the_same_reply(fleet):
    north, lost = fleet.box("north"), iter([True, True])
    fleet.returns = lambda body: (
        not (isinstance(body, Change) and body.template and next(lost, False))
    )
    assert north.enrolment() == DONE
    assert (fleet.master().version, fleet.orders().count("enrol"), fleet.findings()) == (1, 1, [])


def test_a_change_cannot_be_cancelled_once_it_has_gone_to_the_office(shops):
    north, _ = shops
    request_id = north.send("lock", customer="alice")
    north.send("cancel", target=request_id)
    assert ending(north.answers[-1]) == ("failed", "pending")
    assert ending(north.complete(request_id)) == DONE


def test_changes_that_are_asked_at_once_all_succeed(fleet, shops):
    north, _ = shops
    asked = [north.send("erase", customer=name) for name in ("alice", *"bcdefgh")]
    fleet.run()
    assert [north.complete(each)["reason"] for each in asked] == [None] + ["not_enrolled"] * 7


def test_a_box_may_enrol_without_the_right_to_take_away(fleet):
    box = fleet.box("north", rights=Rights.ENROL)
    assert (box.enrolment(), box.genuine()) == (DONE, ACCEPTED)
    assert ending(box.ask("confirm", target=box.answers[-1]["request_id"])) == DONE
    assert ending(box.ask("unlock", customer="alice")) == DONE
    for op in ("replace", "erase", "lock"):
        assert box.enrolment(op) == ("failed", "not_permitted")


def test_export_of_a_customer_who_is_not_cached_does_not_advise_enrolling(fleet, shops):
    east = fleet.box("east")
    east.config.peers["other"] = shops[0].keys.device.public
    answer = east.ask("export", customer="alice", peer="other")
    assert (answer["reason"], "nrol" in answer["message"]) == ("not_kept", False)


def test_status_and_metrics_say_how_the_box_stands_with_its_office(fleet):
    def shown():
        fleet.run(SYNC_S)
        fleet.run(SYNC_S)
        return box.status["state"], box.status["reason"], box.metrics["office_connected"]

    box = fleet.lone_box("north", office=fleet.settings())
    assert (*shown(), box.status["office"]) == ("ready", "not_approved", 0, "not_approved")
    fleet.approve(box)
    assert (*shown(), box.status["office"]) == ("ready", None, 1, "connected")
    box.online = False
    assert shown() == ("ready", "office_unreachable", 0)
    fleet.run(73 * 3600)
    assert shown() == ("unavailable", "office_unreachable", 0)
    assert box.metrics["office_sync_age_s"] > 73 * 3600


def test_the_latency_includes_the_wait_for_the_office(fleet, shops):
    north, _ = shops
    request_id = north.send("verify", customer="alice", transaction="t")
    fleet.run()
    north.sign(genuine(20))
    fleet.clock.advance(2)
    north.complete(request_id)
    fleet.run(SYNC_S)
    assert north.metrics["decision_latency_max_ms"] == 2000


def test_a_box_brings_its_customers_along_but_the_office_has_the_last_word(fleet, shops):
    fleet.order("erase", "carol")
    box = fleet.lone_box("east")
    for name in ("alice", "bob", "carol"):
        box.enrolment(customer=name, writer=stranger if name == "alice" else genuine)
    box.config = replace(box.config, office=fleet.settings(max_cached=1))
    box.start()
    assert box.genuine("bob") == ACCEPTED  # while it awaits approval
    fleet.passes = but(Offer)
    fleet.approve(box)
    assert box.holds("bob")
    fleet.passes = but()
    fleet.settle()
    assert ("declined", "shop/east") in fleet.findings()
    assert (box.genuine(), shops[1].genuine("bob")) == (ACCEPTED, ACCEPTED)
    assert not box.holds("carol")


def test_the_cache_is_bounded(fleet):
    box, names = fleet.box("north", max_cached=1), ["alice", "bob", "carol"]
    for name in names:
        box.enrol(name)
        fleet.run(1)
    with box.store.transaction():
        box.store.query("DELETE FROM signatures")  # They go once they are measured and old.
    fleet.settle()
    assert list(filter(box.holds, names)) == ["carol"]
    assert box.genuine() == ACCEPTED


def test_fetches_are_limited_for_each_device(fleet):
    north, south = fleet.box("north"), fleet.box("south")
    for name in ("alice", "bob"):
        north.enrol(name)
    fleet.handler = MessageHandler(replace(fleet.config, fetches_per_hour=1), fleet.database)
    assert south.genuine() == ACCEPTED
    assert south.genuine("bob") == undecided("rate_limited")
    assert (south.genuine(), north.genuine("bob")) == (ACCEPTED, ACCEPTED)
    assert ("rate_limited", "shop/south") in fleet.findings()
    fleet.run(3600)
    assert south.genuine("bob") == ACCEPTED


def test_a_signature_accepted_at_one_box_is_a_replay_at_another(shops):
    north, south = shops
    assert ending(north.verify(genuine(30))) == ACCEPTED
    assert ending(south.verify(genuine(30))) == ("rejected", "replay")


def test_a_request_that_waits_for_the_office_can_be_repeated_and_cancelled(fleet, shops):
    north, _ = shops
    request_id = north.send("verify", customer="alice", transaction="t")
    north.sign(genuine(20))
    north.send("verify", request_id=request_id, customer="alice", transaction="t")
    north.send("verify", customer="bob", transaction="t")
    assert north.answers[-1]["reason"] == "busy"
    north.send("cancel", target=request_id)
    assert ending(north.complete(request_id)) == undecided("cancelled")


def test_a_box_that_is_revoked_after_its_change_does_not_deny_the_change(fleet, shops):
    north, _ = shops
    fleet.returns = but(Change)
    request_id = north.send("lock", customer="alice")
    fleet.run()
    fleet.revoke(north)
    fleet.returns = but()
    assert (ending(north.complete(request_id)), fleet.master().locked) == (
        ("failed", "unconfirmed"),
        True,
    )


def report(fleet, box, fingerprint, unix_s):
    with box.store.transaction():
        box.store.outbox.add(Accepted("alice", 99, unix_s, fingerprint))
    fleet.run()


def fingerprints(fleet):
    with fleet.database.reading() as connection:
        key = fleet.database.key
        return customers.standing(connection, key, "alice", Fetch("alice", "epoch")).fingerprints


@pytest.mark.parametrize(
    "malformed", [b"", b"odd", bytes(766), bytes(768), b"\xff" * 768, b"\x7b" * 768]
)
def test_a_malformed_fingerprint_stops_no_decision_and_hides_no_replay(fleet, shops, malformed):
    north, south = shops
    report(fleet, north, malformed, fleet.clock.unix())
    assert ending(south.verify(genuine(30))) == ACCEPTED
    assert ending(north.verify(genuine(30))) == ("rejected", "replay")


def test_fingerprints_from_the_future_make_way_and_a_replacement_clears_all(fleet, shops):
    north, _ = shops
    for number in range(MAX_FINGERPRINTS):
        report(fleet, north, bytes([number]), float("inf") if number % 2 else float("nan"))
    fleet.run(1)
    report(fleet, north, b"newest", fleet.clock.unix())
    assert fingerprints(fleet)[-1] == b"newest"
    assert (north.enrolment("replace"), fingerprints(fleet)) == (DONE, ())


def test_a_box_that_may_only_enrol_cannot_replace_by_confirming(fleet, shops):
    east, before, replies = fleet.box("east", rights=Rights.ENROL), fleet.master().digest, []
    for template in (encode_template(enrol([stranger(n) for n in range(6)])), b"no template"):
        change = Change("0" * 32, Op.CONFIRM, "alice", template, before)
        east.service.office.rpc.ask("key", change, replies.append)
        fleet.run()
    assert [reply.reason for reply in replies] == ["not_permitted"] * 2
    assert fleet.master().digest == before


def test_a_full_template_may_drop_only_one_of_its_later_references():
    signatures = [genuine(attempt) for attempt in range(MAX_REFERENCES)]
    full = enrol(signatures)
    changed = [add_reference(full, genuine(30)), enrol(signatures[1:]), enrol(signatures[:-2])]
    kept = [references.are_kept(encode_template(full), encode_template(each)) for each in changed]
    assert kept == [True, False, False]


def test_approving_again_keeps_the_rights_unless_others_are_given(fleet, shops):
    north, _ = shops
    fleet.approve(north, rights=None)
    assert ending(north.ask("lock", customer="alice")) == DONE
    fleet.approve(north, rights=Rights.VERIFY)
    assert ending(north.ask("unlock", customer="alice")) == ("failed", "not_permitted")
