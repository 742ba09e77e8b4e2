"""Sums up each shop's days as events arrive, so that no page has to read a month of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select, update
from sqlalchemy.dialects import postgresql, sqlite

from paraph.daemon.wire.answers import Outcome
from paraph.office.tables import events, office, totals

DAY_S = 86_400
SUMS = tuple(column.name for column in totals.c if not column.primary_key)
SHADOW_SUMS = ("shadow_accepted", "shadow_rejected")

EventRow = Mapping[Any, Any]  # It has the columns of `events`.

_PAIRED_BY = ("stream", "customer", "request_id")
_OF_REQUESTS = select(
    *(events.c[name] for name in (*_PAIRED_BY, "id", "site", "at_unix", "verdict", "stability"))
).where(
    events.c.customer.in_(bindparam("customers", expanding=True)),
    events.c.request_id.in_(bindparam("requests", expanding=True)),
    events.c.at_unix.between(bindparam("first_unix"), bindparam("last_unix")),
)
_UPSERTS = {
    name: statement.on_conflict_do_update(
        index_elements=list(totals.primary_key),
        set_={column: totals.c[column] + statement.excluded[column] for column in SUMS},
    )
    for name, statement in (
        ("sqlite", sqlite.insert(totals)),
        ("postgresql", postgresql.insert(totals)),
    )
}


def day_of(unix_s: float) -> int:
    return int(unix_s // DAY_S)


def request_of(row: EventRow) -> tuple[str, ...]:
    """A decision and the event with its stability have this in common."""
    return tuple(row[name] for name in _PAIRED_BY)


def of_same_requests(connection: Connection, rows: Sequence[EventRow]) -> Sequence[EventRow]:
    """Find the stored events that may belong to the same requests, within a day of them."""
    rows = [row for row in rows if row["customer"] and row["request_id"]]
    if not rows:
        return []
    wanted = {
        "customers": list({row["customer"] for row in rows}),
        "requests": list({row["request_id"] for row in rows}),
        "first_unix": min(row["at_unix"] for row in rows) - DAY_S,
        "last_unix": max(row["at_unix"] for row in rows) + DAY_S,
    }
    return connection.execute(_OF_REQUESTS, wanted).mappings().all()


def add(connection: Connection, rows: Sequence[EventRow]) -> None:
    """Count events that are about to be stored."""
    days: defaultdict[tuple[int, str], dict[str, float]]
    days = defaultdict(lambda: dict.fromkeys(SUMS, 0))
    counts: Counter[str] = Counter()
    for row in rows:
        if row["outcome"]:
            days[day_of(row["at_unix"]), row["site"]][_sum_for(row)] += 1
            counts[_sum_for(row)] += 1
    for decision, stability in _newly_measured(connection, rows):
        sums = days[day_of(decision["at_unix"]), decision["site"]]
        sums["measured"] += 1
        sums["stability_sum"] += stability
    if days:
        values = [{"day": day, "site": site, **sums} for (day, site), sums in days.items()]
        connection.execute(_UPSERTS[connection.dialect.name], values)
    if shadow := {name: office.c[name] + counts[name] for name in SHADOW_SUMS if counts[name]}:
        connection.execute(update(office).values(shadow))


def _sum_for(row: EventRow) -> str:
    verdicts = (Outcome.ACCEPTED, Outcome.REJECTED)
    if row["outcome"] in verdicts:
        return str(row["outcome"])
    return f"shadow_{row['verdict']}" if row["verdict"] in verdicts else "undecided"


def _newly_measured(
    connection: Connection, rows: Sequence[EventRow]
) -> Iterator[tuple[EventRow, float]]:
    """Pair accepted signatures with their stability. Either event may be the later to arrive."""
    new = [row for row in rows if row["verdict"] == Outcome.ACCEPTED or _is_measured(row)]
    both = [*of_same_requests(connection, new), *new]
    accepted = {request_of(row): row for row in both if row["verdict"] == Outcome.ACCEPTED}
    measured = {request_of(row): row["stability"] for row in both if _is_measured(row)}
    for request in {request_of(row) for row in new} & accepted.keys() & measured.keys():
        yield accepted[request], measured[request]


def _is_measured(row: EventRow) -> bool:
    return row["stability"] is not None and 0 <= row["stability"] <= 1
