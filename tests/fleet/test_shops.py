"""Three daemons behind two shop brokers, bridged to a central one, and an office on PostgreSQL.

Every broker is mosquitto with the shipped configuration: TLS, passwords, the ACL and the bridge.
"""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from itertools import count

import pytest

from deploy.paraph_setup import logins
from tests.daemon.box import ending, genuine, stranger
from tests.fleet.shops import Shop, fingerprint, installed, login
from tests.rig import wait_for
from tests.rig.office import Office

ACCEPTED = ("accepted", None)


@pytest.fixture
def fleet(tmp_path, postgres_url):
    centre = installed(tmp_path / "centre")
    logins.grant(centre.folder, "office", "office")
    harbour, station = (Shop(tmp_path, site, centre) for site in ("harbour", "station"))
    office = Office(tmp_path / "office", {"database": postgres_url, **login(centre, "office")})
    key = office.command("key").strip()
    tills = [
        harbour.till("till-1", "wacom-v", key),
        station.till("till-1", "wacom-stu", key),
        station.till("till-2", "wacom-v", key),
    ]
    with ExitStack() as stack:
        brokers = (centre.broker, harbour.broker, station.broker, harbour.bridge, station.bridge)
        for part in (*brokers, office, *tills):
            stack.enter_context(part)
        yield office, station.bridge, tills


def approve(office, till, *options):
    wait_for(lambda: fingerprint(till) in office.get("tills"), "a till's announcement")
    [device] = office.objects("approve", fingerprint(till), *options)
    in_touch = (
        f'paraph_office_till_available{{device="{device["device"]}",site="{device["site"]}"}} 1'
    )
    wait_for(lambda: in_touch in office.get("metrics"), "a till's first heartbeat")


def identity(event):
    return event["site"], event["device"], event["epoch"], event["seq"], event["digest"]


def await_every_event_once(office, tills):
    """The tills' own clients have heard them all, as those are on the shops' side of the bridge."""

    def published():
        heard = [event for till in tills for event in till.client.bodies("event/")]
        return sorted(set(map(identity, heard)))

    wait_for(lambda: sorted(map(identity, office.events())) == published(), "every event, once")


def unsigned(till, customer):
    """A verification that is expected to end without anyone signing."""
    return ending(till.client.ask("verify", customer=customer, transaction="t", timeout_s=30))


@pytest.mark.timeout(900)
def test_a_chain_of_shops(fleet):
    office, bridge, (harbour, station, spare) = fleet
    tills, fresh = (harbour, station, spare), map(genuine, count(10))
    approve(office, harbour, "--may-change")
    approve(office, station)
    approve(office, spare)

    # Enrol at one till, and verify in the other shop on another pad model.
    for name, references in (("alice", map(genuine, range(9))), ("bob", map(stranger, range(9)))):
        size = 5 if name == "alice" else 3
        assert (
            harbour.sign("enrol", references, customer=name, references=size)["outcome"] == "done"
        )
    assert ending(station.verify("alice", next(fresh))) == ACCEPTED
    assert ending(station.verify("bob", next(fresh))) == ("rejected", "mismatch")
    assert unsigned(station, "nobody") == ("no_decision", "not_enrolled")

    # Cut the bridge and go on deciding. Meanwhile the office erases a customer.
    bridge.kill()
    stored = len([event for event in office.events() if event["site"] == "station"])
    answer = station.verify("alice", next(fresh))
    assert ending(answer) == ACCEPTED
    assert station.client.wait("event/decision", request_id=answer["request_id"])["from_cache"]
    assert unsigned(spare, "alice") == ("no_decision", "office_unreachable")
    assert answer["request_id"] not in office.get("events.jsonl")
    office.command("erase", "bob")
    harbour.client.wait("event/admin", action="erase", customer="bob")
    wait_for(lambda: "Receipts: 1." in office.get("customer?id=bob"), "one shop's receipt")
    [erasure] = office.objects("erasures")
    assert erasure["outstanding"] == ["station/till-1", "station/till-2"]

    # Restore it, with an office that was killed meanwhile: every event arrives, exactly once.
    office.kill()
    bridge.start()
    office.start()
    station.client.wait("event/admin", action="erase", customer="bob")
    wait_for(lambda: "Outstanding: none" in office.get("customer?id=bob"), "every receipt")
    await_every_event_once(office, tills)
    assert len([event for event in office.events() if event["site"] == "station"]) > stored
    assert {e["action"] for e in office.events() if e.get("customer") == "bob"} == {"erase"}
    assert unsigned(station, "bob") == ("no_decision", "not_enrolled")

    # Wipe the till that enrolled her, and verify there again.
    harbour.daemon.stop()
    harbour.client.wait_status("offline")
    await_every_event_once(office, tills)
    shutil.rmtree(harbour.daemon.state_dir)
    harbour.daemon.start()
    harbour.client.wait_status("ready")
    approve(office, harbour)
    assert ending(harbour.verify("alice", next(fresh))) == ACCEPTED
    await_every_event_once(office, tills)

    # Revoke a device, which then gets no template.
    office.command("revoke", fingerprint(spare))
    assert unsigned(spare, "alice") == ("no_decision", "revoked")
    assert ending(spare.client.ask("erase", customer="alice")) == ("failed", "revoked")
    spare.client.wait_status("unavailable", reason="revoked")
    spare.daemon.stop()
    with closing(sqlite3.connect(spare.daemon.state_dir / "paraph.db")) as store:
        assert store.execute("SELECT count(*) FROM templates").fetchone() == (0,)
