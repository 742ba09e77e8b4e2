"""Detection error trade-off curves, on normal-deviate axes. Needs the `plot` extra."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.special import ndtri

from paraph.evaluation.error_rates import equal_error_rate, error_curve
from paraph.models.signature import Floats

TICKS_PERCENT = (0.05, 0.2, 0.5, 1, 2, 5, 10, 20, 40, 60)


@dataclass(frozen=True)
class Curve:
    label: str
    genuine: Floats
    impostor: Floats
    operating_point: tuple[float, float] | None = None  # false accepts, false rejects


def plot_det(curves: Sequence[Curve], title: str, path: Path) -> None:
    """Draw the curves, in the format that the path's extension names."""
    figure = Figure(figsize=(6.4, 6.4), layout="constrained")
    axes = figure.subplots()
    ticks = ndtri(np.array(TICKS_PERCENT) / 100)
    axes.plot(ticks, ticks, color="0.75", linewidth=0.8)
    for curve, style in zip(curves, cycle(["-", "--", ":", "-."])):
        eer = equal_error_rate(curve.genuine, curve.impostor)
        [line] = axes.plot(
            *_deviates(error_curve(curve.genuine, curve.impostor)),
            linestyle=style,
            linewidth=1.8,
            label=f"{curve.label}: EER {100 * eer:.2f} %",
        )
        if curve.operating_point:
            axes.plot(*_deviates(curve.operating_point), "o", color=line.get_color())
    if any(curve.operating_point for curve in curves):
        axes.plot([], [], "o", color="0.4", label="at the calibrated threshold")
    labels = [f"{tick:g}" for tick in TICKS_PERCENT]
    labels[0] = f"≤{labels[0]}"
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    limits = (ticks[0] - 0.08, ticks[-1])
    axes.set(xlim=limits, ylim=limits, aspect="equal")
    axes.set(xlabel="False accepts (%)", ylabel="False rejects (%)")
    axes.set_title(title, parse_math=False, fontsize="medium")
    axes.grid(color="0.92")
    if curves:  # a corpus of one writer and no forgeries has none
        axes.legend(loc="upper right")
    figure.savefig(path, dpi=120)


def _deviates(rates: ArrayLike) -> Floats:
    """Convert rates to normal deviates. A rate of 0 is infinite, so it goes on the lowest tick."""
    deviates: Floats = ndtri(np.clip(rates, TICKS_PERCENT[0] / 100, 0.999))
    return deviates
