"""Presents an evaluation as tables, JSON, a CSV of scores, or a folder with a plot."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import msgspec
import numpy as np
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from paraph.evaluation.error_rates import Rate
from paraph.evaluation.experiment import Conditions, Evaluation
from paraph.evaluation.figures import Figures, score_of, scores_by_writer
from paraph.evaluation.protocols import Kind
from paraph.evaluation.reports.tables import figures_table, percent
from paraph.evaluation.trials import Normalisation, Scored, WriterResults

# Ortega-Garcia et al. 2003, Table 1: EER in per cent with one threshold, and per writer.
PAPER_TABLE_1 = {
    Normalisation.RAW: ("Raw scores", 4.83, 0.98),
    Normalisation.CASUAL: ("Casual cohort", 1.75, 0.56),
    Normalisation.SKILLED: ("Skilled cohort", 1.21, 0.35),
}
FAILURES_SHOWN = 5
FORMULA_START = re.compile(r"[=+\-@]")
PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
PAGE = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>paraph evaluation</title>
<pre>{code}</pre>
<img src="det.png" alt="Detection error trade-off curves" width="640">
</html>
"""


def as_tables(evaluation: Evaluation) -> Group:
    conditions, figures = evaluation.conditions, evaluation.figures
    parts: list[RenderableType] = [Text(line) for line in _heading(conditions, figures)]
    parts.append(_rates_table(conditions, figures))
    if figures.table_1:
        parts.append(Text("Beside Table 1 of Ortega-Garcia et al. 2003 (MCYT, skilled forgeries):"))
        parts.append(_table_1(figures))
    parts.extend(Text(note) for note in _notes(conditions, figures))
    return Group(*parts)


def as_json(evaluation: Evaluation) -> str:
    return msgspec.json.encode(asdict(evaluation.conditions) | asdict(evaluation.figures)).decode()


def scores_csv(results: WriterResults) -> bytes:
    """Write one row per trial. `writer` is the claimed writer, and `path` is as in the manifest."""
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    rows.writerow(["writer", "path", "kind", "score", "accepted"])
    for result in results:
        writer = _not_a_formula(result.plan.writer, "'")
        for trial, value in zip(result.plan.trials, result.values, strict=True):
            accepted = value.accepted if isinstance(value, Scored) else False
            path = _not_a_formula(trial.entry.listed_path, "./")  # still names the same file
            decision = "" if accepted is None else str(accepted).lower()
            rows.writerow([writer, path, trial.kind, score_of(value), decision])
    return text.getvalue().encode()


def write_report(folder: Path, evaluation: Evaluation) -> None:
    console = Console(file=io.StringIO(), record=True, width=100)
    console.print(as_tables(evaluation))
    page = console.export_html(code_format=PAGE, inline_styles=True)
    (folder / "report.html").write_text(page, "utf-8")
    (folder / "report.json").write_text(as_json(evaluation) + "\n", "utf-8")
    _plot(folder / "det.png", evaluation)


def _not_a_formula(cell: str, prefix: str) -> str:
    """Prefix a cell that starts like a formula, because a spreadsheet would run it."""
    return prefix + cell if FORMULA_START.match(cell) and not PLAIN_NUMBER.fullmatch(cell) else cell


def _heading(conditions: Conditions, figures: Figures) -> Iterator[str]:
    yield f"{conditions.manifest}: {figures.writers} writers, protocol {conditions.protocol}"
    calibration = conditions.calibration or "none"
    yield f"Engine {conditions.engine}, cohort {conditions.cohort}, calibration {calibration}"
    yield (
        f"Failed to enrol: {figures.failed_to_enrol} writers. "
        f"Failed to score: {sum(figures.failed_to_score.values())} trials."
    )


def _rates_table(conditions: Conditions, figures: Figures) -> Table:
    kinds = [kind for kind in Kind if figures.trials[kind]]
    table = figures_table("Per cent (95 % interval)", *(kind.capitalize() for kind in kinds))
    table.add_row("Trials", *(str(figures.trials[kind]) for kind in kinds))
    rows: dict[str, dict[Kind, Rate]] = {
        "EER, one threshold": {kind: eer.one_threshold for kind, eer in figures.eer.items()},
        "EER, per writer": {kind: eer.per_writer for kind, eer in figures.eer.items()},
    }
    if figures.false_rejects:
        rows[f"False rejects, {conditions.policy}"] = {Kind.GENUINE: figures.false_rejects}
        rows[f"False accepts, {conditions.policy}"] = figures.false_accepts
    for label, rates in rows.items():
        table.add_row(label, *(percent(rates[kind]) if kind in rates else "" for kind in kinds))
    return table


def _table_1(figures: Figures) -> Table:
    table = figures_table("EER, per cent", "One threshold", "Paper", "Per writer", "Paper")
    for column, ours in figures.table_1.items():
        label, one_threshold, per_writer = PAPER_TABLE_1[column]
        pooled, own = percent(ours.one_threshold), percent(ours.per_writer)
        table.add_row(label, pooled, f"{one_threshold:.2f}", own, f"{per_writer:.2f}")
    return table


def _notes(conditions: Conditions, figures: Figures) -> Iterator[str]:
    if conditions.writers_in_calibration:
        yield (
            f"The calibration was fitted on {conditions.writers_in_calibration} of these "
            f"{figures.writers} writers, so the figures are optimistic for new ones."
        )
    if conditions.calibration is None:
        yield "No calibration covers this cohort, so there are no figures at a threshold."
    if figures.failures:
        yield "Trials with no score count as rejected. Causes:"
        yield from (f"  {failure}" for failure in figures.failures[:FAILURES_SHOWN])
    if len(figures.failures) > FAILURES_SHOWN:
        yield f"  and {len(figures.failures) - FAILURES_SHOWN} more, which --json lists"


def _plot(path: Path, evaluation: Evaluation) -> None:
    from paraph.evaluation.reports.det_plot import Curve, plot_det

    conditions, figures = evaluation.conditions, evaluation.figures

    def curve(label: str, kind: Kind, column: Normalisation | None = None) -> Curve:
        genuine, impostor = (
            np.concatenate(scores_by_writer(evaluation.results, each, column))
            for each in (Kind.GENUINE, kind)
        )
        if column or not figures.false_rejects:
            return Curve(label, genuine, impostor)
        point = (figures.false_accepts[kind].value, figures.false_rejects.value)
        return Curve(label, genuine, impostor, point)

    curves = [curve(PAPER_TABLE_1[column][0], Kind.SKILLED, column) for column in figures.table_1]
    curves = curves or [curve(f"{kind.capitalize()} forgeries", kind) for kind in figures.eer]
    corpus = Path(conditions.manifest).absolute().parent.name
    title = f"{corpus}: protocol {conditions.protocol}, engine {conditions.engine}"
    plot_det(curves, title, path)
