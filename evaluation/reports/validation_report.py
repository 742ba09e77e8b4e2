"""Presents a calibration's validation as tables and a DET plot."""

from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from statistics import mean

import numpy as np
from rich.console import RenderableType
from rich.markup import escape
from rich.table import Table
from rich.text import Text

from paraph.evaluation.calibration.fitting import FOLDS
from paraph.evaluation.calibration.validation import ByCorpus, Trials, Validation, ValidationSummary
from paraph.evaluation.protocols import Kind
from paraph.evaluation.reports.tables import figures_table, percent


def as_tables(validation: Validation) -> Iterator[RenderableType]:
    yield Text("Engine fused, protocol field. Per cent, with 95 % intervals over writers.")
    yield _by_corpus(f"{FOLDS} folds of writers", validation.writers_held_out)
    if validation.pads_held_out:
        yield _by_corpus("Its pad left out", validation.pads_held_out)
    if validation.scenarios:
        yield _summaries("Scenario", validation.scenarios)
        yield _summaries("Without", validation.without_evidence)
    if validation.unseen:
        yield _by_corpus("Never fitted on", validation.unseen)
    if validation.guards:
        table = figures_table("Checks", "Times", "Of", "Per cent")
        for name, (times, trials) in validation.guards.items():
            table.add_row(name, str(times), str(trials), f"{100 * times / max(trials, 1):.2f}")
        yield table


def plot_held_out(field: dict[str, Trials], path: Path) -> None:
    from paraph.evaluation.reports.det_plot import Curve, plot_det

    curves = [
        Curve(
            name,
            np.concatenate(trials.scores(Kind.GENUINE)),
            np.concatenate(trials.scores(Kind.SKILLED)),
            (trials.errors(Kind.SKILLED).value, trials.errors(Kind.GENUINE).value),
        )
        for name, trials in field.items()
    ]
    plot_det(curves, "Engine fused: skilled forgeries, writers held out", path)


def _by_corpus(corner: str, corpora: ByCorpus) -> Table:
    table = figures_table(corner, *map(escape, corpora), "Mean")
    for label in dict.fromkeys(label for rates in corpora.values() for label in rates):
        row = [rates.get(label) for rates in corpora.values()]
        average = mean(rate.value for rate in row if rate)
        cells = (percent(rate) if rate else "" for rate in row)
        table.add_row(label, *cells, f"{100 * average:.2f}")
    return table


def _summaries(corner: str, summaries: dict[str, ValidationSummary]) -> Table:
    table = figures_table(
        corner, "Mean EER", "Mean false accepts", "Worst corpus's", "Mean false rejects"
    )
    for name, summary in summaries.items():
        table.add_row(name, *(f"{100 * value:.2f}" for value in astuple(summary)))
    return table
