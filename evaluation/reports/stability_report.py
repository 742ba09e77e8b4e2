"""Presents a stability study as tables, JSON, or a folder with plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from paraph.evaluation.error_rates import Rate, with_interval
from paraph.evaluation.reports.tables import figures_table
from paraph.evaluation.stability import QUICK_DURATION_RATIO, Comparison, StrokeSummary, WriterStudy

REFUSALS_SHOWN = 5
LABELS = {
    Comparison.GENUINE: "Genuine",
    Comparison.FORGERY: "Forgeries",
    Comparison.REVERSE: "Genuine, against the forgeries",
    Comparison.SLOWED_GENUINE: "Genuine, slowed to the forgers' pace",
    Comparison.HURRIED_FORGERY: "Forgeries, hurried to the writer's pace",
    Comparison.QUICK_FORGERY: f"Forgeries at most {QUICK_DURATION_RATIO} times as slow",
    Comparison.OTHER_WRITER: "Other writers' own signatures",
}


@dataclass(frozen=True)
class FitSummary:
    """How well the strokes explain a group of signatures."""

    signatures: int
    median_snr_db: float
    fifth_percentile_snr_db: float
    median_strokes_per_s: float
    most_strokes_per_s: float
    median_duration_s: float


@dataclass(frozen=True)
class MeanStability:
    signatures: int
    mean: Rate


@dataclass(frozen=True)
class StabilitySummary:
    """The results of a study. Groups and comparisons that have no signatures are left out."""

    manifest: str
    writers: int
    fit: dict[str, FitSummary]
    stability: dict[Comparison, MeanStability]
    refused: list[str]


def summarise(manifest: Path, studies: Sequence[WriterStudy]) -> StabilitySummary:
    groups = {
        "genuine": [summary for study in studies for summary in study.genuine],
        "forgery": [summary for study in studies for summary in study.forgeries],
    }
    compared = [each for each in Comparison if any(study.stability[each] for study in studies)]
    return StabilitySummary(
        manifest=str(manifest),
        writers=len(studies),
        fit={label: _summarise_fit(group) for label, group in groups.items() if group},
        stability={comparison: _mean_stability(studies, comparison) for comparison in compared},
        refused=[reason for study in studies for reason in study.refused],
    )


def as_json(summary: StabilitySummary) -> str:
    return msgspec.json.encode(summary).decode()


def as_tables(summary: StabilitySummary) -> Group:
    parts: list[RenderableType] = [
        Text(
            f"{summary.manifest}: {summary.writers} writers, {len(summary.refused)} files refused"
        ),
        *(Text(f"  {reason}") for reason in summary.refused[:REFUSALS_SHOWN]),
    ]
    if summary.fit:
        parts.append(_fit_table(summary))
    if summary.stability:
        parts.append(_stability_table(summary))
    return Group(*parts)


def write_report(folder: Path, summary: StabilitySummary, studies: Sequence[WriterStudy]) -> None:
    from paraph.evaluation.reports.stability_plot import plot_global, plot_local, plot_one_signature

    (folder / "stability.json").write_text(as_json(summary) + "\n", "utf-8")
    if compared := [study for study in studies if study.stability[Comparison.GENUINE]]:
        plot_global(compared, folder / "global-stability.png")
        plot_local(compared, folder / "local-stability.png")
        plot_one_signature(compared[0], folder / "first-signature.png")


def _summarise_fit(summaries: Sequence[StrokeSummary]) -> FitSummary:
    snr_db = [summary.snr_db for summary in summaries]
    strokes_per_s = [len(summary.peaks) / summary.duration_s for summary in summaries]
    return FitSummary(
        signatures=len(summaries),
        median_snr_db=float(np.median(snr_db)),
        fifth_percentile_snr_db=float(np.percentile(snr_db, 5)),
        median_strokes_per_s=float(np.median(strokes_per_s)),
        most_strokes_per_s=max(strokes_per_s),
        median_duration_s=float(np.median([summary.duration_s for summary in summaries])),
    )


def _mean_stability(studies: Sequence[WriterStudy], comparison: Comparison) -> MeanStability:
    groups = [group for study in studies if (group := study.overall(comparison))]
    totals, counts = np.array([(sum(group), len(group)) for group in groups]).T
    mean = with_interval(lambda draw: float(totals[draw].sum() / counts[draw].sum()), len(groups))
    return MeanStability(int(counts.sum()), mean)


def _fit_table(summary: StabilitySummary) -> Table:
    table = figures_table("Medians", "Files", "SNR, dB (5 % below)", "Strokes/s (most)", "Seconds")
    for label, fit in summary.fit.items():
        table.add_row(
            label.capitalize(),
            str(fit.signatures),
            f"{fit.median_snr_db:.1f} ({fit.fifth_percentile_snr_db:.1f})",
            f"{fit.median_strokes_per_s:.1f} ({fit.most_strokes_per_s:.1f})",
            f"{fit.median_duration_s:.1f}",
        )
    return table


def _stability_table(summary: StabilitySummary) -> Table:
    table = figures_table("Global stability", "Files", "Mean (95 %)", "Gap")
    genuine = summary.stability[Comparison.GENUINE].mean.value
    for comparison, row in summary.stability.items():
        table.add_row(
            LABELS[comparison],
            str(row.signatures),
            f"{row.mean.value:.2f} ({row.mean.low:.2f}-{row.mean.high:.2f})",
            "" if comparison is Comparison.GENUINE else f"{genuine - row.mean.value:.2f}",
        )
    return table
