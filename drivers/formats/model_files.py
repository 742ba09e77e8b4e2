"""Templates, cohorts and calibrations on disk."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TypeVar

from paraph.drivers.formats import EXTENSIONS
from paraph.errors import InputError
from paraph.files import naming, read_bounded, write_private
from paraph.models.calibration import (
    Calibration,
    decode_calibration,
    default_calibration,
    encode_calibration,
)
from paraph.models.hmm.cohort import Cohort, decode_cohort, default_cohort, encode_cohort
from paraph.models.template import Template, decode_template, encode_template

MAX_BYTES = 32 * 2**20

Value = TypeVar("Value")


def read_template(path: str | PathLike[str]) -> Template:
    return _read(path, decode_template)


def read_cohort(path: str | PathLike[str] | None) -> Cohort:
    """Read a cohort. Without a path, return the one that ships with paraph."""
    return default_cohort() if path is None else _read(path, decode_cohort)


def read_calibration(path: str | PathLike[str] | None) -> Calibration:
    """Read a calibration. Without a path, return the one that ships with paraph."""
    return default_calibration() if path is None else _read(path, decode_calibration)


def write_template(path: str | PathLike[str], template: Template) -> None:
    _write(Path(path), encode_template(template), decode_template)


def write_cohort(path: str | PathLike[str], cohort: Cohort) -> None:
    _write(Path(path), encode_cohort(cohort), decode_cohort)


def write_calibration(path: str | PathLike[str], calibration: Calibration) -> None:
    _write(Path(path), encode_calibration(calibration), decode_calibration)


def _read(path: str | PathLike[str], decode: Callable[[bytes], Value]) -> Value:
    with naming(path):
        return decode(read_bounded(Path(path), MAX_BYTES))


def _write(path: Path, data: bytes, decode: Callable[[bytes], object]) -> None:
    """Write the file, but never over a signature or manifest, as `--template *.csv` would."""
    with naming(path):
        if path.suffix.lower() in EXTENSIONS and path.is_file() and path.stat().st_size:
            try:
                decode(read_bounded(path, MAX_BYTES))
            except InputError as error:
                raise InputError(
                    "file_exists", f"not replaced ({error}); name another file, or remove it"
                ) from error
        write_private(path, data)
