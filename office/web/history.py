"""Reads decisions and other events as the page lists them, the latest first."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, select, tuple_

from paraph.errors import InputError
from paraph.office import totals
from paraph.office.filters import EventFilter
from paraph.office.tables import events

SIGNED = ("decision", "capture")  # Events of these types have a page of their own.

_ORDER = (events.c.at_unix, events.c.seq, events.c.id)


class HistoryEntry(Struct, frozen=True):
    name: str  # It is site/device/epoch/seq, which stays the same after a restore.
    at_unix: float
    received_unix: float
    fields: dict[str, Any]
    stability: float | None
    stability_id: int | None  # This is the row of the event that measured it.

    @property
    def has_page(self) -> bool:
        return self.fields["type"] in SIGNED


class History(Struct, frozen=True):
    entries: list[HistoryEntry]
    older: str | None  # Give this as `before` to get the next page.


def decisions(
    connection: Connection, wanted: EventFilter, *, size: int, before: str | None = None
) -> History:
    """A transaction also finds its captures, which have no outcome."""
    conditions = wanted.conditions()
    if not wanted.transaction:
        conditions.append(events.c.outcome.is_not(None))
    return _history(connection, conditions, size=size, before=before)


def of_customer(connection: Connection, name: str, *, size: int, before: str | None) -> History:
    conditions = [events.c.customer == name, events.c.type != "stability"]
    return _history(connection, conditions, size=size, before=before)


def find(connection: Connection, name: str) -> HistoryEntry | None:
    stream, _, seq = name.rpartition("/")
    if not (seq.isdecimal() and int(seq) <= 2**53):
        return None
    place = (events.c.stream == stream, events.c.seq == int(seq), events.c.type.in_(SIGNED))
    rows = connection.execute(select(events).where(*place)).mappings().all()
    return next(iter(_entries(connection, rows)), None)


def stroke_stabilities(connection: Connection, entry: HistoryEntry) -> list[float]:
    payload = connection.scalar(select(events.c.payload).where(events.c.id == entry.stability_id))
    local = msgspec.json.decode(payload).get("local") if payload else None
    try:
        return msgspec.convert(local, list[float])
    except msgspec.ValidationError:
        return []


def _history(
    connection: Connection, conditions: list[ColumnElement[bool]], *, size: int, before: str | None
) -> History:
    """A page begins at a place and not at a count, so new events do not shift it."""
    if before:
        place = _place(before)
        conditions = [*conditions, events.c.at_unix <= place[0], tuple_(*_ORDER) < place]
    latest_first = [column.desc() for column in _ORDER]
    chosen = select(events.c.id).where(*conditions).order_by(*latest_first).limit(size + 1)
    whole = select(events).where(events.c.id.in_(chosen)).order_by(*latest_first)
    rows = connection.execute(whole).mappings().all()
    older = "_".join(str(rows[size - 1][each.name]) for each in _ORDER) if rows[size:] else None
    return History(entries=_entries(connection, rows[:size]), older=older)


def _place(before: str) -> tuple[float, int, int]:
    try:
        at_unix, seq, row = msgspec.convert(before.split("_"), tuple[float, int, int], strict=False)
        if all(0 <= number <= 2**53 for number in (at_unix, seq, row)):
            return at_unix, seq, row
    except msgspec.ValidationError:
        pass
    raise InputError("bad_filter", f"`before` is {before!r}, which no link on this page gave.")


def _entries(connection: Connection, rows: Sequence[totals.EventRow]) -> list[HistoryEntry]:
    related = totals.of_same_requests(connection, rows)
    measures = {totals.request_of(row): row for row in related if row["stability"] is not None}
    return [
        HistoryEntry(
            name=f"{row['stream']}/{row['seq']}",
            at_unix=row["at_unix"],
            received_unix=row["received_unix"],
            fields=msgspec.json.decode(row["payload"]),
            stability=measures.get(totals.request_of(row), {}).get("stability"),
            stability_id=measures.get(totals.request_of(row), {}).get("id"),
        )
        for row in rows
    ]
