"""Checks a command's output paths before its long work starts, and sets up its console."""

import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console

from paraph.errors import InputError, ParaphError
from paraph.files import naming


def require_matplotlib() -> None:
    if not find_spec("matplotlib"):
        raise ParaphError("missing_extra", "pictures need matplotlib: pip install 'paraph[plot]'")


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("unknown_format", f"{path}: name a .png, .svg or .pdf file")
    require_matplotlib()
    return path.suffix.lower().removeprefix(".")


def prepare_report(folder: Path) -> None:
    require_matplotlib()
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def check_output(path: Path, inputs: Sequence[Path | str | None]) -> None:
    with naming(path):
        if path.is_dir() or path.resolve() in [Path(name).resolve() for name in inputs if name]:
            raise InputError("file_exists", "it is a folder or an input; name another file")
        if not path.exists():
            tempfile.TemporaryFile(dir=path.parent).close()


def table_console() -> Console:
    """Return a console that is wide enough to show every figure in full."""
    console = Console()
    console.width = max(console.width, 80) if console.is_terminal else 200
    return console


def printable(text: str) -> str:
    """Escape what could steer the terminal, because the text comes from a user's file."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
