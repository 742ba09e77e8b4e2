"""A box, or the office, comes back from a backup."""

import json

import pytest
from msgspec.structs import replace
from sqlalchemy import delete, insert, select

from paraph.daemon.maintenance.audit.auditor import Auditor
from paraph.daemon.maintenance.backup import back_up
from paraph.daemon.maintenance.public_keys import PinnedKey
from paraph.daemon.maintenance.restore import restore
from paraph.daemon.maintenance.rotate import rotate
from paraph.daemon.store.keys import DEVICE_KEY, read_keys
from paraph.daemon.wire.keys import PrivateKey
from paraph.office import tables
from tests.daemon.box import ending, stranger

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


def test_a_version_that_a_restored_office_gives_out_again_is_fetched_anew(fleet, shops):
    north, south = shops
    with fleet.database.reading() as connection:
        saved = connection.execute(select(tables.customers)).mappings().all()
    assert ending(south.ask("confirm", target=south.answers[-1]["request_id"])) == DONE
    with fleet.database.changing() as connection:
        connection.execute(delete(tables.customers))
        connection.execute(insert(tables.customers), [dict(row) for row in saved])
    assert north.enrolment("replace", writer=stranger) == DONE
    fleet.settle()
    assert south.genuine() == ("rejected", "mismatch")
