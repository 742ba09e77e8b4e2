"""0.1.0 stored an unsent change without its operation, and some customers without a template."""

import sqlite3
from contextlib import closing

import pytest

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.store import Store
from paraph.daemon.store.keys import read_keys
from tests.releases.frozen import copy_state

OF_THE_LOCK = "tag = (SELECT outbox.tag FROM outbox JOIN answers USING (request) WHERE op = 'lock')"
# 0.1.0 left the row like this if the box had never fetched the customer.
NOT_CACHED = f"""UPDATE customers SET stale = 1, version = 0 WHERE {OF_THE_LOCK};
    DELETE FROM templates WHERE customer IN (SELECT id FROM customers WHERE version = 0);"""
UNLOCKED = f"UPDATE customers SET rejections = 0 WHERE {OF_THE_LOCK};"
ANSWERS_PRUNED = "DELETE FROM answers;"


def upgraded(folder, script):
    copy_state("chain/ahead", folder)
    with closing(sqlite3.connect(folder / "state/paraph.db")) as database:
        database.executescript(script)
    store = Store(Config("shop", "ahead", folder / "state"), read_keys(folder / "state"), Clock())
    store.open()
    return closing(store)


@pytest.mark.parametrize(
    ("script", "last"),
    [
        ("", "lock"),
        (NOT_CACHED, "lock"),
        (NOT_CACHED + ANSWERS_PRUNED, "lock"),
        (UNLOCKED + ANSWERS_PRUNED, "unlock"),
    ],
    ids=["as left", "not cached", "not cached and no answer", "an unlock and no answer"],
)
def test_each_change_keeps_its_operation_whatever_becomes_of_its_customer(tmp_path, script, last):
    with upgraded(tmp_path, script) as store, store.transaction():
        store.cache.forget_stale()
        store.cache.clear()
        sent = []
        for _ in range(4):
            row, change = store.outbox.first()
            sent.append((change.op, change.customer))
            store.outbox.remove(row)
    earlier = [(op, f"unsent-{op}") for op in ("enrol", "replace", "erase")]
    assert sent == [*earlier, (last, "unsent-lock")]


def test_no_customer_is_left_without_a_template(tmp_path):
    with upgraded(tmp_path, NOT_CACHED) as store:
        assert store.customers.find("unsent-lock") is None
        [(count,)] = store.query("SELECT count(*) FROM customers")
        assert store.customers.check_templates() == count > 0
