"""Privacy, pruning, and what a crash, a failing disk or damage does."""

import json
import os
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from paraph.daemon.config import Retention
from paraph.daemon.machine.events import Captured
from paraph.daemon.service import REOPEN_EVERY_S
from paraph.daemon.store.keys import load_keys
from paraph.daemon.store.state_dir import lock_state_dir
from paraph.daemon.wire.chain import check_event
from paraph.daemon.wire.client import Connected
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import ParaphError
from tests.daemon.box import Box, ending, genuine

ASK = {"customer": "alice", "transaction": "t"}


def assert_chain_holds(box):
    key, events = box.keys.device.public, box.store.events.read(1, 10**6)
    for event in events:
        check_event(event, {key.key_id: key})
    assert all(later.link.follows(earlier.link) for earlier, later in pairwise(events))


def test_the_files_are_private_and_show_no_id_or_pen_data(box):
    box.verify(genuine(5), transaction="sale-4711")
    template = box.store.customers.template(box.store.customers.find("alice"))
    for secret in (b"alice", b"sale-4711", b"hmm_raw", template[200:232]):
        assert secret not in box.files()
    assert all(path.stat().st_mode & 0o077 == 0 for path in box.config.state_dir.rglob("*"))


def test_erase_leaves_nothing_in_any_file(box):
    box.enrol("bob")
    box.config.peers["other"] = PrivateKey.generate().public
    exported = box.ask("export", customer="alice", peer="other")
    box.verify(genuine(5))
    stored = box.store.query(
        """SELECT key FROM customers WHERE id = 1
        UNION ALL SELECT template FROM templates WHERE customer = 1
        UNION ALL SELECT fingerprint FROM fingerprints
        UNION ALL SELECT signature FROM signatures WHERE signature NOT NULL
        UNION ALL SELECT content FROM answers WHERE op = 'export'
        UNION ALL SELECT body FROM events WHERE seq > 2"""
    )
    pieces = [blob[at : at + 16] for (blob,) in stored for at in range(0, len(blob) - 16, 500)]
    before = box.files()
    assert sum(piece in before for piece in pieces) > 0.9 * len(pieces)

    box.send("verify", **ASK)
    assert box.ask("erase", customer="alice")["outcome"] == "done"
    after = box.files()
    assert not any(piece in after for piece in pieces)
    assert ending(box.answers[-2]) == ("no_decision", "not_enrolled")
    named = [(each.get("action"), each["customer"]) for each in box.events() if "salt" in each]
    assert named == [("enrol", "bob"), ("erase", "alice")]
    again = box.ask("export", request_id=exported["request_id"], customer="alice", peer="other")
    assert "bundle" not in again
    assert_chain_holds(box)
    assert box.verify(genuine(5), "bob")["outcome"] == "accepted"


def test_a_request_cut_off_by_a_crash_ends_as_interrupted(box):
    request_id = box.send("verify", **ASK)
    box.start()
    announced = box.answers[-1]
    assert (announced["request_id"], announced["reason"]) == (request_id, "interrupted")
    assert box.verify(genuine(5), request_id=request_id) == announced
    assert list(map(ending, box.events("decision"))) == [("no_decision", "interrupted")]


@pytest.mark.parametrize("fault", ["query_only = ON", "max_page_count = 1"])
def test_a_failed_commit_is_no_decision_now_and_later(box, fault):
    request_id = box.send("verify", **ASK)
    box.store.query(f"PRAGMA {fault}")
    box.controller.handle_event(Captured(genuine(5)))  # The loop would reopen the store at once.
    told = box.answers[-1]
    assert ending(told) == ("no_decision", "interrupted")
    assert box.store.fault.reason == "store_unavailable"
    assert box.ask("verify", request_id=request_id, **ASK) == told

    box.clock.advance(REOPEN_EVERY_S)
    box.drain()
    assert box.ask("verify", request_id=request_id, **ASK) == told
    assert box.verify(genuine(5))["outcome"] == "accepted"
    assert_chain_holds(box)


def test_a_request_that_cannot_be_admitted_may_be_retried(box):
    box.store.query("PRAGMA query_only = ON")
    refused = box.verify(genuine(5))
    assert ending(refused) == ("no_decision", "store_unavailable")
    assert ending(box.ask("erase", customer="alice")) == ("failed", "store_unavailable")
    box.store.open()
    assert box.verify(genuine(5), request_id=refused["request_id"])["outcome"] == "accepted"


def test_a_wrong_statement_is_a_defect_and_not_damage(box, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(box.store.customers, "fingerprints", lambda _: box.store.query("SELEKT 1"))
        assert ending(box.verify(genuine(5))) == ("no_decision", "internal")
    assert box.store.fault is None
    assert box.verify(genuine(5))["outcome"] == "accepted"


def run_sql(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(sql)


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda path: overwrite(path, 0), "not a database"),
        (lambda path: overwrite(path, 3 * 4096), "restore it"),
        (lambda path: os.truncate(path, 20_000), "restore it"),
        (lambda path: os.truncate(path, 0), "missing or empty"),
        (lambda path: path.unlink(), "missing or empty"),
        (lambda path: run_sql(path, "DROP TABLE store"), "not a paraph store"),
        (lambda path: run_sql(path, "PRAGMA user_version = 99"), "format 99"),
        (lambda path: run_sql(path, "UPDATE store SET key_id = 'abc'"), "store key abc"),
    ],
)
def test_a_damaged_store_is_reported_and_left_as_it_is(box, damage, named):
    box.store.close()
    damage(box.store.path)
    before = box.files()
    box.start()
    assert named in box.store.fault.message
    assert ending(box.ask("enrol", customer="alice")) == ("failed", "store_damaged")
    assert box.files() == before


def test_a_template_moved_to_another_customer_does_not_decrypt(box):
    box.enrol("bob")
    sql = "UPDATE templates SET template = (SELECT template FROM templates WHERE customer = 1)"
    run_sql(box.store.path, sql)
    assert box.verify(genuine(5), "bob")["outcome"] == "no_decision"
    assert box.store.fault.reason == "store_damaged"


def test_a_lost_key_is_not_replaced(box):
    (box.config.state_dir / "keys/store.key").unlink()
    with pytest.raises(ParaphError, match=r"store\.key is missing"):
        load_keys(box.config.state_dir)


def test_keys_can_be_systemd_credentials(tmp_path, monkeypatch):
    key = PrivateKey.generate()
    (tmp_path / "device.pem").write_bytes(key.to_pem())
    (tmp_path / "store.key").write_bytes(os.urandom(32))
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert Box(tmp_path / "state").keys.device.public.key_id == key.public.key_id
    assert not (tmp_path / "state/keys").exists()


def test_two_daemons_cannot_share_a_store(tmp_path):
    with (
        lock_state_dir(tmp_path),
        pytest.raises(ParaphError, match="another paraph"),
        lock_state_dir(tmp_path),
    ):
        pass


def test_old_records_go_by_running_time_and_only_once_sent(box):
    answer = box.verify(genuine(5))
    box.clock.unix_s += 10**9
    box.clock.is_synced = True
    with box.store.transaction():
        box.store.events.mark_sent(1)
    box.prune()
    assert box.ask("result", target=answer["request_id"])["result"] == answer
    assert len(box.events()) == 2

    box.clock.advance(91 * 86_400)
    box.prune()
    assert box.ask("result", target=answer["request_id"])["reason"] == "unknown_request"
    box.start()
    box.ask("unlock", customer="alice")
    assert [event["seq"] for event in box.events()] == [2, 3]
    assert [event["clock_synced"] for event in box.events()] == [False, True]
    assert_chain_holds(box)
    box.from_broker(Connected())
    resent = box.ask("events", seq=1)
    assert (resent["first_seq"], resent["last_seq"]) == (2, 3)
    assert [json.loads(event)["seq"] for event in box.sent_events] == [2, 3, 2, 3]


def test_the_store_stops_growing_at_its_limits(tmp_path):
    box = Box(tmp_path, retention=Retention(max_answers=100, max_events=100))
    box.store.query("PRAGMA synchronous = OFF")
    pages = []
    for _ in range(2):
        for number in range(300):
            box.send("verify", customer=str(number), transaction="t")
            with box.store.transaction():
                box.store.events.mark_sent(box.store.events.last_seq)
        pages += box.store.query("PRAGMA page_count")[0]
    assert pages[1] <= pages[0] + 2
    assert len(box.events()) == 100


def test_no_request_reads_a_table_that_grows(box):
    statements = []
    box.finish_measuring()
    box.store._connection.set_trace_callback(statements.append)
    box.ask("confirm", target=box.verify(genuine(5))["request_id"])
    box.controller.responses.recover(running=[])
    box.ask("erase", customer="alice")
    box.store._connection.set_trace_callback(None)
    plans = {row[3] for sql in statements for row in box.store.query(f"EXPLAIN QUERY PLAN {sql}")}
    scans = {plan for plan in plans if plan.startswith("SCAN")}
    assert scans == {
        "SCAN store",
        "SCAN answers USING INDEX answers_running",
        "SCAN signatures USING INDEX signatures_to_measure",
    }
