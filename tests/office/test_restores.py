"""A till, or the office, comes back from a backup."""

import json

import pytest
from msgspec.structs import replace
from sqlalchemy import delete, insert, select

from paraph.daemon.maintenance.audit.auditor import Auditor
from paraph.daemon.maintenance.backup import back_up
from paraph.daemon.maintenance.public_keys import Pin
from paraph.daemon.maintenance.restore import restore
from paraph.daemon.maintenance.rotate import rotate
from paraph.daemon.store.keys import DEVICE_KEY, read_keys
from paraph.daemon.wire.keys import PrivateKey
from paraph.office import tables
from tests.daemon.counter import ending, stranger

RECOVERY = PrivateKey.generate()
ACCEPTED, DONE = ("accepted", None), ("done", None)
GONE, RESTORED = ("no_decision", "not_enrolled"), ("no_decision", "restored")


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "till.backup"


def restore_on_a_new_card(till, backup):
    till.store.close()
    till.config = replace(till.config, state_dir=backup.with_name("new-card"))
    with backup.open("rb") as file:
        restore(till.config, file, RECOVERY, None, over=False)


def start(till):
    till.keys = read_keys(till.config.state_dir)
    till.start()


def audit(chain, keys):
    auditor = Auditor(map(Pin, keys))
    for event in chain.events():
        auditor.read("export", json.dumps(event).encode())
    return auditor.report(complete=True)


def test_a_restored_till_catches_up_and_both_its_epochs_pass_the_audit(chain, shops, backup):
    north, south = shops
    for name in ("bob", "carol"):
        south.enrol(name)
    back_up(south.config, backup, RECOVERY.public, chain.clock)
    assert ending(south.ask("erase", customer="alice")) == DONE
    assert north.enrolment("replace", "bob", stranger) == DONE
    chain.order("lock", "carol")
    chain.settle()
    restore_on_a_new_card(south, backup)
    start(south)
    assert south.genuine() == RESTORED
    chain.settle()
    south.online = False
    assert not south.holds()
    assert [south.genuine(name)[1] for name in ("bob", "carol")] == ["office_unreachable", "locked"]
    south.online = True
    chain.settle()
    assert (chain.erasure().outstanding, chain.findings()) == ([], [("replaced", "shop/north")])
    report = audit(chain, [till.keys.device.public for till in shops])
    assert (len(report.chains), report.problems) == (3, [])


def test_a_stolen_till_is_revoked_restored_and_given_a_new_key(chain, shops, backup):
    north, south = shops
    back_up(south.config, backup, RECOVERY.public, chain.clock)
    stolen = south.keys.device.public
    chain.revoke(south)
    restore_on_a_new_card(south, backup)
    rotate(south.config, DEVICE_KEY)
    start(south)
    chain.approve(south)
    chain.settle()
    assert (south.genuine(), chain.findings()) == (ACCEPTED, [])
    assert audit(chain, [north.keys.device.public, stolen]).problems == []


def test_a_backup_from_before_the_office_waits_for_an_admin(chain, backup):
    till = chain.lone_till("east")
    for name in ("alice", "bob"):
        till.enrol(name)
    back_up(till.config, backup, RECOVERY.public, chain.clock)
    till.ask("erase", customer="alice")  # of which no office has an order
    till.config = replace(till.config, office=chain.settings())
    till.start()
    chain.approve(till)
    restore_on_a_new_card(till, backup)
    for _ in range(2):
        start(till)
        chain.settle()
    assert (till.genuine(), chain.master().version) == (RESTORED, 0)
    assert ending(till.ask("erase", customer="alice")) == ending(till.ask("resume")) == DONE
    chain.settle()
    assert (till.genuine(), till.genuine("bob")) == (GONE, ACCEPTED)


def test_a_version_that_a_restored_office_gives_out_again_is_fetched_anew(chain, shops):
    north, south = shops
    with chain.database.reading() as connection:
        saved = connection.execute(select(tables.customers)).mappings().all()
    assert ending(south.ask("confirm", target=south.answers[-1]["request_id"])) == DONE
    with chain.database.changing() as connection:
        connection.execute(delete(tables.customers))
        connection.execute(insert(tables.customers), [dict(row) for row in saved])
    assert north.enrolment("replace", writer=stranger) == DONE
    chain.settle()
    assert south.genuine() == ("rejected", "mismatch")
