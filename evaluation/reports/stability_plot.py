"""Counterparts of figures 4 and 5 of Pirlo et al. 2013. Needs the `plot` extra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from paraph.evaluation.stability import Comparison, WriterStudy
from paraph.models.signature import Floats
from paraph.models.strokes.stability import Stability

SERIES = {
    Comparison.GENUINE: ("genuine against genuine", "#1b5fa8", "o"),
    Comparison.REVERSE: ("genuine against forgeries", "#777777", "s"),
    Comparison.FORGERY: ("forgeries against genuine", "#d9730d", "^"),
}
SHARES = np.linspace(0, 1, 21)


def plot_global(studies: Sequence[WriterStudy], path: Path) -> None:
    """Figure 5, for every writer rather than ten."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    ranked = sorted(studies, key=lambda study: -float(np.mean(study.overall(Comparison.GENUINE))))
    for comparison, (label, colour, marker) in SERIES.items():
        if every := [value for study in ranked for value in study.overall(comparison)]:
            means = [np.mean(study.overall(comparison) or np.nan) for study in ranked]
            label = f"{label}: {np.mean(every):.2f}"
            axes.plot(range(1, len(means) + 1), means, marker, color=colour, ms=5, label=label)
            axes.axhline(float(np.mean(every)), color=colour, lw=0.8)
    axes.set(xlabel="Writers, steadiest first", ylabel="Mean global stability", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _save(figure, path)


def plot_local(studies: Sequence[WriterStudy], path: Path) -> None:
    """Figure 4, pooled over all signatures: the mean, and the middle half of the writers."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    along, ranked = figure.subplots(1, 2, sharey=True)
    for comparison, (label, colour, _) in SERIES.items():
        groups = [group for study in studies if (group := study.stability[comparison])]
        for axes, in_order in ((along, True), (ranked, False)) if groups else ():
            by_writer = [np.mean([_profile(one, in_order) for one in g], axis=0) for g in groups]
            mean = np.mean(by_writer, axis=0)
            axes.plot(100 * SHARES, mean, color=colour, label=label if in_order else None)
            low, high = np.percentile(by_writer, [25, 75], axis=0)
            axes.fill_between(100 * SHARES, low, high, color=colour, alpha=0.15, lw=0)
    along.set(xlabel="Strokes in writing order (%)", ylabel="Local stability", ylim=(0, 1.02))
    ranked.set(xlabel="Strokes, steadiest first (%)")
    _save(figure, path)


def plot_one_signature(study: WriterStudy, path: Path) -> None:
    """Figure 4 as the paper has it: a writer's first signature, stroke by stroke."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    for comparison in (Comparison.GENUINE, Comparison.REVERSE):
        label, colour, marker = SERIES[comparison]
        for stability in study.stability[comparison][:1]:
            numbers = range(1, len(stability.local) + 1)
            axes.plot(numbers, stability.local, marker=marker, color=colour, label=label)
    axes.set(xlabel="Stroke", ylabel="Local stability", ylim=(-0.02, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _save(figure, path)


def _profile(stability: Stability, in_order: bool) -> Floats:
    """Local stability at fixed shares of the strokes, so that signatures can be averaged."""
    local = stability.local if in_order else sorted(stability.local, reverse=True)
    return np.interp(SHARES, np.linspace(0, 1, len(local)), local)


def _save(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.grid(color="0.92")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
