"""`paraph demo` runs the whole appliance with nothing plugged in."""

import signal
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.office import require_office
from paraph.errors import InputError, ParaphError


def command(
    manifest: Annotated[
        Path | None, typer.Option(help="Play its first writer in place of a synthetic signer.")
    ] = None,
    office: Annotated[
        bool, typer.Option("--office", help="Run three boxes and their back office until Ctrl-C.")
    ] = False,
    web: Annotated[
        bool, typer.Option("--web", help="Serve a till and a pad to sign on, until Ctrl-C.")
    ] = False,
) -> None:
    """Start a broker, the daemon and a virtual pad; enrol a customer and verify signatures."""
    from rich.console import Console

    from paraph.cli.demo.box import PAD_MODEL, running_box
    from paraph.cli.demo.broker import embedded_broker
    from paraph.cli.demo.script import Script
    from paraph.cli.demo.signers import signer_from_manifest, synthetic_signer
    from paraph.daemon.wire.topics import Topics

    if web and (office or manifest):
        raise InputError("bad_option", "--web goes with neither --office nor --manifest")
    for number in signal.SIGTERM, signal.SIGHUP:  # Exiting stops the daemon and deletes its state.
        signal.signal(number, lambda *_: sys.exit(1))
    console, topics = Console(highlight=False), Topics("demo-shop", "till-1")
    if web:
        if not (find_spec("flask") and find_spec("cheroot")):
            raise ParaphError("missing_extra", "the page needs more: pip install 'paraph[demo]'")
        from paraph.cli.demo.web import run_web

        run_web(topics, console)
        return
    signer = signer_from_manifest(manifest) if manifest else synthetic_signer()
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
