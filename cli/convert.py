"""`paraph convert`: a signature file in another format."""

from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.options import FormatOption
from paraph.drivers.formats import Format, read_signature, write_signature


def command(
    source: Annotated[Path, typer.Argument(metavar="IN", help="The signature file to read.")],
    target: Annotated[
        Path, typer.Argument(metavar="OUT", help="A .csv, .iso, .json, .png or .svg file.")
    ],
    format: FormatOption = None,
    to: Annotated[
        Format | None,
        typer.Option(
            case_sensitive=False,
            metavar="csv|iso|signature-pad|png|svg",
            help="OUT's format. Without it, the extension decides.",
        ),
    ] = None,
) -> None:
    """Convert a signature file to CSV, ISO/IEC 19794-7, signature_pad's JSON, or a picture."""
    write_signature(target, read_signature(source, format), to)
