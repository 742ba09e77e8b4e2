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

    def read(self) -> Signature:
        return read_signature(self.path, self.format)


@dataclass(frozen=True)
class Writer:
    """One person's signatures and the forgeries of them, each in capture order."""

    name: str
    genuine: tuple[Entry, ...]
    forgeries: tuple[Entry, ...]


def read_manifest(path: str | PathLike[str]) -> list[Entry]:
    """Return the rows in order, without opening the signature files."""
    with naming(path):
        table = read_table(read_bounded(Path(path), MAX_BYTES), REQUIRED, OPTIONAL, MAX_ROWS, {})
        folder = Path(path).parent
        entries = {}
        for row, line in enumerate(table.lines):
            with naming(f"line {line}"):
                cells = {name: column[row] for name, column in table.cells.items()}
                entries[line] = _entry(folder, cells)
        _check_repeats(entries)
    return list(entries.values())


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


def _entry(folder: Path, cells: dict[str, str]) -> Entry:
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
    )


def _check_repeats(entries: dict[int, Entry]) -> None:
    """Refuse mistakes that would distort error rates: a repeated file, or a misspelt writer."""
    first_lines: dict[tuple[str, Path], int] = {}
    spellings: dict[str, str] = {}
    for line, entry in entries.items():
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
