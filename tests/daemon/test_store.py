"""Privacy, pruning, and what a crash, a failing disk or damage does."""

import os
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from paraph.daemon.config import Retention
from paraph.daemon.store.database import StoreError
from paraph.daemon.store.keys import load_keys
from paraph.daemon.store.state_dir import claimed
from paraph.daemon.wire.chain import check_event
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import ParaphError
from tests.daemon.counter import Counter, ending, genuine

ASK = {"customer": "alice", "transaction": "t"}


def assert_chain_holds(counter):
    key, events = counter.keys.device.public, counter.store.events.read(1, 10**6)
    for event in events:
        check_event(event, {key.key_id: key})
    assert all(later.link.follows(earlier.link) for earlier, later in pairwise(events))


def test_the_files_are_private_and_show_no_id_or_pen_data(counter):
    counter.verify(genuine(5), transaction="sale-4711")
    template = counter.store.customers.template(counter.store.customers.find("alice"))
    for secret in (b"alice", b"sale-4711", b"hmm_raw", template[200:232]):
        assert secret not in counter.files()
    assert all(path.stat().st_mode & 0o077 == 0 for path in counter.config.state_dir.rglob("*"))


def test_erase_leaves_nothing_in_any_file(counter):
    counter.enrol("bob")
    counter.config.peers["other"] = PrivateKey.generate().public
    exported = counter.ask("export", customer="alice", peer="other")
    counter.verify(genuine(5))
    stored = counter.store.query(
        """SELECT key FROM customers WHERE id = 1
        UNION ALL SELECT template FROM templates WHERE customer = 1
        UNION ALL SELECT fingerprint FROM fingerprints
        UNION ALL SELECT signature FROM signatures WHERE signature NOT NULL
        UNION ALL SELECT content FROM answers WHERE op = 'export'
        UNION ALL SELECT body FROM events WHERE seq > 2"""
    )
    pieces = [blob[at : at + 16] for (blob,) in stored for at in range(0, len(blob) - 16, 500)]
    before = counter.files()
    assert sum(piece in before for piece in pieces) > 0.9 * len(pieces)

    counter.send("verify", **ASK)
    assert counter.ask("erase", customer="alice")["outcome"] == "done"
    after = counter.files()
    assert not any(piece in after for piece in pieces)
    assert ending(counter.answers[-2]) == ("no_decision", "not_enrolled")
    named = [(each.get("action"), each["customer"]) for each in counter.events() if "salt" in each]
    assert named == [("enrol", "bob"), ("erase", "alice")]
    again = counter.ask("export", request_id=exported["request_id"], customer="alice", peer="other")
    assert "bundle" not in again
    assert_chain_holds(counter)
    assert counter.verify(genuine(5), "bob")["outcome"] == "accepted"


def test_a_request_cut_off_by_a_crash_ends_as_interrupted(counter):
    request_id = counter.send("verify", **ASK)
    counter.start()
    announced = counter.answers[-1]
    assert (announced["request_id"], announced["reason"]) == (request_id, "interrupted")
    assert counter.verify(genuine(5), request_id=request_id) == announced
    assert list(map(ending, counter.events("decision"))) == [("no_decision", "interrupted")]


@pytest.mark.parametrize("fault", ["query_only = ON", "max_page_count = 1"])
def test_a_failed_commit_is_no_decision_now_and_later(counter, fault):
    request_id = counter.send("verify", **ASK)
    counter.store.query(f"PRAGMA {fault}")
    counter.sign(genuine(5))
    told = counter.answers[-1]
    assert ending(told) == ("no_decision", "interrupted")
    assert counter.store.fault.reason == "store_unavailable"
    assert counter.ask("verify", request_id=request_id, **ASK) == told

    counter.store.open()
    counter.desk.recover()
    assert counter.ask("verify", request_id=request_id, **ASK) == told
    assert counter.verify(genuine(5))["outcome"] == "accepted"
    assert_chain_holds(counter)


def test_a_request_that_cannot_be_admitted_may_be_retried(counter):
    counter.store.query("PRAGMA query_only = ON")
    refused = counter.verify(genuine(5))
    assert ending(refused) == ("no_decision", "store_unavailable")
    assert ending(counter.ask("erase", customer="alice")) == ("failed", "store_unavailable")
    counter.store.open()
    assert counter.verify(genuine(5), request_id=refused["request_id"])["outcome"] == "accepted"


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
        (lambda path: run_sql(path, "PRAGMA user_version = 99"), "format 99"),
        (lambda path: run_sql(path, "UPDATE store SET key_id = 'abc'"), "store key abc"),
    ],
)
def test_a_damaged_store_is_reported_and_left_as_it_is(counter, damage, named):
    counter.store.close()
    damage(counter.store.path)
    before = counter.files()
    with pytest.raises(StoreError, match=named):
        counter.start()
    assert ending(counter.ask("enrol", customer="alice")) == ("failed", "store_damaged")
    assert counter.files() == before


def test_a_template_moved_to_another_customer_does_not_decrypt(counter):
    counter.enrol("bob")
    sql = "UPDATE templates SET template = (SELECT template FROM templates WHERE customer = 1)"
    run_sql(counter.store.path, sql)
    assert counter.verify(genuine(5), "bob")["outcome"] == "no_decision"
    assert counter.store.fault.reason == "store_damaged"


def test_a_lost_key_is_not_replaced(counter):
    (counter.config.state_dir / "keys/store.key").unlink()
    with pytest.raises(ParaphError, match=r"store\.key is missing"):
        load_keys(counter.config.state_dir)


def test_keys_can_be_systemd_credentials(tmp_path, monkeypatch):
    key = PrivateKey.generate()
    (tmp_path / "device.pem").write_bytes(key.to_pem())
    (tmp_path / "store.key").write_bytes(os.urandom(32))
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert Counter(tmp_path / "state").keys.device.public.key_id == key.public.key_id
    assert not (tmp_path / "state/keys").exists()


def test_two_daemons_cannot_share_a_store(tmp_path):
    with claimed(tmp_path), pytest.raises(ParaphError, match="another paraph"), claimed(tmp_path):
        pass


def test_old_records_go_by_running_time_and_only_once_sent(counter):
    answer = counter.verify(genuine(5))
    counter.clock.unix_s += 10**9
    counter.clock.is_synced = True
    with counter.store.transaction():
        counter.store.events.mark_sent(1)
    counter.prune()
    assert counter.ask("result", target=answer["request_id"])["result"] == answer
    assert len(counter.events()) == 2

    counter.clock.advance(91 * 86_400)
    counter.prune()
    assert counter.ask("result", target=answer["request_id"])["reason"] == "unknown_request"
    counter.start()
    counter.ask("unlock", customer="alice")
    assert [event["seq"] for event in counter.events()] == [2, 3]
    assert [event["clock_synced"] for event in counter.events()] == [False, True]
    assert_chain_holds(counter)
    resent = counter.ask("events", seq=1)
    assert (resent["first_seq"], resent["last_seq"], counter.rewound) == (2, 3, [2])


def test_the_store_stops_growing_at_its_limits(tmp_path):
    counter = Counter(tmp_path, retention=Retention(max_answers=100, max_events=100))
    counter.store.query("PRAGMA synchronous = OFF")
    pages = []
    for _ in range(2):
        for number in range(300):
            counter.send("verify", customer=str(number), transaction="t")
            with counter.store.transaction():
                counter.store.events.mark_sent(counter.store.events.last_seq)
        pages += counter.store.query("PRAGMA page_count")[0]
    assert pages[1] <= pages[0] + 2
    assert len(counter.events()) == 100


def test_no_request_reads_a_table_that_grows(counter):
    statements = []
    counter.store._connection.set_trace_callback(statements.append)
    counter.ask("confirm", target=counter.verify(genuine(5))["request_id"])
    counter.desk.recover()
    counter.ask("erase", customer="alice")
    counter.store._connection.set_trace_callback(None)
    plans = {
        row[3] for sql in statements for row in counter.store.query(f"EXPLAIN QUERY PLAN {sql}")
    }
    scans = {plan for plan in plans if plan.startswith("SCAN")}
    assert scans == {"SCAN store", "SCAN answers USING INDEX answers_running"}
