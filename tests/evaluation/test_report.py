import csv
from pathlib import Path

import pytest

from paraph.errors import InputError
from paraph.evaluation.experiment import Conditions, Evaluation
from paraph.evaluation.figures import compute_figures
from paraph.evaluation.manifest import Entry
from paraph.evaluation.protocols import EvaluationProtocol, Kind, Plan, Trial
from paraph.evaluation.reports.det_plot import plot_det
from paraph.evaluation.reports.evaluation_report import scores_csv, write_report
from paraph.evaluation.trials import Scored, WriterResult
from paraph.models.policy import Engine, Policy


def outcome(writer, *rows):
    trials = [Trial(Entry(Path(path), path, None, writer, True), kind) for path, kind, _ in rows]
    return WriterResult(Plan(writer, (), tuple(trials)), tuple(value for *_, value in rows))


OUTCOMES = [
    outcome(
        "=1+1",
        ("../a,b.csv", Kind.GENUINE, Scored(5.0, True)),
        ("@replayed.csv", Kind.GENUINE, Scored(9.0, False)),
        ("f.csv", Kind.SKILLED, Scored(-2.5, False)),
    ),
    outcome(
        "-7",
        ("g.csv", Kind.GENUINE, Scored(4.0, True)),
        ("gone.csv", Kind.GENUINE, InputError("file_error", "<i>[bold]gone.csv")),
        ("f.csv", Kind.SKILLED, Scored(3.0, True)),
    ),
]


def test_figures_count_decisions_and_keep_unscored_trials():
    figures = compute_figures(OUTCOMES)
    assert figures.trials == {Kind.GENUINE: 4, Kind.SKILLED: 2, Kind.RANDOM: 0}
    assert figures.failed_to_score[Kind.GENUINE] == 1
    assert figures.false_rejects.value == figures.false_accepts[Kind.SKILLED].value == 0.5
    assert figures.eer.keys() == {Kind.SKILLED}
    assert figures.eer[Kind.SKILLED].one_threshold.value == 0.25


def test_in_the_csv_text_is_no_formula_and_ordinary_values_are_untouched():
    assert list(csv.reader(scores_csv(OUTCOMES).decode().splitlines()))[:6] == [
        ["writer", "path", "kind", "score", "accepted"],
        ["'=1+1", "../a,b.csv", "genuine", "5.0", "true"],
        ["'=1+1", "./@replayed.csv", "genuine", "9.0", "false"],
        ["'=1+1", "f.csv", "skilled", "-2.5", "false"],
        ["-7", "g.csv", "genuine", "4.0", "true"],
        ["-7", "gone.csv", "genuine", "-inf", "false"],
    ]


def test_in_the_report_text_is_no_markup(tmp_path):
    conditions = Conditions(
        "$_^$/<b>.csv",
        EvaluationProtocol.FIELD,
        Engine.FUSED,
        "cohort",
        Policy.STANDARD,
        "version",
        1,
    )
    write_report(tmp_path, Evaluation(conditions, compute_figures(OUTCOMES), OUTCOMES))
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;.csv" in page
    assert "&lt;i&gt;[bold]gone.csv" in page
    assert "fitted on 1 of these 2 writers" in page
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_plot_without_impostors_is_drawn_without_a_warning(tmp_path):
    plot_det([], "one writer", tmp_path / "det.png")
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")
