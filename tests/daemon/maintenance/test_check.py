"""Each point of `paraph check` can fail, and names its remedy."""

import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from paraph.daemon.config import OfficeSettings, VerifierSettings, load_config
from paraph.daemon.maintenance import check
from paraph.daemon.maintenance.check import check_box, check_broker
from paraph.daemon.store.state_dir import lock_state_dir
from paraph.daemon.wire.client import MqttSettings
from paraph.daemon.wire.health import DeviceState, PadState, Status
from paraph.drivers.settings import PadSettings
from paraph.simulator.virtual_pad import VirtualPad
from tests.daemon.box import FakeClock
from tests.deploy.installation import Installation
from tests.rig import Mosquitto, free_port


def finding(config, name, clock=None):
    found = next(each for each in check_box(config, clock or FakeClock()) if each.check == name)
    return f"{found.result}: {found.message}"


def run_sql(folder, sql):
    with closing(sqlite3.connect(folder / "paraph.db")) as connection:
        connection.executescript(sql)


EMPTY_AN_INDEX = """CREATE TABLE spare (x); CREATE INDEX empty ON spare (x);
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET tbl_name = 'customers', sql = 'CREATE INDEX empty ON customers (tag)'
WHERE name = 'empty'"""


@pytest.mark.parametrize(
    ("name", "spoil", "said"),
    [
        ("permissions", lambda folder: (folder / "keys/store.key").chmod(0o644), "chmod"),
        ("keys", lambda folder: (folder / "keys/device.pem").unlink(), "restore a backup"),
        ("keys", lambda folder: (folder / "keys/device.pem").write_text("x"), "Ed25519"),
        ("store", lambda folder: (folder / "keys/store.key").write_bytes(bytes(32)), "key back"),
        ("store", lambda folder: (folder / "paraph.db").unlink(), "restore it"),
        ("store", lambda folder: run_sql(folder, EMPTY_AN_INDEX), "index"),
        ("store", lambda folder: run_sql(folder, "UPDATE templates SET template = x'00'"), "decr"),
        ("store", lambda folder: run_sql(folder, "DELETE FROM events WHERE seq = 2"), "follow"),
        ("store", lambda folder: run_sql(folder, "UPDATE store SET restored = 1"), "resume"),
    ],
)
def test_a_fault_of_the_box_is_found(box, name, spoil, said):
    for _ in range(2):
        box.ask("unlock", customer="alice")
    box.store.close()
    assert finding(box.config, name).startswith("ok")
    spoil(box.config.state_dir)
    found = finding(box.config, name)
    assert found.startswith("failed")
    assert said in found


def test_a_clock_behind_the_latest_event_fails(box):
    box.clock.is_synced = True
    box.ask("unlock", customer="alice")
    assert finding(box.config, "clock", box.clock).startswith("ok")
    box.clock.is_synced = False
    assert finding(box.config, "clock", box.clock).startswith("warning")
    box.clock.unix_s -= 3600
    assert finding(box.config, "clock", box.clock).startswith("failed")


def test_a_missing_cohort_fails(box, tmp_path):
    config = replace(box.config, verifier=VerifierSettings(cohort=tmp_path / "gone"))
    assert finding(config, "verifier").startswith("failed")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("etc"))
    with installation.broker:
        yield load_config(installation.folder / "paraph.toml")


def test_a_new_installation_passes_and_is_left_new(installed, tmp_path):
    pad = PadSettings(model="wacom-v", path=str(tmp_path / "pad"))
    config = replace(installed, state_dir=tmp_path / "state", pad=pad)
    with VirtualPad("wacom-v", pad.path):
        results = {each.check: each.result for each in check_box(config, FakeClock())}
    assert {name for name, result in results.items() if result != "ok"} == {"clock"}
    assert "plug the pad in" in finding(config, "pad")
    assert list(tmp_path.iterdir()) == []


def test_a_fault_on_the_way_to_the_broker_is_named(installed):
    passwords = installed.mqtt.password_file.parent
    for change, said in [
        ({"port": free_port()}, "start the broker"),
        ({"password_file": passwords / "till"}, "check the login"),
        ({"ca_file": None, "tls": True}, "ca_file"),
        ({"username": "till", "password_file": passwords / "till"}, "roles.acl"),
    ]:
        (grade, message), _, _ = check_broker(
            replace(installed, mqtt=replace(installed.mqtt, **change))
        )
        assert grade == "failed"
        assert said in message


@pytest.mark.parametrize("version", ["5", "3.1.1"])
@pytest.mark.parametrize(
    ("op", "result"), [("x", "ok"), ("verify", "warning"), ("erase", "failed")]
)
def test_what_an_anonymous_client_may_ask(installed, tmp_path, version, op, result):
    acl = tmp_path / "acl"
    acl.write_text(f"topic write paraph/v1/+/+/request/{op}\nuser device\ntopic readwrite #\n")
    with Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {acl}") as broker:
        login = MqttSettings(port=broker.port, version=version, username="device")
        *findings, _ = check_broker(replace(installed, mqtt=login))
    assert [grade for grade, _ in findings] == ["ok", result]
    assert (f"ask for {op};" in findings[1][1]) == (result != "ok")


@pytest.mark.parametrize(
    ("office", "grade"),
    [("connected", "ok"), ("office_unreachable", "failed"), ("not_approved", "failed")],
)
def test_the_office_is_graded_by_the_daemons_status(box, monkeypatch, office, grade):
    status = Status(DeviceState.READY, None, None, None, {}, {}, None, office)
    monkeypatch.setattr(check, "check_broker", lambda _: (("ok", ""), ("ok", ""), status))
    config = replace(box.config, office=OfficeSettings(box.keys.device.public))
    with lock_state_dir(config.state_dir):
        assert {each.check: each.result for each in check_box(config, box.clock)}["office"] == grade


def test_a_faulty_pen_fails_the_pad(box, monkeypatch):
    pad = PadState(connected=True, model="wacom-v")
    status = Status(DeviceState.READY, "pen_faulty", "Replace the pen.", pad, {}, {}, None)
    monkeypatch.setattr(check, "check_broker", lambda _: (("ok", ""), ("ok", ""), status))
    with lock_state_dir(box.config.state_dir):
        assert finding(box.config, "pad", box.clock) == "failed: pen_faulty: Replace the pen."
