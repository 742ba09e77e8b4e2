"""Signature files. Each format's module turns bytes into a `Signature`; this one does the I/O.

Those modules need numpy, so they are imported on use: the command line names the formats in its
help without loading it.
"""

from __future__ import annotations

from enum import StrEnum
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from paraph.models.errors import InputError

if TYPE_CHECKING:
    from paraph.models.signature import Signature


class Format(StrEnum):
    CSV = "csv"
    ISO = "iso"
    SIGNATURE_PAD = "signature-pad"
    SVC = "svc"
    SUSIG = "susig"
    MCYT_TEXT = "mcyt-text"
    MCYT_FPG = "mcyt-fpg"


def read_signature(path: str | PathLike[str], format: str | None = None) -> Signature:
    from paraph.drivers.formats import corpora

    data = Path(path).read_bytes()
    if format is None:
        suffix = Path(path).suffix.lower()
        format = "susig" if suffix == ".sig" else "svc" if corpora.is_svc(data) else "mcyt-text"
    try:
        return {
            "svc": corpora.decode_svc,
            "susig": corpora.decode_susig,
            "mcyt-text": corpora.decode_mcyt_text,
            "mcyt-fpg": corpora.decode_mcyt_fpg,
        }[format](data)
    except InputError as error:
        raise InputError(error.code, f"{path}: {error}") from error
