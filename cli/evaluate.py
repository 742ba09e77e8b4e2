"""`paraph evaluate`: error rates on a corpus."""

from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.options import CalibrationOption, JsonOption, PolicyOption, ReportOption
from paraph.cli.outputs import check_output, prepare_report, table_console
from paraph.evaluation.protocols import EvaluationProtocol
from paraph.files import naming, write_private
from paraph.models.policy import Engine, Policy


def command(
    manifest: Annotated[Path, typer.Argument(help="A CSV that lists the corpus's files.")],
    engine: Annotated[
        Engine | None,
        typer.Option(show_default="fused; hmm under ortega2003 with an uncalibrated cohort"),
    ] = None,
    protocol: Annotated[
        EvaluationProtocol, typer.Option(help="Which signatures enrol, and which are tried.")
    ] = EvaluationProtocol.FIELD,
    cohort: Annotated[
        str | None,
        typer.Option(help="A file from `paraph cohort`, a manifest, `skilled` or `none`."),
    ] = None,
    calibration: CalibrationOption = None,
    policy: PolicyOption = Policy.STANDARD,
    scores: Annotated[Path | None, typer.Option(help="Write every trial to this CSV.")] = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure error rates on the signatures that a manifest lists."""
    # Check the output paths now, so that a mistake does not show only after minutes of scoring.
    if report:
        prepare_report(report)
    if scores:
        check_output(scores, inputs=[manifest, cohort, calibration])

    from paraph.evaluation.experiment import evaluate
    from paraph.evaluation.reports import evaluation_report as reporting

    evaluation = evaluate(manifest, protocol, engine, cohort, calibration, policy)
    if as_json:
        print(reporting.as_json(evaluation))
    else:
        table_console().print(reporting.as_tables(evaluation))
    if scores:
        with naming(scores):
            write_private(scores, reporting.scores_csv(evaluation.results))
    if report:
        with naming(report):
            reporting.write_report(report, evaluation)
