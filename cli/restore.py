"""`paraph restore`: a backup becomes this box's store."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.backup import describe
from paraph.cli.keys import read_private_key
from paraph.cli.options import ConfigOption, JsonOption
from paraph.errors import InputError, ParaphError
from paraph.files import naming, new_private_file


def command(
    file: Annotated[Path, typer.Argument(help="From `paraph backup`.")],
    config: ConfigOption,
    recovery_key: Annotated[Path, typer.Option(help="The private key, from `paraph keys new`.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Set aside the store that is there.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only prove that the backup opens.")
    ] = False,
    events: Annotated[
        Path | None, typer.Option(help="A new file for the backup's events, as JSON Lines.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Restore a backup, with the daemon stopped. The box is then unavailable until `resume`."""
    from rich.console import Console

    from paraph.daemon.config import load_config
    from paraph.daemon.maintenance.restore import inspect, restore

    settings, recovery = load_config(config), read_private_key(recovery_key)
    with ExitStack() as stack:
        with naming(file):
            backup = stack.enter_context(file.open("rb"))
        export = stack.enter_context(new_private_file(events)) if events else None
        stack.enter_context(Console(stderr=True).status("opening the backup"))
        try:
            if dry_run:
                contents, aside = inspect(settings, backup, recovery, export), None
            else:
                contents, aside = restore(settings, backup, recovery, export, over=replace)
        except InputError as error:
            raise InputError(error.code, f"cannot restore {file}: {error}") from None
        except OSError as error:
            remedy = "check the disk, and run this as the daemon's user or as root"
            raise ParaphError("file_error", f"cannot restore {file}: {error}; {remedy}") from None
    print(describe(contents, as_json))
    if aside:
        print(f"What was there is in {aside}. Delete it once the box works.", file=sys.stderr)
    if not dry_run:
        print(
            "Start the daemon, redo the erasures, replacements and locks that came after that "
            "event, then send `resume`. An office does this by itself, if the box had it when the "
            "backup was made.",
            file=sys.stderr,
        )
