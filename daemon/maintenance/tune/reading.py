"""Reads decisions from JSON Lines, as `paraph audit` does, or from the office's CSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import IO, Annotated, Any

import msgspec
from msgspec import Meta, Struct

from paraph.daemon.maintenance.audit.exports import parse_line, read_lines
from paraph.daemon.wire.chain import SignedEvent
from paraph.errors import InputError

CSV_COLUMNS = (
    "type", "site", "device", "epoch", "seq", "time", "blanked", "customer", "transaction",
    "outcome", "reason", "verdict_reason", "score", "false_accept_percent", "pad", "signers",
    "channels", "engine", "calibration",
)  # fmt: skip
_CSV_HEADER = re.compile(rb'"?\w+ *"?([,;\t])')


class Versions(Struct, frozen=True, gc=False):
    engine: str = ""
    calibration: str = ""


class RecordedEvent(Struct, frozen=True, gc=False):
    """Only what tuning needs. The fields from `customer` on are a decision's."""

    type: str
    site: str
    device: str
    epoch: str
    seq: Annotated[int, Meta(ge=1, le=2**53)]
    time: datetime
    blanked: bool = False
    customer: str | None = None
    transaction: str | None = None
    outcome: str | None = None
    reason: str | None = None
    verdict_reason: str | None = None
    score: Annotated[float, Meta(ge=-1e300, le=1e300)] | None = None
    false_accept_percent: float | None = None
    pad: str | None = None
    signers: Annotated[int, Meta(ge=0, le=100)] | None = None
    channels: frozenset[str] | None = None
    versions: Versions | None = None


_decode = msgspec.json.Decoder(RecordedEvent, strict=False).decode


def read_events(file: IO[bytes]) -> Iterator[RecordedEvent | InputError]:
    """Yield each event, and an error for each line that cannot be read. Skip other traffic."""
    lines = read_lines(file)
    if not (first := next(lines, None)):
        return
    if header := _CSV_HEADER.match(first[1]):
        yield from _from_csv(chain([first], lines), header[1].decode())
        return
    for number, line in chain([first], lines):
        try:
            if event := _from_json(line):
                yield event
        except (InputError, ValueError) as error:
            hint = "; a CSV must begin with its header" * (number == first[0])
            yield InputError("unreadable", f"line {number}: {error}{hint}")


def _from_json(line: bytes) -> RecordedEvent | None:
    with suppress(ValueError, RecursionError):  # Most lines are plain, and this is much quicker.
        return _decode(line)
    found = parse_line(line)
    return _decode(found.encode()) if isinstance(found, SignedEvent) else None


def _from_csv(
    lines: Iterable[tuple[int, bytes]], separator: str
) -> Iterator[RecordedEvent | InputError]:
    number = 0

    def texts() -> Iterator[str]:
        nonlocal number
        for number, line in lines:  # noqa: B007
            yield line.decode(errors="surrogateescape")

    rows = csv.reader(texts(), delimiter=separator, skipinitialspace=True)
    try:
        header = [name.strip().lower() for name in next(rows)]
        if missing := [name for name in CSV_COLUMNS if name not in header]:
            message = f"it has no column {', '.join(missing)}; export the events from the office"
            raise InputError("bad_file", message)
        places = [(name, header.index(name)) for name in CSV_COLUMNS]
        for row in filter(any, rows):
            try:
                yield _from_cells({name: row[at] for name, at in places if row[at : at + 1]})
            except ValueError as error:
                yield InputError("unreadable", f"line {number}: {error}")
    except csv.Error as error:
        raise InputError("bad_file", f"line {number} is not valid CSV: {error}") from None


def _from_cells(cells: dict[str, str]) -> RecordedEvent:
    """The export puts a tab or an apostrophe before text that a spreadsheet would change."""
    fields: dict[str, Any] = {
        name: cell.removeprefix("\t").removeprefix("'") for name, cell in cells.items() if cell
    }
    for name in fields.keys() & {"score", "false_accept_percent"}:
        fields[name] = float(fields[name].replace(",", "."))
    if "signers" in fields:  # An empty cell then means that only the position was compared.
        fields["channels"] = fields.get("channels", "").split()
    fields["versions"] = fields
    return msgspec.convert(fields, RecordedEvent, strict=False)
