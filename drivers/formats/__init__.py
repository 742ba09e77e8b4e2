"""Signature files. Each format's module works on bytes; this one chooses it and does the I/O.

Those modules need numpy, so they are imported on use: the command line names the formats in its
help without loading it.
"""

from __future__ import annotations

from enum import StrEnum
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from paraph.errors import InputError
from paraph.files import naming, read_bounded, write_private

if TYPE_CHECKING:
    from paraph.models.signature import Signature

MAX_FILE_BYTES = 16 * 2**20  # twice the most samples allowed, as indented JSON


class Format(StrEnum):
    CSV = "csv"
    ISO = "iso"
    SIGNATURE_PAD = "signature-pad"
    SVC = "svc"
    SUSIG = "susig"
    MCYT_TEXT = "mcyt-text"
    MCYT_FPG = "mcyt-fpg"
    PNG = "png"
    SVG = "svg"


EXTENSIONS = {
    ".csv": Format.CSV,
    ".tsv": Format.CSV,
    ".iso": Format.ISO,
    ".sdi": Format.ISO,
    ".sign": Format.ISO,
    ".json": Format.SIGNATURE_PAD,
    ".svc": Format.SVC,
    ".sig": Format.SUSIG,
    ".txt": Format.MCYT_TEXT,  # or SVC, which is recognised by its content
    ".fpg": Format.MCYT_FPG,
    ".png": Format.PNG,
    ".svg": Format.SVG,
}


def format_named(name: str) -> Format:
    try:
        return Format(name.lower().replace("_", "-"))
    except ValueError:
        raise InputError(
            "unknown_format", f"{name!r} is not a format; use one of {', '.join(Format)}"
        ) from None


def read_signature(path: str | PathLike[str], format: str | None = None) -> Signature:
    """Read a signature file. Without `format`, the extension decides.

    Raises InputError, with the path in its message, for a file that cannot be used.
    """
    from paraph.drivers.formats import corpora, iso, signature_csv, signature_pad

    decoders = {
        Format.CSV: signature_csv.decode,
        Format.ISO: iso.decode,
        Format.SIGNATURE_PAD: signature_pad.decode,
        Format.SVC: corpora.decode_svc,
        Format.SUSIG: corpora.decode_susig,
        Format.MCYT_TEXT: corpora.decode_mcyt_text,
        Format.MCYT_FPG: corpora.decode_mcyt_fpg,
    }
    with naming(path):
        data = read_bounded(Path(path), MAX_FILE_BYTES)
        chosen = _choose(Path(path), format)
        if not format and chosen is Format.MCYT_TEXT and corpora.is_svc(data):
            chosen = Format.SVC
        if chosen not in decoders:
            raise InputError("unknown_format", "a picture holds no timing, so it cannot be read")
        return decoders[chosen](data)


def write_signature(
    path: str | PathLike[str], signature: Signature, format: str | None = None
) -> None:
    """Write a signature file or a picture, which only its owner can read.

    The corpora's formats cannot be written, and a picture cannot be read back.
    """
    from paraph.drivers.formats import iso, picture, signature_csv, signature_pad

    encoders = {
        Format.CSV: signature_csv.encode,
        Format.ISO: iso.encode,
        Format.SIGNATURE_PAD: signature_pad.encode,
        Format.PNG: picture.encode_png,
        Format.SVG: picture.encode_svg,
    }
    with naming(path):
        chosen = _choose(Path(path), format)
        if chosen not in encoders:
            raise InputError(
                "unknown_format", f"{chosen} cannot be written; use .csv, .iso, .json, .png or .svg"
            )
        write_private(Path(path), encoders[chosen](signature))


def _choose(path: Path, format: str | None) -> Format:
    if format:
        return format_named(format)
    if path.suffix.lower() not in EXTENSIONS:
        raise InputError(
            "unknown_format",
            f"its extension does not tell the format; name one of {', '.join(Format)}",
        )
    return EXTENSIONS[path.suffix.lower()]
