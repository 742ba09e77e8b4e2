"""`paraph demo` runs the whole appliance with nothing plugged in."""

import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.office import require_office


def command(
    manifest: Annotated[
        Path | None, typer.Option(help="Play its first writer in place of a synthetic signer.")
    ] = None,
    office: Annotated[
        bool, typer.Option("--office", help="Run three boxes and their back office until Ctrl-C.")
    ] = False,
) -> None:
    """Start a broker, the daemon and a virtual pad; enrol a customer and verify signatures."""
    from rich.console import Console

    from paraph.cli.demo.box import PAD_MODEL, running_box
    from paraph.cli.demo.broker import embedded_broker
    from paraph.cli.demo.script import Script
    from paraph.cli.demo.signers import signer_from_manifest, synthetic_signer
    from paraph.daemon.wire.topics import Topics

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Exiting stops the daemon too.
    signer = signer_from_manifest(manifest) if manifest else synthetic_signer()
    console, topics = Console(highlight=False), Topics("demo-shop", "till-1")
    if office:
        require_office()
        from paraph.cli.demo.fleet import run_fleet

        run_fleet(signer, console)
        return
    with tempfile.TemporaryDirectory(prefix="paraph-demo-") as folder, embedded_broker() as broker:
        console.print("[bold]paraph demo[/]: a till, a daemon and a pad, in real time")
        console.print(f"   [dim]broker    [/] {broker.host}:{broker.port}, under {topics.of('#')}")
        console.print(f"   [dim]pad       [/] a virtual {PAD_MODEL} on a pseudo-terminal")
        with running_box(Path(folder), broker, topics) as box:
            Script(box, console).play(signer)
    console.print("\nA till gets only the answer; scores and stability go to the back office.")
