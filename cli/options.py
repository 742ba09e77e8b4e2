"""Options that several commands share. Nothing here loads a numerical library."""

from typing import Annotated

import typer

from paraph.drivers.formats import Format

FormatOption = Annotated[
    Format | None,
    typer.Option(
        "--format",
        case_sensitive=False,
        help="The signature files' format. Without it, the extension decides.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
