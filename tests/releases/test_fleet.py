"""An office and two of its tills, as release 0.1.0 left them.

The till `ahead` has changes and events that never reached the office. The till `behind` was
switched off before an erasure, and has only two customers in its cache.
"""

import json
import os
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import psycopg
import pytest

from tests.releases.frozen import (
    ACCEPTED,
    LOCKED,
    NOT_ENROLLED,
    RELEASE,
    REPLAY,
    OfficeInThePast,
    clock_at,
    copy_state,
    ending,
    read_json,
    read_lines,
    refusal,
    run,
    verify,
)
from tests.rig import Mosquitto, Rig, wait_for
from tests.rig.postgres import running_postgres

FACTS = read_json("chain/facts.json")
EVENTS = read_lines("chain/events.jsonl")

# Whom the till `ahead` must turn away before it has reached its office again.
REFUSED_OFFLINE = {
    "rejected-five-times": LOCKED,
    "locked-by-admin": LOCKED,
    "unsent-lock": LOCKED,
    "unsent-erase": ("no_decision", "office_unreachable"),
}


def copy_to_postgresql(sqlite_file, url):
    """Makes the release's own PostgreSQL tables, and moves the rows there."""
    with closing(sqlite3.connect(sqlite_file)) as source, psycopg.connect(url) as target:
        target.execute((RELEASE / "chain/postgresql.sql").read_text())
        for [table] in source.execute("SELECT name FROM sqlite_schema WHERE type = 'table'"):
            rows = source.execute(f"SELECT * FROM {table}")
            columns = ", ".join(f'"{column[0]}"' for column in rows.description)
            with target.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        target.execute("SELECT setval('events_id_seq', max(id)) FROM events")
    sqlite_file.unlink()


@contextmanager
def frozen_chain(folder):
    """Only the broker is started. `make fleet-test` runs these tests again on PostgreSQL."""
    env = clock_at(FACTS["written_unix"] + 10)
    for name in ("office", "ahead", "behind"):
        copy_state(f"chain/{name}", folder / name)
    with ExitStack() as stack:
        broker, database = stack.enter_context(Mosquitto(folder)), None
        if os.environ.get("PARAPH_TEST_DATABASE") == "postgresql":
            database = stack.enter_context(running_postgres()).new_database()
            copy_to_postgresql(folder / "office/state/office.db", database)

        def till(name):
            settings = {"office.public_key": FACTS["office_key"], "office.sync_interval_s": 0.5}
            return Rig(folder / name, broker=broker, device=name, settings=settings, env=env)

        settings = {"mqtt.port": broker.port, "database": database}
        office = OfficeInThePast(folder / "office", settings, env)
        yield SimpleNamespace(office=office, ahead=till("ahead"), behind=till("behind"))


class TestTheOfficeBeforeTheUnsentChanges:
    @pytest.fixture(scope="class")
    @staticmethod
    def chain(tmp_path_factory):
        with frozen_chain(tmp_path_factory.mktemp("chain")) as chain, chain.office:
            chain.erasures = chain.office.objects("erasures")
            chain.events, chain.shops = chain.office.events(), chain.office.get("shops")
            with chain.behind:
                yield chain

    def test_it_keeps_its_key_and_each_tills_rights(self, chain):
        def rights(devices):
            names = ("fingerprint", "public_key", "site", "device", "trust", "may_change")
            return {tuple(device[name] for name in names) for device in devices}

        assert chain.office.command("key").strip() == FACTS["office_key"]
        assert rights(chain.office.objects("devices")) == rights(FACTS["devices"])

    def test_it_keeps_its_events(self, chain):
        assert chain.events == EVENTS

    def test_its_decisions_are_counted_and_found_by_transaction(self, chain):
        decisions = [event for event in EVENTS if event.get("outcome")]
        assert f'data-label="Decisions">{len(decisions)}<' in chain.shops
        transaction = decisions[0]["transaction"]
        found = chain.office.get(f"events.jsonl?transaction={transaction.upper()}").splitlines()
        assert decisions[0] in map(json.loads, found)

    def test_it_keeps_its_alerts(self, chain):
        metrics = chain.office.get("metrics")
        for kind in ("locked", "replaced", "unapproved"):
            assert f'paraph_office_exceptions{{kind="{kind}"}} 1' in metrics

    def test_it_keeps_a_receipt_and_the_other_till_carries_out_the_order(self, chain):
        [erasure] = chain.erasures
        assert erasure["customer"] == "erased"
        assert list(erasure["receipts"]) == ["shop/ahead"]
        assert "shop/behind" in erasure["outstanding"]
        wait_for(lambda: not chain.office.objects("erasures"), "the second receipt")
        assert refusal(chain.behind, "erased") == NOT_ENROLLED

    def test_a_customer_verifies_and_what_another_till_accepted_is_a_replay(self, chain):
        assert verify(chain.behind, "plain", "first-unused") == ACCEPTED
        assert verify(chain.behind, "plain", "first-accepted") == REPLAY

    @pytest.mark.parametrize("customer", ["rejected-five-times", "locked-by-admin"])
    def test_a_lock_holds(self, chain, customer):
        assert refusal(chain.behind, customer) == LOCKED

    def test_the_count_of_rejections_goes_on(self, chain):
        assert verify(chain.behind, "rejected-four-times", "stranger") == ("rejected", "mismatch")
        assert refusal(chain.behind, "rejected-four-times") == LOCKED


class TestTheTillWithUnsentChanges:
    @pytest.fixture(scope="class")
    @staticmethod
    def chain(tmp_path_factory):
        """Notes what the till says without its office, and then lets it deliver."""
        with frozen_chain(tmp_path_factory.mktemp("chain")) as chain, ExitStack() as stack:
            ahead = chain.ahead
            ahead.daemon.settings["office.timeout_s"] = 0.2
            stack.enter_context(ahead)
            chain.offline = {name: refusal(ahead, name) for name in REFUSED_OFFLINE}
            chain.offline["plain"] = verify(ahead, "plain", "first-unused")
            stack.enter_context(chain.office)
            ahead.restart()  # It would otherwise wait up to 8 s before it asks the office again.
            wait_for(lambda: "unsent-erase" in chain.office.command("erasures"), "the changes")
            stack.enter_context(chain.behind)
            yield chain

    def test_it_decides_from_its_cache(self, chain):
        assert chain.offline == REFUSED_OFFLINE | {"plain": ACCEPTED}

    def test_every_request_gets_its_stored_answer_again(self, chain):
        client = chain.ahead.client
        for each in read_lines("chain/exchanges.jsonl"):
            assert each["answer"].items() <= client.ask(each["op"], **each["request"]).items()
        assert ending(client.ask("verify", **FACTS["offline"])) == ACCEPTED

    @pytest.mark.parametrize("customer", ["unsent-enrol", "unsent-replace"])
    def test_a_new_template_reaches_the_other_till(self, chain, customer):
        assert verify(chain.behind, customer, "second-unused") == ACCEPTED

    def test_the_erasure_and_the_lock_reach_the_other_till(self, chain):
        assert refusal(chain.behind, "unsent-erase") == NOT_ENROLLED
        assert refusal(chain.behind, "unsent-lock") == LOCKED

    def test_what_it_accepted_offline_is_a_replay_at_the_other_till(self, chain):
        assert verify(chain.behind, "plain", "first-accepted-offline") == REPLAY

    def test_every_event_reaches_the_office_and_passes_the_audit(self, chain, tmp_path):
        def delivered():
            events = chain.office.events()
            numbers = {event["seq"] for event in events if event["device"] == "ahead"}
            return len(numbers) == max(numbers) >= FACTS["last_seq"] and events

        events = wait_for(delivered, "the unsent events")
        request_id = FACTS["offline"]["request_id"]
        [decision] = [
            event
            for event in events
            if (event["type"], event.get("request_id")) == ("decision", request_id)
        ]
        assert (decision["outcome"], decision["from_cache"]) == ("accepted", True)

        (tmp_path / "keys").write_text(chain.office.command("devices", "--keys"))
        lines = "".join(json.dumps(event) + "\n" for event in events)
        report = run("audit", "-", "--key", tmp_path / "keys", "--complete", input=lines)
        assert "no problems" in report
