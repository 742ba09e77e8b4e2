"""Enrolling, fetching, caching and replacing across boxes."""

import pytest
from msgspec.structs import replace
from sqlalchemy import delete

from paraph.daemon.wire.fleet import Change, Claim, Offer
from paraph.office import tables
from paraph.office.changes import LEASE_S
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
    assert box.enrolment(op, writer=stranger) == ("failed", "office_unreachable")
    box.online = True
    fleet.settle()
    assert box.genuine() == ACCEPTED


def test_only_an_approved_device_fetches_and_only_some_change(fleet, shops):
    box = fleet.lone_box("east", office=fleet.settings())
    assert box.genuine() == undecided("not_approved")
    assert ("unapproved", "shop/east") in fleet.findings()
    fleet.approve(box, may_change=False)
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


def test_a_change_survives_a_restart_and_meanwhile_nobody_uses_the_old(fleet, shops):
    north, south = shops
    fleet.passes = but(Change)
    assert north.enrolment("replace", writer=stranger) == DONE
    north.start()
    fleet.run(2 * LEASE_S)
    fleet.settle()
    assert south.genuine() == undecided("changing")
    assert north.genuine() == MISMATCH
    assert ("change_overdue", "shop/north") in fleet.findings()
    fleet.passes = but()
    fleet.settle()
    assert south.genuine() == MISMATCH


def test_a_box_that_dies_with_a_go_ahead_blocks_nobody_for_long(fleet):
    north, south = fleet.box("north"), fleet.box("south")
    fleet.passes = but(Change)
    assert north.enrolment(writer=stranger) == DONE
    north.online, fleet.passes = False, but()
    assert south.enrolment() == ("failed", "changing")
    fleet.run(LEASE_S)
    assert south.enrolment() == DONE
    north.online = True
    fleet.settle()
    assert ("set_aside", "shop/north") in fleet.findings()
    assert north.genuine() == ACCEPTED


def test_a_go_ahead_that_never_arrived_is_given_up(fleet, shops):
    north, south = shops
    fleet.returns = lambda body: not (isinstance(body, Claim) and body.binding)
    assert north.enrolment("replace", writer=stranger) == ("failed", "office_unreachable")
    fleet.run(SYNC_S)
    assert south.genuine() == ACCEPTED


def test_an_office_that_has_lost_a_customer_gets_them_back(fleet, shops):
    north, south = shops
    fleet.passes = but(Change)
    north.enrol("bob")
    with fleet.database.changing() as connection:  # as in a backup from before both enrolments
        connection.execute(delete(tables.customers))
        connection.execute(delete(tables.claims))
    fleet.passes = but()
    assert south.genuine() == ACCEPTED
    fleet.settle()
    east = fleet.box("east")
    assert (east.genuine(), east.genuine("bob")) == (ACCEPTED, ACCEPTED)


def test_a_lost_receipt_costs_only_a_repeat(fleet):
    north = fleet.box("north")
    fleet.returns = but(Change)
    north.enrol()
    fleet.returns = but()
    fleet.settle()
    assert (fleet.master().version, north.store.outbox.first(), fleet.findings()) == (1, None, [])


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
    assert ("set_aside", "shop/east") in fleet.findings()
    assert (box.genuine(), shops[1].genuine("bob")) == (ACCEPTED, ACCEPTED)
    assert not box.holds("carol")


def test_the_cache_is_bounded_but_keeps_what_the_office_has_not_signed_for(fleet):
    box, names = fleet.box("north", max_cached=1), ["alice", "bob", "carol", "dave"]

    def held_after_a_while():
        with box.store.transaction():
            box.store.query("DELETE FROM signatures")  # as once they are measured and have expired
        fleet.settle()
        return list(filter(box.holds, names))

    for name in names:
        fleet.passes = but(Change) if name in names[2:] else but()
        box.enrol(name)
        fleet.run(1)
    assert held_after_a_while() == ["carol", "dave"]
    fleet.passes = but()
    assert held_after_a_while() == ["dave"]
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
