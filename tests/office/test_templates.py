"""Enrolling, fetching, caching and replacing across tills."""

import pytest
from msgspec.structs import replace
from sqlalchemy import delete

from paraph.daemon.wire.fleet import Change, Claim, Offer
from paraph.office import tables
from paraph.office.changes import LEASE_S
from paraph.office.message_handler import MessageHandler
from tests.daemon.counter import ending, genuine, stranger
from tests.office.chain import SYNC_S, but

ACCEPTED, DONE = ("accepted", None), ("done", None)
MISMATCH = ("rejected", "mismatch")


def undecided(reason):
    return "no_decision", reason


def test_a_template_is_fetched_once_and_is_never_in_the_clear(chain, shops):
    north, south = shops
    template = north.store.customers.template(north.store.customers.find("alice"))
    seen = len(chain.replied)
    assert south.genuine() == ACCEPTED
    assert max(map(len, chain.replied[:seen])) > len(template) > max(map(len, chain.replied[seen:]))
    stored = b"".join(path.read_bytes() for path in chain.config.state_dir.iterdir())
    assert template[-200:-150] not in stored


def test_an_unknown_customer_and_an_absent_office_are_different_answers(shops):
    north, _ = shops
    assert north.genuine("bob") == undecided("not_enrolled")
    north.online = False
    assert north.genuine("bob") == undecided("office_unreachable")


def test_the_cache_decides_up_to_its_age_also_after_a_restart(chain, shops):
    _, south = shops
    south.online = False
    chain.run(71 * 3600)
    south.start()
    assert south.genuine() == ACCEPTED
    assert [event["from_cache"] for event in south.events("decision")] == [False, True]
    chain.run(2 * 3600)
    assert south.genuine() == undecided("office_unreachable")


@pytest.mark.parametrize("op", ["enrol", "replace", "erase", "unlock"])
def test_an_offline_till_changes_nobody(chain, shops, op):
    chain.run(SYNC_S)
    till = chain.till("east") if op == "enrol" else shops[1]
    till.online = False
    assert till.enrolment(op, writer=stranger) == ("failed", "office_unreachable")
    till.online = True
    chain.settle()
    assert till.genuine() == ACCEPTED


def test_only_an_approved_device_fetches_and_only_some_change(chain, shops):
    till = chain.lone_till("east", office=chain.settings())
    assert till.genuine() == undecided("not_approved")
    assert ("unapproved", "shop/east") in chain.findings()
    chain.approve(till, may_change=False)
    assert till.genuine() == ACCEPTED
    for op in ("enrol", "replace", "erase", "lock", "unlock"):
        assert till.enrolment(op) == ("failed", "not_permitted")
    assert ending(shops[0].ask("import", customer="b", bundle="x")) == ("failed", "not_permitted")


def test_a_revoked_device_gets_nothing_and_stops_using_its_cache(chain, shops):
    _, south = shops
    chain.revoke(south)
    chain.run(SYNC_S)
    stored = len(chain.events(south))
    assert south.genuine() == undecided("revoked")
    south.online = False
    south.start()
    assert south.genuine() == undecided("revoked")
    assert len(chain.events(south)) == stored


def test_of_two_tills_that_enrol_at_once_one_wins_and_the_other_is_told(chain):
    north, south = chain.till("north"), chain.till("south")
    first, second = (till.send("enrol", customer="alice") for till in (north, south))
    chain.run()
    for attempt in range(5):
        north.sign(genuine(attempt))
        south.sign(stranger(attempt))
    south.finish_training()
    assert ending(north.complete(first)) == DONE
    assert ending(south.complete(second)) == ("failed", "already_enrolled")
    assert south.genuine() == ACCEPTED


def test_a_replacement_reaches_even_a_customer_who_is_already_signing(chain, shops):
    north, south = shops
    request_id = south.send("verify", customer="alice", transaction="t")
    chain.run()
    assert north.enrolment("replace", writer=stranger) == DONE
    assert ending(south.complete(request_id, genuine(20))) == MISMATCH
    assert south.events("decision")[-1]["template_version"] == 2
    assert ("replaced", "shop/north") in chain.findings()


def test_a_till_that_heard_of_a_replacement_does_not_fall_back_on_the_old(chain, shops):
    north, south = shops
    north.enrolment("replace", writer=stranger)
    chain.run(SYNC_S)
    north.online = south.online = False
    assert south.genuine() == undecided("office_unreachable")
    assert north.genuine() == MISMATCH


def test_a_confirmed_signature_reaches_the_other_tills(chain, shops):
    north, south = shops
    answer = south.ask("confirm", target=south.answers[-1]["request_id"])
    assert (ending(answer), answer["references"]) == (DONE, 6)
    assert north.genuine() == ACCEPTED
    assert north.events("decision")[-1]["template_version"] == chain.master().version == 2


def test_a_change_survives_a_restart_and_meanwhile_nobody_uses_the_old(chain, shops):
    north, south = shops
    chain.passes = but(Change)
    assert north.enrolment("replace", writer=stranger) == DONE
    north.start()
    chain.run(2 * LEASE_S)
    chain.settle()
    assert south.genuine() == undecided("changing")
    assert north.genuine() == MISMATCH
    assert ("change_overdue", "shop/north") in chain.findings()
    chain.passes = but()
    chain.settle()
    assert south.genuine() == MISMATCH


def test_a_till_that_dies_with_a_go_ahead_blocks_nobody_for_long(chain):
    north, south = chain.till("north"), chain.till("south")
    chain.passes = but(Change)
    assert north.enrolment(writer=stranger) == DONE
    north.online, chain.passes = False, but()
    assert south.enrolment() == ("failed", "changing")
    chain.run(LEASE_S)
    assert south.enrolment() == DONE
    north.online = True
    chain.settle()
    assert ("set_aside", "shop/north") in chain.findings()
    assert north.genuine() == ACCEPTED


def test_a_go_ahead_that_never_arrived_is_given_up(chain, shops):
    north, south = shops
    chain.returns = lambda body: not (isinstance(body, Claim) and body.binding)
    assert north.enrolment("replace", writer=stranger) == ("failed", "office_unreachable")
    chain.run(SYNC_S)
    assert south.genuine() == ACCEPTED


def test_an_office_that_has_lost_a_customer_gets_them_back(chain, shops):
    north, south = shops
    chain.passes = but(Change)
    north.enrol("bob")
    with chain.database.changing() as connection:  # as in a backup from before both enrolments
        connection.execute(delete(tables.customers))
        connection.execute(delete(tables.claims))
    chain.passes = but()
    assert south.genuine() == ACCEPTED
    chain.settle()
    east = chain.till("east")
    assert (east.genuine(), east.genuine("bob")) == (ACCEPTED, ACCEPTED)


def test_a_lost_receipt_costs_only_a_repeat(chain):
    north = chain.till("north")
    chain.returns = but(Change)
    north.enrol()
    chain.returns = but()
    chain.settle()
    assert (chain.master().version, north.store.outbox.first(), chain.findings()) == (1, None, [])


def test_a_till_brings_its_customers_along_but_the_office_has_the_last_word(chain, shops):
    chain.order("erase", "carol")
    till = chain.lone_till("east")
    for name in ("alice", "bob", "carol"):
        till.enrolment(customer=name, writer=stranger if name == "alice" else genuine)
    till.config = replace(till.config, office=chain.settings(max_cached=1))
    till.start()
    assert till.genuine("bob") == ACCEPTED  # while it awaits approval
    chain.passes = but(Offer)
    chain.approve(till)
    assert till.holds("bob")
    chain.passes = but()
    chain.settle()
    assert ("set_aside", "shop/east") in chain.findings()
    assert (till.genuine(), shops[1].genuine("bob")) == (ACCEPTED, ACCEPTED)
    assert not till.holds("carol")


def test_the_cache_is_bounded_but_keeps_what_the_office_has_not_signed_for(chain):
    till, names = chain.till("north", max_cached=1), ["alice", "bob", "carol", "dave"]

    def held_after_a_while():
        with till.store.transaction():
            till.store.query("DELETE FROM signatures")  # as once they are measured and have expired
        chain.settle()
        return list(filter(till.holds, names))

    for name in names:
        chain.passes = but(Change) if name in names[2:] else but()
        till.enrol(name)
        chain.run(1)
    assert held_after_a_while() == ["carol", "dave"]
    chain.passes = but()
    assert held_after_a_while() == ["dave"]
    assert till.genuine() == ACCEPTED


def test_fetches_are_limited_for_each_device(chain):
    north, south = chain.till("north"), chain.till("south")
    for name in ("alice", "bob"):
        north.enrol(name)
    chain.clerk = MessageHandler(replace(chain.config, fetches_per_hour=1), chain.database)
    assert south.genuine() == ACCEPTED
    assert south.genuine("bob") == undecided("rate_limited")
    assert (south.genuine(), north.genuine("bob")) == (ACCEPTED, ACCEPTED)
    assert ("rate_limited", "shop/south") in chain.findings()
    chain.run(3600)
    assert south.genuine("bob") == ACCEPTED


def test_a_signature_accepted_at_one_till_is_a_replay_at_another(shops):
    north, south = shops
    assert ending(north.verify(genuine(30))) == ACCEPTED
    assert ending(south.verify(genuine(30))) == ("rejected", "replay")


def test_a_request_that_waits_for_the_office_can_be_repeated_and_cancelled(chain, shops):
    north, _ = shops
    request_id = north.send("verify", customer="alice", transaction="t")
    north.sign(genuine(20))
    north.send("verify", request_id=request_id, customer="alice", transaction="t")
    north.send("verify", customer="bob", transaction="t")
    assert north.answers[-1]["reason"] == "busy"
    north.send("cancel", target=request_id)
    assert ending(north.complete(request_id)) == undecided("cancelled")
