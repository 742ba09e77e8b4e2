"""Decisions and measurements as the page lists and draws them."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select

from paraph.office.tables import events

WIDTH, HEIGHT = 600, 150

HistoryEntry = dict[str, Any]  # It holds an event's fields, and `at_unix`.


def latest_decisions(connection: Connection, limit: int) -> list[HistoryEntry]:
    return _entries(connection, limit, events.c.outcome.is_not(None))


def of_customer(connection: Connection, name: str, limit: int) -> list[HistoryEntry]:
    """Sort by time, newest first, because a box that was offline sends its events late."""
    entries = _entries(connection, limit, events.c.customer == name)
    return sorted(entries, key=lambda entry: entry["at_unix"], reverse=True)


def _entries(connection: Connection, limit: int, condition: Any) -> list[HistoryEntry]:
    latest = select(events.c.at_unix, events.c.payload).where(condition)
    rows = connection.execute(latest.order_by(events.c.id.desc()).limit(limit))
    return [msgspec.json.decode(payload) | {"at_unix": at_unix} for at_unix, payload in rows]


class Chart(Struct, frozen=True):
    """Values over time, in the units of an SVG that is WIDTH by HEIGHT."""

    entries: Sequence[HistoryEntry]  # The oldest comes first.
    low: float
    high: float

    def x(self, entry: HistoryEntry) -> float:
        first, last = self.entries[0]["at_unix"], self.entries[-1]["at_unix"]
        share: float = (entry["at_unix"] - first) / (last - first) if last > first else 0.5
        return round(WIDTH * share, 1)

    def y(self, value: float) -> float:
        return round(HEIGHT * (self.high - value) / ((self.high - self.low) or 1), 1)

    def line(self, field: str) -> str:
        return " ".join(f"{self.x(entry)},{self.y(entry[field])}" for entry in self.entries)


def chart(
    history: list[HistoryEntry], fields: Sequence[str], span: tuple[float, float] | None = None
) -> Chart | None:
    drawn = [
        entry
        for entry in reversed(history)
        if all(isinstance(entry.get(field), int | float) for field in fields)
    ]
    values = [entry[field] for entry in drawn for field in fields]
    return Chart(drawn, *(span or (min(values), max(values)))) if drawn else None
