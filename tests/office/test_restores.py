"""A box, or the office, comes back from a backup."""

import json

import pytest
from msgspec.structs import replace

from paraph.daemon.maintenance.audit.auditor import Auditor
from paraph.daemon.maintenance.backup import back_up
from paraph.daemon.maintenance.public_keys import PinnedKey
from paraph.daemon.maintenance.restore import restore
from paraph.daemon.maintenance.rotate import rotate
from paraph.daemon.store.keys import DEVICE_KEY, read_keys
from paraph.daemon.wire.fleet import MAX_RETURNED, Change, Sync
from paraph.daemon.wire.keys import PrivateKey
from paraph.office.devices import Rights
from tests.daemon.box import ending, stranger
from tests.office.fleet import SYNC_S, but

RECOVERY = PrivateKey.generate()
ACCEPTED, DONE = ("accepted", None), ("done", None)
GONE, RESTORED = ("no_decision", "not_enrolled"), ("no_decision", "restored")


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "box.backup"


def restore_on_a_new_card(box, backup):
    box.store.close()
    box.config = replace(box.config, state_dir=backup.with_name("new-card"))
    with backup.open("rb") as file:
        restore(box.config, file, RECOVERY, None, over=False)


def start(box):
    box.keys = read_keys(box.config.state_dir)
    box.start()


def audit(fleet, keys):
    auditor = Auditor(map(PinnedKey, keys))
    for event in fleet.events():
        auditor.read("export", json.dumps(event).encode())
    return auditor.report(complete=True)


def test_a_restored_box_catches_up_and_both_its_epochs_pass_the_audit(fleet, shops, backup):
    north, south = shops
    for name in ("bob", "carol"):
        south.enrol(name)
    back_up(south.config, backup, RECOVERY.public, fleet.clock)
    assert ending(south.ask("erase", customer="alice")) == DONE
    assert north.enrolment("replace", "bob", stranger) == DONE
    fleet.order("lock", "carol")
    fleet.settle()
    restore_on_a_new_card(south, backup)
    start(south)
    assert south.genuine() == RESTORED
    fleet.settle()
    south.online = False
    assert not south.holds()
    assert [south.genuine(name)[1] for name in ("bob", "carol")] == ["office_unreachable", "locked"]
    south.online = True
    fleet.settle()
    assert (fleet.erasure().outstanding, fleet.findings()) == ([], [("replaced", "shop/north")])
    report = audit(fleet, [box.keys.device.public for box in shops])
    assert (len(report.chains), report.problems) == (3, [])


def test_a_stolen_box_is_revoked_restored_and_given_a_new_key(fleet, shops, backup):
    north, south = shops
    back_up(south.config, backup, RECOVERY.public, fleet.clock)
    stolen = south.keys.device.public
    fleet.revoke(south)
    restore_on_a_new_card(south, backup)
    rotate(south.config, DEVICE_KEY)
    start(south)
    fleet.approve(south)
    fleet.settle()
    assert (south.genuine(), fleet.findings()) == (ACCEPTED, [])
    assert audit(fleet, [north.keys.device.public, stolen]).problems == []


def test_a_backup_from_before_the_office_waits_for_an_admin(fleet, backup):
    box = fleet.lone_box("east")
    for name in ("alice", "bob"):
        box.enrol(name)
    back_up(box.config, backup, RECOVERY.public, fleet.clock)
    box.ask("erase", customer="alice")  # of which no office has an order
    box.config = replace(box.config, office=fleet.settings())
    box.start()
    fleet.approve(box)
    restore_on_a_new_card(box, backup)
    for _ in range(2):
        start(box)
        fleet.settle()
    assert (box.genuine(), fleet.master().version) == (RESTORED, 0)
    assert ending(box.ask("erase", customer="alice")) == ending(box.ask("resume")) == DONE
    fleet.settle()
    assert (box.genuine(), box.genuine("bob")) == (GONE, ACCEPTED)


def test_a_rotated_key_keeps_its_boxs_rights(fleet, shops):
    north, _ = shops
    north.store.close()
    rotate(north.config, DEVICE_KEY)
    start(north)
    fleet.approve(north, rights=None)
    assert ending(north.ask("erase", customer="alice")) == DONE


def test_a_restored_office_takes_every_kind_of_order_back(fleet, shops):
    north, south = shops
    stolen = fleet.box("stolen")
    for name in ("bob", "carol", "dave", "erin"):
        north.enrol(name)
    fleet.order("lock", "dave")
    fleet.settle()
    earlier = fleet.back_up()
    fleet.order("erase")
    fleet.revoke(stolen)
    assert north.enrolment("replace", "bob", stranger) == north.enrolment(customer="fay") == DONE
    assert ending(north.ask("lock", customer="carol")) == DONE
    assert ending(north.ask("unlock", customer="dave")) == DONE
    assert north.genuine("erin") == ACCEPTED
    assert ending(north.ask("confirm", target=north.answers[-1]["request_id"])) == DONE
    confirmed, stolen.online = fleet.master("erin").digest, False
    fleet.restore(earlier)
    fleet.settle()

    east = fleet.box("east")
    for box in (south, east):
        reasons = [box.genuine(name)[1] for name in ("alice", "bob", "carol", "dave", "fay")]
        assert reasons == ["not_enrolled", "mismatch", "locked", None, None]
    assert fleet.master("erin").digest == confirmed
    stolen.online = True
    assert stolen.genuine("erin") == ("no_decision", "revoked")
    assert [kind for kind, _ in fleet.findings()].count("restored") == 7


def test_a_box_does_not_trust_an_office_that_is_behind_it(fleet, shops):
    north, south = shops
    earlier = fleet.back_up()
    fleet.order("erase")
    fleet.settle()
    fleet.restore(earlier)
    north.online, fleet.passes = False, but(Sync)
    assert (south.genuine(), south.holds()) == (("no_decision", "office_unreachable"), False)
    fleet.passes = but()
    fleet.settle()
    assert (south.genuine(), fleet.erasure().outstanding) == (GONE, ["shop/north"])


def test_a_replaced_signer_stays_out_even_if_the_new_template_is_lost(fleet, shops):
    north, south = shops
    earlier = fleet.back_up()
    assert north.enrolment("replace", writer=stranger) == DONE
    fleet.settle()
    fleet.boxes.remove(north)
    fleet.restore(earlier)
    fleet.settle()
    assert south.genuine() == fleet.box("east").genuine() == GONE
    assert (south.enrolment("replace"), south.genuine()) == (DONE, ACCEPTED)


def test_a_returned_order_does_not_undo_what_was_taken_away_since(fleet, shops):
    north, south = shops
    fleet.order("lock")
    earlier, south.online = fleet.back_up(), False
    assert ending(north.ask("unlock", customer="alice")) == north.enrolment(customer="bob") == DONE
    fleet.restore(earlier)
    fleet.order("lock")
    fleet.order("erase", "bob")
    fleet.settle()
    assert (north.genuine()[1], north.genuine("bob"), north.holds("bob")) == ("locked", GONE, False)


def test_a_revoked_box_returns_its_own_revocation(fleet, shops):
    north, south = shops
    earlier, north.online = fleet.back_up(), False
    fleet.revoke(south)
    fleet.settle()
    fleet.restore(earlier)
    fleet.settle()
    assert south.genuine() == ("no_decision", "revoked")
    fleet.approve(south)
    fleet.settle()
    assert south.genuine() == ACCEPTED


def test_rejections_still_count_after_events_that_name_lost_orders(fleet, shops):
    north, south = shops
    earlier = fleet.back_up()
    for _ in range(3):
        north.forged()
        north.genuine()
    fleet.restore(earlier)
    fleet.carries = lambda payload: json.loads(payload).get("outcome") != "rejected"
    fleet.settle()
    fleet.carries = lambda payload: json.loads(payload)["device"] == "south"
    assert [south.forged()[1] for _ in range(6)] == ["mismatch"] * 5 + ["locked"]
    assert fleet.master().locked


@pytest.mark.parametrize("op", ["enrol", "unlock"])
def test_a_returned_order_lifts_no_lock_by_rejections_that_came_since(fleet, shops, op):
    north, south = shops
    name, earlier = "bob" if op == "enrol" else "alice", fleet.back_up()
    south.online = False
    assert (
        north.enrolment(op, name) if op == "enrol" else ending(north.ask(op, customer=name))
    ) == DONE
    north.online, south.online = False, True
    fleet.restore(earlier)
    if op == "enrol":
        south.enrol(name)
    for _ in range(5):
        south.forged(name)
    north.online = True
    fleet.settle()
    assert (north.genuine(name)[1], south.genuine(name)[1]) == ("locked", "locked")


def test_rejections_after_a_lost_unlock_still_count(fleet, shops):
    north, south = shops
    earlier = fleet.back_up()
    fleet.order("unlock")
    fleet.settle()
    south.online = False
    for _ in range(5):
        south.forged()
    fleet.restore(earlier)
    south.online = True
    fleet.settle()
    assert (north.genuine()[1], south.genuine()[1]) == ("locked", "locked")


def test_an_unlock_stays_when_the_events_that_locked_are_counted_again(fleet, shops):
    north, south = shops
    earlier = fleet.back_up()
    for _ in range(5):
        south.forged()
    sent = [json.dumps(event).encode() for event in south.events()]
    fleet.order("unlock")
    fleet.settle()
    fleet.restore(earlier)
    fleet.handler.store_events(sent)
    assert fleet.master().locked
    fleet.settle()
    assert (north.genuine(), fleet.orders().count("lock")) == (ACCEPTED, 1)


@pytest.mark.parametrize("trust", ["unapproved", "revoked"])
def test_a_refused_box_returns_every_page_once_after_each_restore(fleet, trust):
    earlier = fleet.back_up()
    box, lost = fleet.box("north"), 2 * MAX_RETURNED + 1
    earlier = fleet.back_up() if trust == "revoked" else earlier
    for number in range(lost):
        fleet.order("erase", f"customer-{number}")
    fleet.settle()
    for _ in range(2):
        fleet.restore(earlier)
        if trust == "revoked":
            fleet.revoke(box)
        fleet.settle()
        assert fleet.orders().count("erase") == lost
        assert fleet.handler.read(fleet.asked[-1]).question.body.returned == []


def test_a_revocation_holds_for_a_key_that_the_restored_office_never_heard_of(fleet, shops):
    earlier, stolen = fleet.back_up(), fleet.box("stolen")
    assert stolen.genuine() == ACCEPTED
    stolen.online = False
    fleet.revoke(stolen)
    fleet.settle()
    fleet.restore(earlier)
    fleet.settle()
    stolen.online = True
    fleet.settle()
    assert stolen.genuine() == ("no_decision", "revoked")


def test_a_customer_whose_template_is_lost_is_awaited_and_can_be_replaced_or_erased(fleet):
    north, east = fleet.box("north", max_cached=1), fleet.box("east", rights=Rights.ENROL)
    earlier = fleet.back_up()
    for name in ("alice", "bob", "carol"):
        north.enrol(name)
        fleet.run(1)
    with north.store.transaction():
        north.store.query("DELETE FROM signatures")
    fleet.settle()
    fleet.restore(earlier)
    fleet.settle()
    assert fleet.findings().count(("awaited", "shop/north")) == 2
    assert east.enrolment(writer=stranger) == ("failed", "already_enrolled")
    assert north.enrolment("replace") == ending(north.ask("erase", customer="bob")) == DONE
    assert "awaited" not in dict(fleet.findings())


def test_a_box_writes_no_second_event_for_an_order_that_comes_again(fleet, shops):
    north, _ = shops
    for op in ("lock", "unlock"):
        north.ask(op, customer="alice")
    earlier = fleet.back_up()
    north.ask("erase", customer="alice")
    fleet.settle()
    written = north.store.events.last_seq
    fleet.restore(earlier)
    with fleet.database.changing() as connection:  # The box must then go back to the start.
        connection.exec_driver_sql("UPDATE devices SET cursor = 0")
    fleet.settle()
    assert north.store.events.last_seq == written


def test_a_change_that_had_lapsed_cannot_be_played_to_a_restored_office(fleet, shops):
    fleet.order("lock")
    fleet.run(SYNC_S)
    earlier, fleet.passes = fleet.back_up(), but(Change)
    assert ending(shops[0].ask("unlock", customer="alice")) == ("failed", "unconfirmed")
    recorded = fleet.asked[-1]
    fleet.run(SYNC_S)
    fleet.restore(earlier)
    fleet.answer(recorded)
    assert fleet.master().locked
