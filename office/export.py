"""Events as JSON Lines, which `paraph audit` can check, and as CSV for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator
from enum import StrEnum

import msgspec
from sqlalchemy import select, tuple_

from paraph.office.database import OfficeDatabase
from paraph.office.tables import events

PAGE = 1000
COLUMNS = (
    "time", "site", "device", "epoch", "seq", "type", "request_id", "customer", "transaction",
    "action", "outcome", "reason", "score", "threshold", "global", "template_version",
    "from_cache", "blanked",
)  # fmt: skip


class ExportFormat(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def export(database: OfficeDatabase, kind: ExportFormat, **wanted: str | None) -> Iterator[bytes]:
    """Yield each box's events in order. `wanted` may name a `site`, `device` or `customer`."""
    if kind is ExportFormat.CSV:
        yield _csv([COLUMNS])
    for page in _pages(database, wanted):
        if kind is ExportFormat.CSV:
            bodies = (msgspec.json.decode(payload) for payload in page)
            yield _csv([_cell(body.get(name)) for name in COLUMNS] for body in bodies)
        else:
            yield b"\n".join(page) + b"\n"


def _pages(database: OfficeDatabase, wanted: dict[str, str | None]) -> Iterator[list[bytes]]:
    """Each page has its own transaction, so that a slow reader holds up no erasure."""
    place = (events.c.stream, events.c.seq)
    chosen = select(*place, events.c.payload).order_by(*place).limit(PAGE)
    chosen = chosen.where(*(events.c[name] == value for name, value in wanted.items() if value))
    last = ("", 0)
    while True:
        with database.reading() as connection:
            rows = connection.execute(chosen.where(tuple_(*place) > last)).all()
        if not rows:
            return
        yield [row.payload for row in rows]
        last = (rows[-1].stream, rows[-1].seq)


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula, so that gets an apostrophe."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@", "'"))
    return f"'{value}" if formula else value


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    """All text is quoted, so a spreadsheet that splits at semicolons starts no cell inside it."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()
