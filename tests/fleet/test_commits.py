"""What the office has said `done` to stays done. All parts are real processes."""

import sqlite3
from contextlib import ExitStack, closing
from itertools import count
from types import SimpleNamespace

import pytest

from tests.daemon.box import Box, ending, genuine, stranger
from tests.fleet.shops import fingerprint
from tests.rig import Mosquitto, Rig, wait_for
from tests.rig.office import Office

DONE, ATTEMPTS = ("done", None), count(10)
TAKEN_AWAY = {"erased": "not_enrolled", "replaced": "mismatch", "locked": "locked"}


def start_box(stack, folder, broker, office, site, device):
    settings = {"office.public_key": office.command("key").strip(), "office.timeout_s": 8}
    settings |= {"office.sync_interval_s": 0.3}
    box = Rig(folder / device, broker=broker, site=site, device=device, settings=settings)
    approve(office, stack.enter_context(box))
    return box


def approve(office, box):
    box.client.wait_status("unavailable" if box.client.status["office"] == "revoked" else "ready")
    wait_for(lambda: box.client.status["office"] != "office_unreachable", "the announcement")
    office.command("approve", fingerprint(box), "--may-change")
    box.client.wait_status("ready", office="connected")


def enrol(box, op, name, writer):
    return ending(box.sign(op, map(writer, count()), customer=name, references=3))


def take_away(box):
    assert enrol(box, "replace", "replaced", stranger) == DONE
    assert ending(box.client.ask("erase", customer="erased")) == DONE
    assert ending(box.client.ask("lock", customer="locked")) == DONE


def reasons(box):
    return {name: box.verify(name, genuine(next(ATTEMPTS)))["reason"] for name in TAKEN_AWAY}


@pytest.fixture(params=["sqlite", "postgresql"])
def fleet(request, tmp_path):
    """Two boxes, which both have every customer in their caches."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path))
        office = Office(tmp_path / "office", {"mqtt.port": broker.port, "database": url})
        stack.enter_context(office)
        (tmp_path / "north").mkdir()
        earlier = Box(tmp_path / "north/state", name="north")
        for name in TAKEN_AWAY:
            earlier.enrol(name)
        earlier.store.close()
        north, south = (
            start_box(stack, tmp_path, broker, office, "shop", name) for name in ("north", "south")
        )
        wait_for(lambda: "paraph_office_customers 3" in office.get("metrics"), "the upload")
        for name in TAKEN_AWAY:
            south.client.ask("verify", customer=name, transaction="t", timeout_s=0.5)
        with closing(sqlite3.connect(south.daemon.state_dir / "paraph.db")) as store:
            assert store.execute("SELECT count(*) FROM templates").fetchone() == (3,)
        yield SimpleNamespace(office=office, north=north, south=south)


def test_a_change_outlives_its_box_and_a_restore_of_the_office(fleet, tmp_path):
    office, north, south = fleet.office, fleet.north, fleet.south
    office.command("backup", tmp_path / "office.backup")

    # The box dies as soon as it has answered, and is revoked.
    take_away(north)
    north.daemon.kill()
    office.command("revoke", fingerprint(north))
    assert reasons(south) == TAKEN_AWAY

    # It comes back once without its office, and is then approved again.
    settings = north.daemon.settings
    north.daemon.settings = {key: settings[key] for key in settings if "office." not in key}
    north.daemon.start()
    north.client.wait_status("ready", office=None)
    north.daemon.stop()
    north.daemon.settings = settings
    north.daemon.start()
    north.client.wait_status("unavailable", reason="revoked")
    approve(office, north)
    assert reasons(north) == reasons(south) == TAKEN_AWAY

    # The office goes back to before all of that. Only the box that made no change is left.
    north.daemon.kill()
    office.stop()
    office.command("restore", tmp_path / "office.backup")
    office.start()
    returned = 'paraph_office_exceptions{kind="restored"} 4'
    wait_for(lambda: returned in office.get("metrics"), "the returned orders")
    assert reasons(south) == TAKEN_AWAY
    trust = {device["device"]: device["trust"] for device in office.objects("devices")}
    assert trust == {"north": "revoked", "south": "approved"}
    assert south.verify("replaced", stranger(next(ATTEMPTS)))["outcome"] == "accepted"


def test_two_office_processes_share_one_database(tmp_path, postgres_url):
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path))
        shared = {"mqtt.port": broker.port, "database": postgres_url}
        shared |= {"state_dir": str(tmp_path / "state")}
        offices = [Office(tmp_path / site, shared | {"sites": [site]}) for site in ("east", "west")]
        east, west = (
            start_box(stack, tmp_path, broker, stack.enter_context(office), site, f"box-{site}")
            for office, site in zip(offices, ("east", "west"), strict=True)
        )
        assert enrol(east, "enrol", "alice", genuine) == DONE
        assert west.verify("alice", stranger(9))["reason"] == "mismatch"
        assert ending(west.client.ask("erase", customer="alice")) == DONE
        east.client.wait("event/admin", action="erase", customer="alice")
        wait_for(lambda: not offices[0].objects("erasures"), "both receipts")

        offices[0].stop()
        east.client.wait_status("ready", office="office_unreachable")
        assert enrol(west, "enrol", "bob", genuine) == DONE
        offices[0].start()
