"""Bounded reads and durable writes, with errors that say which file it was."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from paraph.errors import InputError


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn what goes wrong with a file into an InputError that starts with its path."""
    try:
        yield
    except InputError as error:
        raise InputError(error.code, f"{path}: {error}") from error
    except OSError as error:
        raise InputError("file_error", f"{path}: {error.strerror or error}") from error


def read_bounded(path: Path, max_bytes: int) -> bytes:
    with path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise InputError("too_large", f"it is over the limit of {max_bytes // 2**20} MiB")
    return data


def as_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            "bad_file", "it is not UTF-8 text; save it as UTF-8, or check its format"
        ) from None


@contextmanager
def durable_write(path: Path) -> Iterator[IO[bytes]]:
    """Open a draft with mode 600, which takes the file's place when the block succeeds.

    A failure or a power cut leaves either the old file or the whole new one.
    """
    target = path.resolve()
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".paraph-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(target)
        sync(target.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_private(path: Path, data: bytes) -> None:
    """Write or replace a file durably. A pipe or a device is only written to."""
    is_special = path.exists() and not path.is_file()
    with path.open("wb") if is_special else durable_write(path) as file:
        file.write(data)


@contextmanager
def new_private_file(path: Path) -> Iterator[IO[bytes]]:
    """Write a file durably, and refuse if its name is taken."""
    require_new(path)
    with ExitStack() as stack:
        with naming(path):
            file = stack.enter_context(durable_write(path))
        yield file
        require_new(path)
        with naming(path):
            stack.close()


def sync(path: Path) -> None:
    """Flush a file to the disk. For a folder, this flushes the names in it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError("file_exists", f"{path} exists: name a new file")
