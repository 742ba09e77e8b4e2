"""Events as JSON Lines, which `paraph audit` can check, and as CSV."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import msgspec
from sqlalchemy import Row, select, tuple_

from paraph.office.database import OfficeDatabase
from paraph.office.filters import EventFilter
from paraph.office.tables import events

PAGE = 1000
COLUMNS = (
    "time", "site", "device", "epoch", "seq", "type", "request_id", "customer", "transaction",
    "action", "outcome", "reason", "score", "threshold", "global", "template_version",
    "from_cache", "blanked", "verdict", "verdict_reason", "differed_most", "clock_synced",
    "placed_time", "prompt", "prompt_shown", "document", "signer", "false_accept_percent",
    "pad", "signers", "channels", "engine", "calibration",
)  # fmt: skip

# A spreadsheet may take such a text for a number, a date, a time or a truth value.
_CONVERTIBLE = re.compile(
    r"(?=.*\d)(?!')([\W\de]|[ap]m|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+)+"
    r"|\s*(true|false)\s*",
    re.IGNORECASE,
)


class ExportFormat(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    SPREADSHEET = "spreadsheet"  # This CSV has a byte-order mark, and protects leading zeros.


def export(database: OfficeDatabase, kind: ExportFormat, **wanted: str | None) -> Iterator[bytes]:
    """Yield each box's events in order. `wanted` is what `EventFilter.parse` reads."""
    pages = _pages(database, EventFilter.parse(wanted))
    if kind is ExportFormat.JSONL:
        return (b"".join(row.payload + b"\n" for row in page) for page in pages)
    return as_csv(COLUMNS, (map(_values, page) for page in pages), kind=kind)


def as_csv(
    columns: Sequence[str], pages: Iterable[Iterable[Iterable[object]]], *, kind: ExportFormat
) -> Iterator[bytes]:
    for_spreadsheet = kind is ExportFormat.SPREADSHEET
    cell = _spreadsheet_cell if for_spreadsheet else _cell
    yield (codecs.BOM_UTF8 if for_spreadsheet else b"") + _lines([columns])
    for page in pages:
        yield _lines(map(cell, row) for row in page)


def rfc_3339(unix_s: float) -> str:
    moment = datetime.fromtimestamp(unix_s, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _pages(database: OfficeDatabase, wanted: EventFilter) -> Iterator[Sequence[Row[Any]]]:
    """Each page has its own transaction, so that a slow reader holds up no erasure."""
    place = (events.c.stream, events.c.seq)
    chosen = select(*place, events.c.at_unix, events.c.payload).where(*wanted.conditions())
    chosen = chosen.order_by(*place).limit(PAGE)
    last = ("", 0)
    while True:
        with database.reading() as connection:
            rows: Sequence[Any] = connection.execute(chosen.where(tuple_(*place) > last)).all()
        yield rows
        if len(rows) < PAGE:
            return
        last = (rows[-1].stream, rows[-1].seq)


def _values(row: Row[Any]) -> list[object]:
    fields = msgspec.json.decode(row.payload) | {"placed_time": rfc_3339(row.at_unix)}
    if isinstance(versions := fields.get("versions"), dict):
        fields = versions | fields
    if isinstance(channels := fields.get("channels"), list):
        fields["channels"] = " ".join(map(str, channels))
    return [fields.get(name) for name in COLUMNS]


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula, so that gets an apostrophe."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@", "'"))
    return f"'{value}" if formula else value


def _spreadsheet_cell(value: object) -> object:
    """A tab keeps 000123 as text. A formula would not do, as LibreOffice shows it unevaluated."""
    cell = _cell(value)
    return f"\t{cell}" if isinstance(cell, str) and _CONVERTIBLE.fullmatch(cell) else cell


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    """All text is quoted, so a spreadsheet that splits at semicolons starts no cell inside it."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()
