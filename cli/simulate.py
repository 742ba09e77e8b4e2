"""`paraph simulate`: a virtual pad on a pseudo-terminal."""

import math
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from paraph.cli.options import FormatOption
from paraph.drivers.catalogue.profiles import PROFILES
from paraph.errors import InputError
from paraph.simulator.faults import Faults

BUTTONS = dict.fromkeys((":ok", ":clear", ":cancel"), "pressed")
ANSWERS = {":unplug": "unplugged", ":plug": "ready", ":on": "on", ":off": "off"} | BUTTONS


def _share(text: str) -> Any:
    return typer.Option(min=0, max=1, metavar="SHARE", help=text)


def _seconds(text: str) -> Any:
    return typer.Option(min=0, max=60, metavar="S", help=text)


def command(
    pad: Annotated[str, typer.Option(metavar="MODEL", help=f"One of {', '.join(PROFILES)}.")],
    link: Annotated[Path, typer.Option(help="Where to link the terminal: the daemon's pad path.")],
    format: FormatOption = None,
    stu: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="300, 430, 500, 520, 530 or the usual 540.")
    ] = None,
    screen: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Keep an STU's screen in this file.")
    ] = None,
    rotation: Annotated[int, typer.Option(help="The pad's rotation, as the daemon has it.")] = 0,
    clump_ms: Annotated[float, typer.Option(min=0, max=5000, help="Deliver only this often.")] = 0,
    loss: Annotated[float, _share("The share of reports to drop.")] = 0,
    garbage: Annotated[float, _share("The share of reports to follow with random bytes.")] = 0,
    unplug_after: Annotated[
        float | None,
        typer.Option(min=0, metavar="S", help="Unplug this far into each signature, until :plug."),
    ] = None,
    stall: Annotated[float, _seconds("Hold the reports back, as a stalled box does.")] = 0,
    pause: Annotated[float, _seconds("Take the pen away at a lift.")] = 0,
    at: Annotated[float, _share("How far into the signature to stall or pause.")] = 0.5,
    stop_at: Annotated[float, _share("Walk away after this share of the signature.")] = 1,
    scratch_mm: Annotated[
        float | None, typer.Option(min=0, help="Walk away after this much ink.")
    ] = None,
    stuck_tip: Annotated[
        float | None, _share("After the first contact, report this pressure in the air as contact.")
    ] = None,
    air_pressure: Annotated[float, _share("A worn pen's pressure at rest.")] = 0,
    pressure_gain: Annotated[
        float, typer.Option(min=1, max=16, help="Send this many times the declared pressure.")
    ] = 1,
    seed: Annotated[int, typer.Option(help="Seeds the loss and the garbage.")] = 0,
) -> None:
    """Simulate a pad. Play each signature file or recording that is named on standard input.

    Prints `ready`, then `played` after each. The lines `:unplug` and `:plug` pull and replace the
    cable, and `:off` and `:on` switch the faults. `:ok`, `:clear` and `:cancel` tap an STU's
    buttons. A file that cannot be played gets `failed`, and the exit status 2 when the input ends.
    """
    from paraph.drivers.recordings.playback import read_playable
    from paraph.simulator.screen_file import mirrored
    from paraph.simulator.virtual_pad import VirtualPad

    numbers = (clump_ms, loss, garbage, stall, pause, at, stop_at, air_pressure, pressure_gain)
    if math.isnan(sum(numbers) + (stuck_tip or 0)):
        raise InputError("bad_option", "a fault's size must be a number")
    faults = chosen = Faults(
        clump_s=clump_ms / 1000,
        loss=loss,
        garbage=garbage,
        unplug_after_s=math.inf if unplug_after is None else unplug_after,
        stall_s=stall,
        pause_s=pause,
        at_share=at,
        stop_share=stop_at,
        stop_after_mm=math.inf if scratch_mm is None else scratch_mm,
        stuck_tip=stuck_tip,
        air_pressure=air_pressure,
        pressure_gain=pressure_gain,
        seed=seed,
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that the link is removed
    status = 0
    virtual = VirtualPad(pad, link, stu=stu, rotation=rotation)
    with virtual, mirrored(virtual, screen) if screen else nullcontext():
        print("ready", flush=True)
        for line in filter(None, map(str.strip, sys.stdin)):
            try:
                if line == ":unplug":
                    virtual.unplug()
                elif line == ":plug":
                    virtual.plug()
                elif line in BUTTONS:
                    virtual.press(line[1:])
                elif line in (":on", ":off"):
                    faults = chosen if line == ":on" else Faults()
                else:
                    virtual.play(read_playable(Path(line), format), faults)
            except InputError as error:
                print(f"paraph: {error}", file=sys.stderr)
                print("failed", flush=True)
                status = 2
            else:
                print(ANSWERS.get(line, "played"), flush=True)
    raise typer.Exit(status)
