"""Keeps a picture file up to date with a simulated STU's screen."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from paraph.files import durable_write, naming
from paraph.simulator.virtual_pad import VirtualPad

REFRESH_S = 0.1


@contextmanager
def mirrored(pad: VirtualPad, path: Path) -> Iterator[None]:
    """The file is replaced as a whole, so that a viewer never reads half of it."""
    stopping = threading.Event()

    def save(picture: Image.Image) -> Image.Image:
        with naming(path), durable_write(path) as file:
            picture.save(file, "PNG")
        return picture

    def follow(saved: Image.Image) -> None:
        while not stopping.wait(REFRESH_S):
            if (picture := pad.screen()) != saved:
                saved = save(picture)

    follower = threading.Thread(target=follow, args=[save(pad.screen())], name="screen-file")
    follower.start()
    try:
        yield
    finally:
        stopping.set()
        follower.join()
