"""`paraph tune`: whom each operating point would turn away, from recorded decisions."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from rich.markup import escape

from paraph.cli.options import CalibrationOption, JsonOption
from paraph.cli.outputs import check_output, picture_format, printable, table_console
from paraph.errors import InputError
from paraph.files import naming, write_private

if TYPE_CHECKING:
    from rich.table import Table

    from paraph.daemon.maintenance.tune.attempts import Attempts
    from paraph.daemon.maintenance.tune.rates import Tuning, TurnedAway

PROGRESS_EVERY_EVENTS = 500_000
FEW_SALES = 200


def command(
    events: Annotated[
        list[Path], typer.Argument(help="JSON Lines, or the office's CSV; - for standard input.")
    ],
    plot: Annotated[
        Path | None, typer.Option("--plot", "--output", help="Also draw a .png, .svg or .pdf file.")
    ] = None,
    calibration: CalibrationOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how many sales and customers each `false_accept_percent` would turn away."""
    from paraph.daemon.maintenance.tune.rates import tune

    if plot:
        kind = picture_format(plot)
        check_output(plot, inputs=events)
    tuning = tune(_read(events, calibration))
    if as_json:
        print(msgspec.json.encode(tuning).decode())
    else:
        _show(tuning)
    if plot:
        from paraph.daemon.maintenance.tune.plot import draw

        with naming(plot):
            write_private(plot, draw(tuning, kind))


def _read(files: list[Path], calibration: Path | None) -> "Attempts":
    from paraph.daemon.maintenance.tune.attempts import AttemptCollector
    from paraph.daemon.maintenance.tune.reading import read_events
    from paraph.drivers.formats.model_files import read_calibration

    collector, unreadable, first_error = AttemptCollector(read_calibration(calibration)), 0, ""
    for path in files:
        piped = str(path) == "-"
        with naming(path), nullcontext(sys.stdin.buffer) if piped else path.open("rb") as file:
            for count, event in enumerate(read_events(file), 1):
                if isinstance(event, InputError):
                    unreadable, first_error = unreadable + 1, first_error or f"{path}: {event}"
                else:
                    collector.add(event)
                if count % PROGRESS_EVERY_EVENTS == 0:
                    print(f"{path}: {count} events read", file=sys.stderr)
    attempts = collector.finish()
    if unreadable:
        attempts.left_out[f"unreadable, the first in {first_error}"] = unreadable
    if not len(attempts.rows):
        causes = "; ".join(f"{count} {cause}" for cause, count in attempts.left_out.items())
        message = f"there is no scored decision to go by: {causes or 'record `event/decision`'}"
        raise InputError("no_events", printable(message))
    return attempts


def _show(tuning: "Tuning") -> None:
    console, total = table_console(), tuning.total
    console.print(
        f"{tuning.attempts:,} scored signatures in {total.sales:,} sales to "
        f"{total.customers:,} customers, from {tuning.first_day} to {tuning.last_day}.",
        highlight=False,
    )
    for cause, count in tuning.left_out.items():
        print(printable(f"Left out: {count:,} {cause}"))
    print("\nAll figures are per cent.")
    console.print(_total_table(tuning))
    for by, groups in (("shop", tuning.shops), ("pad", tuning.pads)):
        for what in ("sales", "customers") if len(groups) > 1 else ():
            print(f"{what.capitalize()} turned away at each false_accept_percent, by {by}:")
            console.print(_group_table(tuning, groups, by, what))
        if len(groups) == 1:
            print(printable(f"The only {by} is {groups[0].name}."))
    notes = [
        "These events hold no known forgeries, so every signature counts as the customer's own. "
        "The forgeries let in are what public corpora predict for skilled forgers, not your own.",
        "A sale is turned away if none of its recorded tries would pass, and a customer if one of "
        f"their sales is. {tuning.sales_with_retry:,} sales have more than one try. In shadow mode "
        "nobody is asked again, so a till that allows three tries will turn away fewer.",
        tuning.replays and f"{tuning.replays:,} replays would be rejected at every point.",
        min(group.sales for group in (*tuning.shops, *tuning.pads)) < FEW_SALES
        and f"Figures from under {FEW_SALES} sales are largely chance.",
        "To choose a point, set false_accept_percent under [verifier].",
    ]
    for note in filter(None, notes):
        console.print(note, markup=False, highlight=False, width=100)


def _total_table(tuning: "Tuning") -> "Table":
    from paraph.evaluation.reports.tables import figures_table

    columns = {
        "Forgers let in\nin three tries,\nat most": tuning.false_accept_three_tries_percent,
        "First tries\nrejected": tuning.total.first_tries_percent,
        "Sales\nturned away": tuning.total.sales_percent,
        "Customers\nturned away\nonce or more": tuning.total.customers_percent,
    }
    table = figures_table("false_accept_percent\n(forgeries let in)", *columns)
    for point, *shares in zip(tuning.false_accept_percent, *columns.values(), strict=True):
        name = f"{point:g}{' (as recorded)' * (point == tuning.applied_percent)}"
        table.add_row(name, *(f"{share:.1f}" for share in shares))
    return table


def _group_table(tuning: "Tuning", groups: "list[TurnedAway]", by: str, what: str) -> "Table":
    from paraph.evaluation.reports.tables import figures_table

    points = (f"{point:g}" for point in tuning.false_accept_percent)
    table = figures_table(by.capitalize(), what.capitalize(), *points)
    for group in groups:
        shares = (f"{share:.1f}" for share in getattr(group, f"{what}_percent"))
        table.add_row(escape(printable(group.name)), f"{getattr(group, what):,}", *shares)
    return table
