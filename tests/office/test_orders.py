"""Erasures and locks, at every box."""

import json
import shutil

import pytest
from msgspec.structs import replace

from paraph.daemon.office_client.cache import apply_order
from paraph.daemon.wire.events import StabilityEvent
from paraph.daemon.wire.fleet import Order, Position, SignedOrder, Sync
from paraph.office import orders
from paraph.office.devices import Rights
from tests.daemon.box import ending, genuine, stranger
from tests.office.fleet import SYNC_S, but
from tests.rig import new_id

ACCEPTED = ("accepted", None)
GONE, LOCKED = ("no_decision", "not_enrolled"), ("no_decision", "locked")


def named(events):
    return [event.get("action") for event in events if event.get("customer") == "alice"]


def test_an_erasure_waits_for_a_box_that_is_away_for_a_week(fleet, shops):
    north, south = shops
    south.online = False
    south.genuine()
    fleet.order("erase")
    fleet.run(7 * 86_400)
    erasure = fleet.erasure()
    assert (list(erasure.receipts), erasure.outstanding) == (["shop/north"], ["shop/south"])
    assert ("erasure_outstanding", "shop/south") in fleet.findings()
    south.online = True
    fleet.settle()
    assert (fleet.erasure().outstanding, fleet.findings()) == ([], [])
    assert (north.holds(), south.holds(), fleet.master().version) == (False, False, 0)
    assert named(fleet.events()) == ["erase", "erase"]
    assert fleet.events(south) == south.events()


def test_erasure_leaves_the_customers_events_in_no_file_of_the_office(fleet, shops):
    shops[0].verify(stranger(9), transaction="receipt-4711")
    fleet.order("erase")
    assert all(
        b"receipt-4711" not in path.read_bytes() for path in fleet.config.state_dir.iterdir()
    )
    assert named(fleet.events()) == []


def test_events_that_arrive_after_the_erasure_are_blanked(fleet, shops):
    _, south = shops
    fleet.order("erase")
    assert south.genuine() == GONE
    assert named(fleet.events()) == ["erase"]


def test_an_erasure_at_one_box_holds_for_all(fleet, shops):
    north, south = shops
    assert ending(north.ask("erase", customer="alice")) == ("done", None)
    assert south.genuine() == GONE
    fleet.settle()
    assert (south.holds(), fleet.erasure().origin) == (False, "shop/north")
    assert ending(north.ask("erase", customer="bob")) == ("failed", "not_enrolled")


def test_a_restored_box_is_back_in_service_only_without_the_erased(fleet, shops, tmp_path):
    _, south = shops
    south.store.close()
    backup = shutil.copytree(south.config.state_dir, tmp_path / "backup")
    south.start()
    fleet.order("erase")
    fleet.settle()
    south.store.close()
    shutil.copytree(backup, south.config.state_dir, dirs_exist_ok=True)
    south.start()
    with south.store.transaction():
        south.store.events.begin_epoch()
        south.store.set_restored(True)
    south.online = False
    south.start()
    assert (south.holds(), south.genuine()) == (True, ("no_decision", "restored"))
    south.online = True
    fleet.settle()
    assert (south.holds(), south.genuine()) == (False, GONE)
    assert fleet.erasure().outstanding == []


def test_an_old_order_spares_a_customer_who_has_enrolled_anew(fleet, shops):
    north, south = shops
    fleet.passes = but(Sync)
    fleet.order("erase")
    assert north.enrolment(writer=stranger) == ("done", None)
    assert south.genuine() == ("rejected", "mismatch")
    fleet.passes = but()
    fleet.settle()
    assert (north.holds(), south.holds(), fleet.master().version) == (True, True, 2)
    assert named(south.events()) == ["erase", None]


def test_orders_come_in_pages(fleet, shops, monkeypatch):
    monkeypatch.setattr(orders, "PAGE", 2)
    for name in ("a", "b", "c", "alice"):
        fleet.order("erase", name)
    fleet.run(SYNC_S)
    assert (shops[1].holds(), fleet.erasure().outstanding) == (False, [])


def test_rejections_across_boxes_lock_everywhere_until_unlocked(fleet, shops):
    north, south = shops
    for box in (north, south, north, south):
        box.forged()
    assert north.genuine() == ("accepted", None)
    for box in (south, north, south, north):
        box.forged()
    assert fleet.findings().count(("locked", "shop/north")) == 0
    assert north.verify(stranger(9))["next"] == "refer"
    assert ("locked", "shop/north") in fleet.findings()
    fleet.run(SYNC_S)
    south.online = False
    assert (north.genuine(), south.genuine()) == (LOCKED, LOCKED)
    south.online = True
    fleet.order("unlock")
    assert (north.genuine(), south.genuine()) == (("accepted", None), ("accepted", None))


def test_a_box_can_lock_and_unlock_for_all(shops):
    north, south = shops
    assert ending(north.ask("lock", customer="alice")) == ("done", None)
    assert south.genuine() == LOCKED
    assert ending(south.ask("unlock", customer="alice")) == ("done", None)
    assert north.genuine() == ("accepted", None)


def test_an_offline_boxs_old_rejections_do_not_undo_an_unlock(fleet, shops):
    north, south = shops
    south.online = False
    assert [south.forged()[1] for _ in range(6)] == ["mismatch"] * 5 + ["locked"]
    assert ending(north.ask("unlock", customer="alice")) == ("done", None)
    south.online = True
    fleet.settle()
    assert len(fleet.events(south)) == len(south.events())
    assert (fleet.master().rejections, north.genuine(), south.genuine()) == (0, ACCEPTED, ACCEPTED)


def test_an_offline_boxs_old_acceptance_clears_no_newer_rejection(fleet, shops):
    north, south = shops
    south.online = False
    south.forged()
    assert south.genuine() == ACCEPTED
    for _ in range(3):
        north.forged()
    south.online = True
    fleet.settle()
    assert fleet.master().rejections == 3
    assert (south.genuine(), fleet.master().rejections) == (ACCEPTED, 0)


def test_a_box_that_starts_once_without_its_office_misses_no_order(fleet, shops):
    north, south = shops
    assert ending(north.ask("erase", customer="alice")) == ("done", None)
    for box in shops:
        box.config, with_office = replace(box.config, office=None), box.config
        box.start()
        box.config = with_office
        box.start()
    fleet.settle()
    assert (north.genuine(), south.genuine(), fleet.master().version) == (GONE, GONE, 0)


def test_a_box_that_has_missed_pruned_orders_gives_up_its_cache(fleet, shops):
    north, south = shops
    fleet.revoke(south)
    south.online = False
    for name in ("alice", "bob"):
        fleet.order("erase", name)
    fleet.settle()
    fleet.prune(elapsed_s=1e8, now_unix=fleet.clock.unix() + 1e8)
    assert (fleet.orders(), south.holds()) == (["erase"], True)
    fleet.approve(south)
    south.online = True
    fleet.settle()
    assert (south.holds(), north.store.query("SELECT count(*) FROM orders")) == (False, [(1,)])


def test_an_order_stays_until_every_box_in_service_has_passed_it(fleet, shops):
    shops[1].online = False
    for kind in ("erase", "lock"):
        fleet.order(kind)
    fleet.settle()
    fleet.prune(elapsed_s=1e8, now_unix=fleet.clock.unix() + 1e8)
    assert fleet.orders()[-2:] == ["erase", "lock"]


def test_a_box_keeps_an_erasure_without_the_customers_id(fleet, shops):
    fleet.order("erase")
    fleet.settle()
    kept = shops[1].store.query("SELECT token FROM orders")
    assert len(kept) == 2
    assert not any(b"alice" in token for (token,) in kept)


def test_only_an_erasure_that_is_carried_out_ends_the_customers_verification(fleet, shops):
    east = fleet.box("east", rights=Rights.VERIFY)
    for box, erasure, verification in (
        (east, ("failed", "not_permitted"), ("accepted", None)),
        (shops[0], ("done", None), GONE),
    ):
        request_id = box.send("verify", customer="alice", transaction="t")
        assert ending(box.ask("erase", customer="alice")) == erasure
        assert ending(box.complete(request_id, genuine(20))) == verification
    assert named(shops[0].events()) == ["erase"]


def test_an_order_of_an_unknown_kind_unlocks_nobody(fleet, shops):
    north, _ = shops
    north.ask("lock", customer="alice")
    unlock = Order(
        SignedOrder("", Position(99, b"hash"), b""),
        "unlock",
        "alice",
        b"",
        False,
        False,
        False,
        None,
    )
    with pytest.raises(AssertionError), north.store.transaction():
        apply_order(north.store, replace(unlock, kind="suspend"))
    assert north.store.customers.find("alice").locked


def test_an_operators_lock_counts_no_rejections(fleet, shops):
    fleet.order("lock")
    assert shops[1].genuine() == LOCKED
    assert (fleet.master().rejections, shops[1].store.customers.find("alice").rejections) == (0, 0)


def test_without_its_office_a_box_changes_no_copy_until_it_has_left_for_good(fleet, shops):
    _, south = shops
    verified, refused = south.answers[-1]["request_id"], ("failed", "not_permitted")
    south.config = replace(south.config, office=None)
    south.start()
    for op in ("erase", "lock", "unlock", "replace"):
        assert ending(south.ask(op, customer="alice")) == refused
    assert ending(south.ask("confirm", target=verified)) == refused
    assert (south.genuine(), south.enrolment(customer="bob")) == (ACCEPTED, ("done", None))
    assert ending(south.ask("lock", customer="bob")) == ("done", None)
    south.ask("resume")
    assert ending(south.ask("erase", customer="alice")) == ("done", None)


def test_a_request_id_that_the_box_has_forgotten_makes_a_new_change(fleet, shops):
    north, _ = shops
    request_id = north.ask("lock", customer="alice")["request_id"]
    fleet.order("unlock")
    fleet.run(25 * 3600)
    north.answers.clear()
    assert ending(north.ask("lock", request_id=request_id, customer="alice")) == ("done", None)
    assert fleet.master().locked


def test_no_late_event_names_a_customer_who_was_erased_and_enrolled_anew(fleet, shops):
    north, south = shops
    south.online = False
    south.genuine()
    south.ask("cancel", target=south.send("verify", customer="alice", transaction="t"))
    with south.store.transaction():
        south.store.events.append(StabilityEvent(new_id(), "alice", "verify", 0.8))
    late = [json.dumps(event).encode() for event in south.events()]
    fleet.order("erase")
    north.enrol()
    fleet.handler.store_events(late)
    assert len(fleet.events(south)) == len(late)
    assert named(fleet.events(south)) == []
