"""The state directory."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from paraph.drivers.formats.disk import write_private
from paraph.models.errors import ParaphError

DATABASE = "paraph.db"
MARKER = "store-created"  # tells a store that has vanished from a first start


@contextmanager
def claimed(state_dir: Path) -> Iterator[None]:
    """Makes the directory, and keeps out any other process that would change it."""
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        message = f"cannot use {state_dir}: {error.strerror}; check state_dir and its owner"
        raise ParaphError("bad_state_dir", message) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"another paraph is using {state_dir}: stop it first"
            raise ParaphError("state_in_use", message) from None
        yield
    finally:
        os.close(descriptor)


def has_store(state_dir: Path) -> bool:
    return (state_dir / MARKER).exists()


def write_durably(path: Path, data: bytes) -> None:
    """A power cut after this leaves the whole file, under its name."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    write_private(path, data)
    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
