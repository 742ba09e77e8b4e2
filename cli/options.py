"""Options that several commands share. Nothing here loads a numerical library."""

from pathlib import Path
from typing import Annotated

import typer

from paraph.drivers.formats import Format
from paraph.errors import InputError
from paraph.models.policy import Engine, Policy

FormatOption = Annotated[
    Format | None,
    typer.Option(
        "--format",
        case_sensitive=False,
        metavar="FORMAT",
        help=f"The input format: {', '.join(Format)}. Without it, the extension decides.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]
AgainstOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="Compare with this file, not with each other. Repeatable."),
]
EngineOption = Annotated[
    Engine, typer.Option(help="fused weighs all the evidence; hmm uses only the 2003 paper's HMM.")
]
PolicyOption = Annotated[
    Policy, typer.Option(help="The threshold: strict lets in fewer forgers and fewer customers.")
]
CohortOption = Annotated[
    Path | None, typer.Option(help="A file from `paraph cohort`, in place of the shipped one.")
]
CalibrationOption = Annotated[
    Path | None, typer.Option(help="A file from `paraph calibrate`, in place of the shipped one.")
]
ReportOption = Annotated[
    Path | None, typer.Option(help="Write the figures and a DET plot into this folder.")
]
ConfigOption = Annotated[Path, typer.Option("--config", help="The configuration file, in TOML.")]


def checked_id(value: str) -> str:
    """Refuse an id that no request could carry."""
    import msgspec

    from paraph.daemon.wire.operations import Text

    try:
        return str(msgspec.json.decode(msgspec.json.encode(value), type=Text))
    except ValueError:
        message = f"{value[:140]!r} is not 1 to 128 characters without control characters"
        raise InputError("bad_id", message) from None
