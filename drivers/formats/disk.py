"""Reading and writing the files that users name, with errors that say which file it was."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from paraph.models.errors import InputError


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
def new_private_file(path: Path) -> Iterator[IO[bytes]]:
    """With mode 600, never over another file, and removed again if the work fails."""
    if os.path.lexists(path):
        raise InputError("file_exists", f"{path} exists: name a new file")
    with naming(path):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            with naming(path):
                file.flush()
                os.fsync(descriptor)
    except BaseException:
        path.unlink()
        raise


def write_private(path: Path, data: bytes) -> None:
    """Replace a file in one step, with mode 600, so that a failure leaves the old one whole."""
    if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
        path.write_bytes(data)
        return
    target = path.resolve()
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".paraph-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)
