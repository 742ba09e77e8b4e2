"""`paraph cohort`: the background population that claimed models are compared with."""

import json
from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.options import JsonOption
from paraph.cli.outputs import check_output


def command(
    output: Annotated[Path, typer.Option("--output", "--out", "-o", help="The file to write.")],
    manifests: Annotated[
        list[Path] | None, typer.Argument(help="Real signers. Without any, synthetic ones.")
    ] = None,
    signers: Annotated[
        int | None,
        typer.Option(min=1, help="How many.", show_default="every writer, or 50 synthetic signers"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another set of synthetic signers.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Build a cohort from manifests, or from synthetic signers."""
    check_output(output, inputs=manifests or [])

    from paraph.drivers.formats.model_files import read_calibration, write_cohort
    from paraph.evaluation.cohorts import SYNTHETIC_SIGNERS, casual_cohort, synthetic_cohort
    from paraph.evaluation.manifest import by_writer, read_manifest

    if manifests:
        writers = [writer for path in manifests for writer in by_writer(read_manifest(path))]
        cohort = casual_cohort(writers[:signers])
    else:
        cohort = synthetic_cohort(signers or SYNTHETIC_SIGNERS, seed)
    write_cohort(output, cohort)
    count = len(cohort.models)
    if as_json:
        print(json.dumps({"path": str(output), "cohort": cohort.version, "signers": count}))
        return
    print(f"Wrote cohort {cohort.version} of {count} signers to {output}.")
    if read_calibration(None).cohort != cohort.version:
        print("Decisions with it need their own calibration: see `paraph calibrate --help`.")
