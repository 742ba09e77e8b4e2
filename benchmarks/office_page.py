"""The time that each of the office's pages takes, with 1,000,000 events and 1,000 boxes.

    .venv/bin/python -m benchmarks.office_page [--postgresql] [--folder KEPT]

`paraph office` is a real process, and each page is fetched over HTTP with a login. The events have
the size and fields of real ones, but are made up, unsigned, and written straight to the database.
"""

import argparse
import os
import random
import shutil
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import psycopg
from sqlalchemy import Connection, func, insert, select, update

from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.topics import Topics
from paraph.models.enrolment import enrol
from paraph.models.template import encode_template
from paraph.office import customers, devices, orders, tables, totals
from paraph.office.config import OfficeConfig
from paraph.office.database import KEY_FILE, OfficeDatabase
from paraph.office.export import rfc_3339
from paraph.office.totals import DAY_S
from paraph.simulator.signers import Signer
from tests.rig import Mosquitto
from tests.rig.office import Office
from tests.rig.postgres import running_postgres

EVENTS, BOXES, CUSTOMERS, DAYS = 1_000_000, 1000, 100_000, 399
RUSH_SHARE, RUSH_S = 0.02, 900  # This share of all sales falls into the last quarter of an hour.
BUSIEST_SHARE = 0.02  # This share of all sales goes to one customer.
SALES_AT_A_TIME = 250
EPOCH, DIGEST = "0123456789abcdef", "x" * 43
TARGET_MS = 300


def box_of(number: int) -> Topics:
    return Topics(f"shop-{number // 4}", f"till-{number % 4}")


def sale(number: int, *, box: int, seq: int, at_unix: float) -> Iterator[dict[str, Any]]:
    """Give the rows of a decision and of its stability. One in ten is a rejection."""
    topics, request_id = box_of(box), str(uuid.UUID(int=random.getrandbits(128)))
    customer = f"customer-{0 if random.random() < BUSIEST_SHARE else random.randrange(CUSTOMERS)}"
    verdict = "rejected" if number % 10 == 0 else "accepted"
    decision = {"transaction": f"{seq // 2:06}", "policy": "standard", "outcome": verdict}
    decision_details = {
        "verdict": verdict,
        "score": random.gauss(-4 if verdict == "rejected" else 6, 1),
        "threshold": 0.5,
        "scores": {name: random.random() for name in ("hmm_raw", "hmm_cohort_best", "hmm_norm")},
        "versions": dict.fromkeys(("paraph", "engine", "cohort", "calibration"), "0123456789ab"),
        "differed_most": "rhythm",
    }
    local = [round(random.random(), 2) for _ in range(30)]
    stability = {"op": "verify", "global": statistics.fmean(local), "local": local, "strokes": 30}
    bodies: dict[str, Any] = {"decision": decision | decision_details, "stability": stability}
    for offset, (kind, body) in enumerate(bodies.items()):
        shared = {"type": kind, "site": topics.site, "device": topics.device, "seq": seq + offset}
        shared |= {"previous": DIGEST, "customer": customer, "request_id": request_id}
        link = {"epoch": EPOCH, "time": rfc_3339(at_unix), "clock_synced": True, "digest": DIGEST}
        link |= {"key_id": DIGEST, "signature": DIGEST * 2, "salt": DIGEST[:22]}
        yield shared | {
            "stream": f"{topics.site}/{topics.device}/{EPOCH}",
            "hash": DIGEST,
            "at_unix": at_unix,
            "received_unix": at_unix,
            "payload": msgspec.json.encode(shared | link | body),
            "transaction_key": body.get("transaction"),
            "stability": body.get("global"),
            "age_s": 0,
            **{name: body.get(name) for name in ("outcome", "verdict", "score")},
        }


def add_sales(connection: Connection, *, now_unix: float) -> None:
    count, next_seq = EVENTS // 2, [1] * BOXES
    spans_s = (RUSH_S if random.random() < RUSH_SHARE else DAYS * DAY_S for _ in range(count))
    times = sorted(now_unix - random.random() * span_s for span_s in spans_s)
    rows: list[dict[str, Any]] = []
    for number, at_unix in enumerate(times, start=1):
        box = random.randrange(BOXES)
        rows += sale(number, box=box, seq=next_seq[box], at_unix=at_unix)
        next_seq[box] += 2
        if number % SALES_AT_A_TIME == 0:
            totals.add(connection, rows)
            connection.execute(insert(tables.events), rows)
            rows = []


def add_fleet(connection: Connection, *, now_unix: float) -> None:
    """Add boxes and customers, and orders and alerts for some. No box confirms an erasure."""
    for number in range(BOXES):
        key = PrivateKey.generate().public
        devices.announce(connection, key, box_of(number), now_unix)
        devices.approve(connection, key.key_id)
    connection.execute(update(tables.devices).values(state="ready", pad="wacom-v"))
    names = [f"customer-{number}" for number in range(CUSTOMERS)]
    connection.execute(insert(tables.customers), [{"name": name, "version": 1} for name in names])
    given = [("enrol", name) for name in names] + [("rejection", "")] * (EVENTS // 20)
    given += [(kind, name) for kind in ("lock", "unlock", "replace") for name in names[:3000]]
    given += [("erase", f"gone-{number}") for number in range(500)]
    order = {"origin": "operator", "token": bytes(300), "age_s": 0}
    rows = [
        order | {"number": number, "kind": kind, "subject": name, "at_unix": now_unix - number}
        for number, (kind, name) in enumerate(given, start=orders.head(connection).number + 1)
    ]
    connection.execute(insert(tables.orders), rows)
    alert = {"kind": "replaced", "box": "shop-0/till-0", "at_unix": now_unix}
    alerts = [alert | {"occasion": name, "customer": name} for name in names[:500]]
    connection.execute(insert(tables.alerts), alerts)


def add_templates(connection: Connection, *, key: PrivateKey) -> None:
    """A customer's page opens their template, so those whose page is fetched get one."""
    template = encode_template(enrol([Signer(2003).sign(attempt) for attempt in range(5)]))
    for name in ("customer-0", "customer-77"):
        customers.put(connection, name, **customers.template_columns(key, name, template, 1))


def build(state_dir: Path) -> OfficeDatabase:
    """Fill a SQLite database, unless an earlier run has done so."""
    database = OfficeDatabase(OfficeConfig(state_dir=state_dir))
    with database.changing() as connection:
        if not connection.scalar(select(tables.events.c.id).limit(1)):
            random.seed(1)
            connection.exec_driver_sql("PRAGMA cache_size = -1000000")
            add_fleet(connection, now_unix=time.time())
            add_templates(connection, key=database.key)
            add_sales(connection, now_unix=time.time())
    return database


def copy_to_postgresql(source: OfficeDatabase, *, url: str, state_dir: Path) -> None:
    state_dir.mkdir()
    shutil.copy(source.key_path, state_dir / KEY_FILE)
    OfficeDatabase(OfficeConfig(state_dir=state_dir, database=url)).close()
    with source.reading() as connection, psycopg.connect(url, autocommit=True) as target:
        for table in tables.metadata.sorted_tables:
            columns = ", ".join(f'"{column.name}"' for column in table.c)
            target.execute(f"TRUNCATE {table.name}")
            with target.cursor().copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
                for row in connection.exec_driver_sql(f"SELECT {columns} FROM {table.name}"):
                    copy.write_row(row)
        target.execute("VACUUM ANALYZE")  # A running server does this by itself.


def paths(database: OfficeDatabase) -> list[str]:
    """These include the filters that match nothing, for which all decisions are looked at."""
    with database.reading() as connection:
        key_id = connection.scalar(select(tables.devices.c.key_id).limit(1))
        first_unix = connection.execute(
            select(func.min(tables.events.c.received_unix))
        ).scalar_one()
    first, middle = (rfc_3339(first_unix + days * DAY_S)[:10] for days in (0, DAYS // 2))
    old = f"before={first_unix + 30 * DAY_S}_1_1"
    return [
        *("", "exceptions", "exceptions?page=40", "metrics", "tills", f"till?key={key_id}"),
        *("decisions", f"decisions?{old}", "decisions?site=shop-7&device=till-1&outcome=rejected"),
        *("decisions?outcome=shadow_rejected", "decisions?device=till-1&outcome=no_decision"),
        *("decisions?site=shop-7&outcome=no_decision", f"decisions?from={first}&to={middle}"),
        *("decisions?customer=customer-77&site=shop-7", "decisions?customer=customer-0"),
        *("decisions?customer=customer-77&outcome=accepted", "decisions?site=shop-7"),
        *(f"decisions?transaction=000123&outcome=accepted&from={first}", "tills?page=10"),
        *("decisions?transaction=000123", f"decision?id=shop-7/till-1/{EPOCH}/11"),
        *("search?q=000123", "search?q=CUSTOMER-77+", "customer?id=customer-77"),
        *("customer?id=customer-0", f"customer?id=customer-0&{old}", "customer?id=nobody"),
        *("shops", f"shops?from={first}", "shop?site=shop-7", f"shop?site=shop-7&from={first}"),
        *("actions", "actions?page=150"),
    ]


def measure(office: Office, *, wanted: list[str], repeats: int) -> None:
    print(f"{'median':>8} {'slowest':>8}  path; in ms, of {repeats} fetches, the first included")
    worst_ms = 0.0
    for path in wanted:
        times_ms = []
        for _ in range(repeats):
            start_s = time.perf_counter()
            office.get(path)
            times_ms.append((time.perf_counter() - start_s) * 1000)
        worst_ms = max(worst_ms, *times_ms)
        print(f"{statistics.median(times_ms):8.0f} {max(times_ms):8.0f}  /{path}", flush=True)
    print(f"The slowest fetch took {worst_ms:.0f} ms. The target is {TARGET_MS} ms.")
    print(f"The load average was {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--folder", type=Path, help="Keeps the 1.5 GB of data for the next run.")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        state_dir, url = options.folder or scratch / "sqlite", None
        database = build(state_dir)
        if options.postgresql:
            state_dir = scratch / "postgresql"
            url = stack.enter_context(running_postgres()).new_database()
            copy_to_postgresql(database, url=url, state_dir=state_dir)
        broker = stack.enter_context(Mosquitto(scratch))
        settings = {"state_dir": str(state_dir), "database": url, "mqtt.port": broker.port}
        office = stack.enter_context(Office(scratch, settings))
        measure(office, wanted=paths(database), repeats=options.repeats)


if __name__ == "__main__":
    main()
