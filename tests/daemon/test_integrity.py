"""The check of a large store, and readers beside the daemon."""

import threading
from contextlib import closing

import pytest

from paraph.daemon.store import database, integrity
from paraph.daemon.store.database import StoreError
from paraph.daemon.store.integrity import connect_to_read, find_damage
from tests.daemon.box import ending, genuine
from tests.daemon.maintenance.test_check import EMPTY_AN_INDEX, run_sql
from tests.rig import wait_for
from tests.rig.processes import PATIENCE_S


@pytest.fixture
def large(box, monkeypatch):
    monkeypatch.setattr(database, "CHECK_AT_START_BYTES", 0)
    box.store.close()
    return box


def test_damage_in_a_large_store_is_found_after_the_start(large, monkeypatch):
    opened = threading.Event()

    def slowly(connection):  # this store is small, so its check could overtake the opening
        opened.wait(PATIENCE_S)
        return find_damage(connection)

    monkeypatch.setattr(integrity, "find_damage", slowly)
    run_sql(large.config.state_dir, EMPTY_AN_INDEX)
    large.store.epoch = None
    large.store.open()
    opened.set()
    wait_for(lambda: large.store._check.finished)
    with pytest.raises(StoreError, match="index"):
        large.prune()
    assert ending(large.verify(genuine(5))) == ("no_decision", "store_damaged")


def test_an_erasure_does_not_wait_for_that_check(large):
    large.start()
    [(key,)] = large.store.query("SELECT key FROM customers")
    assert large.ask("erase", customer="alice")["outcome"] == "done"
    assert key not in large.files()
    wait_for(lambda: large.store._check.finished)
    assert large.store._check.finding is None


def test_an_erasure_beside_a_reader_is_completed_when_that_has_gone(box):
    with closing(connect_to_read(box.store.path)) as reader:
        reader.execute("BEGIN")
        [(key,)] = reader.execute("SELECT key FROM customers").fetchall()
        assert box.ask("erase", customer="alice")["outcome"] == "done"
    box.prune()
    assert key not in box.files()
