"""A CSV table as people and spreadsheets save it, for signatures and manifests alike."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from paraph.errors import InputError
from paraph.files import as_text

SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 50
MAX_HEADER_CHARS = 4096
HEADING = re.compile(r"#? ?([^\W_]+)[\s_(\[/-]*(.*?)[\s)\]]*")  # a name, and perhaps a unit


@dataclass(frozen=True)
class Table:
    """The known columns that are present, and the line that each row came from."""

    cells: dict[str, list[str]]
    units: dict[str, str]  # "ms" for a column headed `t (ms)` or `t_ms`; mostly ""
    lines: list[int]


def _refuse(line: int, complaint: str) -> None:
    raise InputError("bad_file", f"line {line} {complaint}")


def read_table(
    data: bytes,
    required: Collection[str],
    optional: Collection[str],
    max_rows: int,
    aliases: Mapping[str, str],
    on_bad_row: Callable[[int, str], None] = _refuse,
) -> Table:
    """Skip title lines, empty rows and other columns; ignore the header's case and spacing.

    A row that cannot be split into the header's cells is skipped, if `on_bad_row` returns.
    """
    text = io.StringIO(as_text(data), newline=None)
    header_line, separator, header = _find_header(text, required, aliases)
    places = _place_columns(header, [*required, *optional])
    table = Table({name: [] for name in places}, {n: header[i][1] for n, i in places.items()}, [])
    for line, row in _rows(text, separator, header_line, on_bad_row):
        if len(table.lines) == max_rows:
            raise InputError("too_long", f"it holds more than the limit of {max_rows} rows")
        if any(row[len(header) :]):
            on_bad_row(line, f"has more cells than the header; quote any that holds {separator!r}")
        elif separator == " " and len(row) < len(header):  # which cell is missing cannot be told
            on_bad_row(line, "has fewer cells than the header has words")
        else:
            table.lines.append(line)
            for name, place in places.items():
                table.cells[name].append(row[place] if place < len(row) else "")
    if not table.lines:
        raise InputError("bad_file", "it has no rows under its header")
    return table


def _find_header(
    text: io.StringIO, required: Collection[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[tuple[str, str]]]:
    """Find the first line with every required column. Return its number, separator and headings."""
    missing = list(required)
    for number, line in enumerate(islice(text, MAX_TITLE_LINES), 1):
        for separator in SEPARATORS:
            [cells] = csv.reader(
                [line[:MAX_HEADER_CHARS].rstrip()], delimiter=separator, skipinitialspace=True
            )
            header = _headings(cells, aliases)
            absent = [name for name in required if name not in dict(header)]
            if not absent:
                return number, separator, header
            missing = min(missing, absent, key=len)
    raise InputError(
        "bad_file",
        f"it needs a header with the columns {', '.join(required)}; found no {', '.join(missing)}",
    )


def _headings(cells: list[str], aliases: Mapping[str, str]) -> list[tuple[str, str]]:
    """Split each cell into a name and a unit. An alias applies only if its name is absent."""
    plain = [" ".join(cell.casefold().replace("_", " ").split())[:80] for cell in cells]
    headings = [
        (match[1], match[2])
        if words not in aliases and (match := HEADING.fullmatch(words))
        else (words, "")
        for words in plain
    ]
    present = dict(headings)
    usable = {alias: name for alias, name in aliases.items() if name not in present}
    return [(usable.get(name, name), unit) for name, unit in headings]


def _place_columns(header: list[tuple[str, str]], known: list[str]) -> dict[str, int]:
    places = {}
    for name in known:
        # A plain `x` beside `x_tilt` is the position.
        found = [i for i, heading in enumerate(header) if heading == (name, "")] or [
            i for i, heading in enumerate(header) if heading[0] == name
        ]
        if len(found) > 1:
            raise InputError("bad_file", f"more than one column is headed {name}; keep one")
        if found:
            places[name] = found[0]
    # A misspelt optional column would otherwise be dropped in silence.
    absent = [name for name in known if name not in places]
    for name, _ in header:
        if name not in known and (meant := get_close_matches(name, absent, n=1, cutoff=0.75)):
            raise InputError("bad_file", f"the column {name!r} is unknown; is it {meant[0]}?")
    return places


def _rows(
    text: io.StringIO, separator: str, line: int, on_bad_row: Callable[[int, str], None]
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row after `line` with its line number, skipping empty rows and comments."""
    while True:
        before, start = line, text.tell()
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                line, start = before + reader.line_num, text.tell()
                cells = [cell.strip() for cell in row] if any(row) else []
                if any(cells) and not cells[0].startswith("# "):
                    yield line, cells
            return
        except csv.Error as error:
            # A quote that is never closed has swallowed later rows, so go back for them.
            line += 1
            on_bad_row(line, f"is not valid CSV: {error}")
            text.seek(start)
            text.readline()
