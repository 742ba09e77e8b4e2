"""Reads the list of a corpus's files: whose signature each is, and whether it is genuine."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from paraph.drivers.formats import Format, format_named, read_signature
from paraph.drivers.formats.table import read_table
from paraph.errors import InputError
from paraph.files import naming, read_bounded
from paraph.models.signature import Signature

MAX_BYTES = 64 * 2**20
MAX_ROWS = 200_000  # the largest public corpus has 70,000 signatures
MAX_UNSPLIT_ROWS = 5000  # with more, the file is not the table that its header promises
REQUIRED = ("path", "writer", "label")
OPTIONAL = ("format", "session", "forger")


@dataclass(frozen=True)
class Entry:
    """One row. For a forgery, `writer` is the person whose signature was imitated."""

    path: Path
    listed_path: str  # as the manifest spells it
    format: Format | None
    writer: str
    genuine: bool
    session: str = ""
    forger: str = ""
    line: int = 0

    def read(self) -> Signature:
        return read_signature(self.path, self.format)


@dataclass(frozen=True)
class Writer:
    """One person's signatures and the forgeries of them, each in capture order."""

    name: str
    genuine: tuple[Entry, ...]
    forgeries: tuple[Entry, ...]


@dataclass(frozen=True)
class BadRow:
    line: int
    writer: str  # empty if the row does not say
    message: str  # it names the line


def read_manifest(path: str | PathLike[str]) -> list[Entry]:
    """Return the rows in order, without opening the signature files."""
    entries, bad_rows = read_rows(path)
    with naming(path):
        if bad_rows:
            raise InputError("bad_manifest", bad_rows[0].message)
        _check_repeats(entries)
    return entries


def read_rows(path: str | PathLike[str]) -> tuple[list[Entry], list[BadRow]]:
    """Return the sound rows and the others. Raise only if the file as a whole cannot be read."""
    folder, entries, bad_rows = Path(path).parent, [], []

    def note_bad_row(line: int, complaint: str) -> None:
        bad_rows.append(BadRow(line, "", f"line {line} {complaint}"))
        if len(bad_rows) > MAX_UNSPLIT_ROWS:
            raise InputError("bad_manifest", f"{bad_rows[0].message}; many later rows are bad too")

    with naming(path):
        data = read_bounded(Path(path), MAX_BYTES)
        try:
            table = read_table(data, REQUIRED, OPTIONAL, MAX_ROWS, {}, note_bad_row)
        except InputError as error:
            if bad_rows and error.code == "bad_file":  # no row is left, and this is the cause
                raise InputError("bad_manifest", bad_rows[0].message) from None
            raise
    for row, line in enumerate(table.lines):
        cells = {name: column[row] for name, column in table.cells.items()}
        try:
            entries.append(_entry(folder, cells, line))
        except InputError as error:
            bad_rows.append(BadRow(line, cells["writer"], f"line {line}: {error}"))
    return entries, sorted(bad_rows, key=lambda bad: bad.line)


def by_writer(entries: Iterable[Entry]) -> list[Writer]:
    """The writers, in the order in which they first appear."""
    grouped: dict[str, list[Entry]] = {}
    for entry in entries:
        grouped.setdefault(entry.writer, []).append(entry)
    return [
        Writer(
            name,
            genuine=tuple(entry for entry in own if entry.genuine),
            forgeries=tuple(entry for entry in own if not entry.genuine),
        )
        for name, own in grouped.items()
    ]


def _entry(folder: Path, cells: dict[str, str], line: int) -> Entry:
    for name in REQUIRED:
        if not cells[name]:
            raise InputError("bad_manifest", f"{name} is empty")
    label = cells["label"].lower()
    if label not in ("genuine", "forgery"):
        raise InputError("bad_manifest", f"label is {label[:40]!r}, but must be genuine or forgery")
    if "\0" in cells["path"]:
        raise InputError("bad_manifest", "path holds a NUL character")
    return Entry(
        path=folder / cells["path"].replace("\\", "/"),
        listed_path=cells["path"],
        format=format_named(cells["format"]) if cells.get("format") else None,
        writer=cells["writer"],
        genuine=label == "genuine",
        session=cells.get("session", ""),
        forger=cells.get("forger", ""),
        line=line,
    )


def _check_repeats(entries: list[Entry]) -> None:
    """Refuse mistakes that would distort error rates: a repeated file, or a misspelt writer."""
    first_lines: dict[tuple[str, Path], int] = {}
    spellings: dict[str, str] = {}
    for entry in entries:
        line = entry.line
        first_line = first_lines.setdefault((entry.writer, entry.path), line)
        if first_line != line:
            raise InputError("bad_manifest", f"line {line} repeats line {first_line}; remove one")
        plain = " ".join(entry.writer.casefold().split()).lstrip("0")
        spelling = spellings.setdefault(plain, entry.writer)
        if spelling != entry.writer:
            raise InputError(
                "bad_manifest",
                f"line {line}: is writer {entry.writer!r} the same as {spelling!r}? "
                "Use one spelling, or names that differ more",
            )
