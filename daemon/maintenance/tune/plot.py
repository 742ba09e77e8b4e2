"""Draws the shares that are turned away, by shop and by pad. Needs the `plot` extra."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paraph.daemon.maintenance.tune.rates import Tuning, TurnedAway

MAX_NAMED = 6
MAX_NAME_CHARS = 30
MARKERS = "os^Dv<"


def draw(tuning: Tuning, picture_format: str) -> bytes:
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    grid = figure.subplots(2, 2, sharex=True, sharey="row")
    for column, (title, groups) in enumerate({"shop": tuning.shops, "pad": tuning.pads}.items()):
        for row, share in enumerate(("sales_percent", "customers_percent")):
            _draw_panel(grid[row, column], tuning, groups, share)
        named = f": the {MAX_NAMED} that lose most sales are named" * (len(groups) > MAX_NAMED)
        grid[0, column].set_title(f"By {title}{named}", fontsize="medium")
        for text in grid[0, column].legend(fontsize="small").get_texts():
            text.set_parse_math(False)
        grid[1, column].set_xlabel("false_accept_percent: skilled forgeries let in, each try (%)")
    grid[0, 0].set(ylabel="Sales turned away (%)", ylim=(0, None))
    grid[1, 0].set(ylabel="Customers turned away at least once (%)", ylim=(0, None))
    figure.suptitle(
        f"{tuning.total.sales:,} sales to {tuning.total.customers:,} customers, "
        f"{tuning.first_day} to {tuning.last_day}"
    )
    figure.supxlabel(
        "These events hold no known forgeries. The forgeries let in are what the corpora predict.",
        fontsize="medium",
    )
    figure.savefig(picture := io.BytesIO(), format=picture_format, dpi=110)
    return picture.getvalue()


def _draw_panel(axes: Axes, tuning: Tuning, groups: list[TurnedAway], share: str) -> None:
    points = tuning.false_accept_percent
    worst_first = sorted(groups, key=lambda group: -group.sales * sum(group.sales_percent))
    for group in worst_first[MAX_NAMED:]:
        axes.plot(points, getattr(group, share), color="0.82", linewidth=0.8)
    for group, marker in zip(worst_first, MARKERS, strict=False):
        # A legend leaves out a label that begins with an underscore, hence the space.
        name = "".join(filter(str.isprintable, group.name[:MAX_NAME_CHARS]))
        label = f" {name} ({group.sales:,} sales)"
        axes.plot(points, getattr(group, share), marker=marker, markersize=4, label=label)
    if len(groups) > 1:
        axes.plot(points, getattr(tuning.total, share), "k--", linewidth=2, label=" all")
    if tuning.applied_percent:
        axes.axvline(tuning.applied_percent, color="0.4", linestyle=":", label=" as recorded")
    axes.set_xscale("log")
    axes.set_xticks(points, [f"{point:g}" for point in points])
    axes.minorticks_off()
    axes.grid(color="0.93")
