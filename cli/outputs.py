"""Checks on where a command will write, made before its long work rather than after."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

from paraph.drivers.formats.disk import naming
from paraph.models.errors import ParaphError


def require_matplotlib() -> None:
    if not find_spec("matplotlib"):
        raise ParaphError("missing_extra", "pictures need matplotlib: pip install 'paraph[plot]'")


def prepare_report(folder: Path) -> None:
    require_matplotlib()
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
