"""`paraph calibrate`: the fusion's weights and the thresholds, from corpora."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.options import CohortOption, JsonOption, ReportOption
from paraph.cli.outputs import check_output, prepare_report, table_console


def command(
    manifests: Annotated[list[Path], typer.Argument(help="Corpora with skilled forgeries.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "--out", "-o", help="The file to write. Without it, only report."),
    ] = None,
    cohort: CohortOption = None,
    study: Annotated[
        bool,
        typer.Option(
            "--study", help="Also try other pads, mishaps, copies, `confirm` and less evidence."
        ),
    ] = False,
    unseen: Annotated[
        list[Path] | None, typer.Option(help="A corpus to measure on, but not to fit on.")
    ] = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Refit the fusion and the thresholds, and test them on writers and pads held out."""
    if report:
        prepare_report(report)
    if output:
        check_output(output, inputs=[*manifests, *(unseen or []), cohort])

    import msgspec

    from paraph.drivers.formats.model_files import read_cohort, write_calibration
    from paraph.evaluation.calibration.fitting import calibrate
    from paraph.evaluation.calibration.guards import count_guard_errors
    from paraph.evaluation.calibration.measuring import measure_corpora, read_corpora
    from paraph.evaluation.calibration.scenarios import FOR_FITTING, FOR_STUDY
    from paraph.evaluation.calibration.validation import judge_unseen, validate
    from paraph.evaluation.reports.validation_report import as_tables, plot_held_out
    from paraph.files import naming
    from paraph.models.verifier import Verifier

    background = read_cohort(cohort)
    corpora, others = read_corpora(manifests), read_corpora(unseen or [])
    batches = measure_corpora(corpora, FOR_FITTING + FOR_STUDY * study, background)
    calibration = calibrate(corpora, batches, background)
    if output:
        write_calibration(output, calibration)
    validation, field = validate(corpora, batches, study)
    if others:
        validation = replace(validation, unseen=judge_unseen(others, background, calibration))
    if study:
        verifier = Verifier(cohort=background, calibration=calibration)
        validation = replace(validation, guards=count_guard_errors(corpora + others, verifier))
    figures = msgspec.json.encode({"calibration": calibration.version, **vars(validation)})
    if as_json:
        print(figures.decode())
    else:
        table_console().print(*as_tables(validation))
        print(f"Calibration {calibration.version}" + (f" is in {output}." if output else "."))
    if report:
        with naming(report):
            (report / "report.json").write_bytes(figures + b"\n")
            plot_held_out(field, report / "det.png")
