"""The shared layout of the tables that commands print."""

from rich import box
from rich.table import Table

from paraph.evaluation.error_rates import Rate


def figures_table(corner: str, *headings: str) -> Table:
    table = Table(corner, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(heading, justify="right")
    return table


def percent(rate: Rate) -> str:
    return f"{100 * rate.value:.2f} ({100 * rate.low:.1f}-{100 * rate.high:.1f})"
