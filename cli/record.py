"""`paraph record`: save a pad's raw traffic."""

import math
import os
import signal
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from paraph.errors import InputError


def command(
    output: Annotated[Path, typer.Argument(help="A new file, which only you can read.")],
    pad: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Without it, the only known pad is used.")
    ] = None,
    path: Annotated[str | None, typer.Option(help="The pad's port or node.")] = None,
    usb_id: Annotated[str | None, typer.Option(help="The pad's vendor:product.")] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="Stop after this long, not only at Ctrl-C.")
    ] = None,
) -> None:
    """Record what a pad sends, with its description. For a bug report, scribble: never sign."""
    import msgspec

    from paraph.drivers.connect import explain, open_pad
    from paraph.drivers.recordings.files import MAX_CHUNKS, chunk_line, header_line
    from paraph.drivers.settings import PadSettings
    from paraph.files import naming

    try:
        settings = msgspec.convert({"model": pad, "path": path, "usb_id": usb_id}, PadSettings)
    except msgspec.ValidationError as error:
        raise InputError("bad_option", str(error)) from error
    opened = open_pad(settings)
    with closing(opened.connection):
        with naming(output):
            descriptor = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        chunks = samples = 0
        with os.fdopen(descriptor, "wb", buffering=0) as file:

            def write(line: bytes) -> None:
                with naming(output):
                    file.write(line)

            write(header_line(opened.description))
            try:
                opened.set_inking(True)
                print(f"recording {opened.description.name}; Ctrl-C stops", file=sys.stderr)
                start_mono = time.monotonic()
                end_mono = start_mono + (math.inf if seconds is None else seconds)
                while not stopping.is_set() and time.monotonic() < end_mono:
                    arrived = opened.connection.read(0.1)
                    if (chunks := chunks + len(arrived)) > MAX_CHUNKS:
                        break
                    samples += len(opened.decode(arrived))
                    write(b"".join(chunk_line(at - start_mono, data) for at, data in arrived))
                opened.set_inking(False)
            except OSError as error:
                raise explain(error, opened.description.name) from error
            finally:
                print(f"saved {samples} pen samples in {output}", file=sys.stderr)
