"""`paraph enrol`: a template from signature files."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import paraph
from paraph.cli.options import FormatOption, JsonOption


def command(
    files: Annotated[list[Path], typer.Argument(help="3 to 10 signatures of one person.")],
    template: Annotated[Path, typer.Option(help="The template file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Skip the quality checks.")] = False,
    format: FormatOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build one person's template from signature files."""
    from paraph.models.quality import measure_quality

    learnt = paraph.enrol(files, force=force, format=format)
    quality = measure_quality(learnt.references)
    paraph.save_template(template, learnt)
    if as_json:
        print(json.dumps({"template": str(template), "references": len(files), **asdict(quality)}))
    else:
        print(
            f"Enrolled {len(files)} signatures in {template}: "
            f"complexity {quality.complexity:.1f}, consistency {quality.consistency:.2f}"
        )
