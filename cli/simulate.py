"""`paraph simulate`: a virtual pad on a pseudo-terminal."""

import math
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.options import FormatOption
from paraph.drivers.catalogue.profiles import PROFILES
from paraph.errors import InputError


def command(
    pad: Annotated[str, typer.Option(metavar="MODEL", help=f"One of {', '.join(PROFILES)}.")],
    link: Annotated[Path, typer.Option(help="Where to link the terminal: the daemon's pad path.")],
    format: FormatOption = None,
    clump_ms: Annotated[float, typer.Option(min=0, max=5000, help="Deliver only this often.")] = 0,
    loss: Annotated[float, typer.Option(min=0, max=1, help="The share of reports to drop.")] = 0,
    garbage: Annotated[
        float, typer.Option(min=0, max=1, help="The share of reports to follow with random bytes.")
    ] = 0,
    unplug_after: Annotated[
        float | None,
        typer.Option(min=0, metavar="S", help="Unplug this far into each signature, until :plug."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the loss and the garbage.")] = 0,
) -> None:
    """Simulate a pad. Play each signature file or recording that is named on standard input.

    Prints `ready`, then `played` after each. The lines `:unplug` and `:plug` pull and replace the
    cable. A file that cannot be played gets `failed`, and the exit status 2 when the input ends.
    """
    from paraph.drivers.recordings.playback import read_playable
    from paraph.simulator.faults import Faults
    from paraph.simulator.virtual_pad import VirtualPad

    unplug_after_s = math.inf if unplug_after is None else unplug_after
    faults = Faults(clump_ms / 1000, loss, garbage, unplug_after_s, seed)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that the link is removed
    status = 0
    with VirtualPad(pad, link) as virtual:
        print("ready", flush=True)
        for line in filter(None, map(str.strip, sys.stdin)):
            try:
                if line == ":unplug":
                    virtual.unplug()
                elif line == ":plug":
                    virtual.plug()
                else:
                    virtual.play(read_playable(Path(line), format), faults)
            except InputError as error:
                print(f"paraph: {error}", file=sys.stderr)
                print("failed", flush=True)
                status = 2
            else:
                print({":unplug": "unplugged", ":plug": "ready"}.get(line, "played"), flush=True)
    raise typer.Exit(status)
