"""`paraph backup`: the store and its keys in one sealed file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from paraph.cli.options import ConfigOption, JsonOption

if TYPE_CHECKING:
    from paraph.daemon.maintenance.backup import BackupSummary


def command(
    file: Annotated[Path, typer.Argument(help="The new file to write.")],
    config: ConfigOption,
    recovery_key: Annotated[
        str, typer.Option(help="The public key that `paraph keys new` printed, or a file with it.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Back up the store and the keys, sealed to a recovery key. The daemon may go on running."""
    from rich.console import Console

    from paraph.daemon.clock import Clock
    from paraph.daemon.config import load_config
    from paraph.daemon.maintenance.backup import back_up
    from paraph.daemon.maintenance.public_keys import read_public_key

    settings, recovery = load_config(config), read_public_key(recovery_key)
    with Console(stderr=True).status("backing up"):
        contents = back_up(settings, file, recovery, Clock())
    print(describe(contents, as_json))


def describe(contents: "BackupSummary", as_json: bool) -> str:
    if as_json:
        return msgspec.json.encode(contents).decode()
    return (
        f"{contents.box} at {contents.time}: {contents.customers} customers, "
        f"up to event {contents.seq} of epoch {contents.epoch}, key {contents.key_id}"
    )
