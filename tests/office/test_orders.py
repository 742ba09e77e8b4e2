"""Erasures and locks, at every till."""

import shutil

from paraph.daemon.wire.fleet import Change, Sync
from paraph.office import orders
from tests.daemon.counter import ending, stranger
from tests.office.chain import SYNC_S, but

GONE, LOCKED = ("no_decision", "not_enrolled"), ("no_decision", "locked")


def named(events):
    return [event.get("action") for event in events if event.get("customer") == "alice"]


def test_an_erasure_waits_for_a_till_that_is_away_for_a_week(chain, shops):
    north, south = shops
    south.online = False
    south.genuine()
    chain.order("erase")
    chain.run(7 * 86_400)
    erasure = chain.erasure()
    assert (list(erasure.receipts), erasure.outstanding) == (["shop/north"], ["shop/south"])
    assert ("erasure_outstanding", "shop/south") in chain.findings()
    south.online = True
    chain.settle()
    assert (chain.erasure().outstanding, chain.findings()) == ([], [])
    assert (north.holds(), south.holds(), chain.master().version) == (False, False, 0)
    assert named(chain.events()) == ["erase", "erase"]
    assert chain.events(south) == south.events()


def test_erasure_leaves_the_customers_events_in_no_file_of_the_office(chain, shops):
    shops[0].verify(stranger(9), transaction="receipt-4711")
    chain.order("erase")
    assert all(
        b"receipt-4711" not in path.read_bytes() for path in chain.config.state_dir.iterdir()
    )
    assert named(chain.events()) == []


def test_events_that_arrive_after_the_erasure_are_blanked(chain, shops):
    _, south = shops
    chain.order("erase")
    assert south.genuine() == GONE
    assert named(chain.events()) == ["erase"]


def test_an_erasure_at_one_till_holds_for_all(chain, shops):
    north, south = shops
    chain.passes = but(Change)
    assert ending(north.ask("erase", customer="alice")) == ("done", None)
    assert south.genuine() == ("no_decision", "changing")
    chain.passes = but()
    chain.settle()
    assert (south.holds(), chain.erasure().origin) == (False, "shop/north")
    assert ending(north.ask("erase", customer="bob")) == ("failed", "not_enrolled")


def test_a_restored_till_is_back_in_service_only_without_the_erased(chain, shops, tmp_path):
    _, south = shops
    south.store.close()
    backup = shutil.copytree(south.config.state_dir, tmp_path / "backup")
    south.start()
    chain.order("erase")
    chain.settle()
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
    chain.settle()
    assert (south.holds(), south.genuine()) == (False, GONE)
    assert chain.erasure().outstanding == []


def test_an_old_order_spares_a_customer_who_has_enrolled_anew(chain, shops):
    north, south = shops
    chain.passes = but(Sync)
    chain.order("erase")
    assert north.enrolment(writer=stranger) == ("done", None)
    assert south.genuine() == ("rejected", "mismatch")
    chain.passes = but()
    chain.settle()
    assert (north.holds(), south.holds(), chain.master().version) == (True, True, 2)
    assert named(south.events()) == ["erase", None]


def test_orders_come_in_pages(chain, shops, monkeypatch):
    monkeypatch.setattr(orders, "PAGE", 2)
    for name in ("a", "b", "c", "alice"):
        chain.order("erase", name)
    chain.run(SYNC_S)
    assert (shops[1].holds(), chain.erasure().outstanding) == (False, [])


def test_rejections_across_tills_lock_everywhere_until_unlocked(chain, shops):
    north, south = shops
    for till in (north, south, north, south):
        till.forged()
    assert north.genuine() == ("accepted", None)
    for till in (south, north, south, north):
        till.forged()
    assert chain.findings().count(("locked", "shop/north")) == 0
    assert north.verify(stranger(9))["next"] == "refer"
    assert ("locked", "shop/north") in chain.findings()
    chain.run(SYNC_S)
    south.online = False
    assert (north.genuine(), south.genuine()) == (LOCKED, LOCKED)
    south.online = True
    chain.order("unlock")
    assert (north.genuine(), south.genuine()) == (("accepted", None), ("accepted", None))


def test_a_till_can_lock_and_unlock_for_all(shops):
    north, south = shops
    assert ending(north.ask("lock", customer="alice")) == ("done", None)
    assert south.genuine() == LOCKED
    assert ending(south.ask("unlock", customer="alice")) == ("done", None)
    assert north.genuine() == ("accepted", None)


def test_rejections_that_overtake_an_enrolment_still_lock(chain):
    north = chain.till("north")
    chain.passes = but(Change)
    north.enrol()
    assert [north.forged()[1] for _ in range(6)] == ["mismatch"] * 5 + ["locked"]
    chain.passes = but()
    chain.settle()
    assert north.genuine() == LOCKED
