"""`paraph plot`: signatures, their strokes and their stability as a picture."""

from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.options import AgainstOption, FormatOption
from paraph.cli.outputs import picture_format
from paraph.errors import InputError
from paraph.files import naming, write_private

MAX_FILES = 30


def command(
    files: Annotated[list[str], typer.Argument(help="Signatures of one person, one row each.")],
    against: AgainstOption = None,
    output: Annotated[
        Path, typer.Option("--output", "--out", "-o", help="A .png, .svg or .pdf file to write.")
    ] = Path("paraph-plot.png"),
    format: FormatOption = None,
) -> None:
    """Draw the ink by local stability, the speed with its lognormals, and the time functions."""
    kind = picture_format(output)
    if len(files) > MAX_FILES:
        raise InputError("too_large", f"one picture holds at most {MAX_FILES} signatures")

    from paraph.evaluation.reports.signature_plot import draw_signatures
    from paraph.evaluation.stability import compare_files, extract_file

    references = [extract_file(path, format) for path in against or []]
    drawn = [extract_file(path, format) for path in files]
    picture = draw_signatures(drawn, list(compare_files(drawn, references)), kind)
    with naming(output):
        write_private(output, picture)  # the picture would help a forger
    print(f"Wrote {output}")
