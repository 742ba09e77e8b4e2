"""Creates and locks the state directory, and writes into it as its owner."""

import fcntl
import os
import pwd
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from paraph.errors import ParaphError
from paraph.files import write_private

DATABASE = "paraph.db"
MARKER = "store-created"  # It tells a store that has vanished from a first start.
RETRY_S = 0.2  # `in_use` holds the lock for an instant, and must not stop a start.


@contextmanager
def lock_state_dir(state_dir: Path) -> Iterator[None]:
    """Make the directory, and keep out any other process that would change it."""
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        message = f"cannot use {state_dir}: {error.strerror}; check state_dir and its owner"
        raise ParaphError("bad_state_dir", message) from None
    try:
        if not _lock(descriptor, fcntl.LOCK_EX):
            time.sleep(RETRY_S)
            if not _lock(descriptor, fcntl.LOCK_EX):
                message = f"another paraph is using {state_dir}: stop it first"
                raise ParaphError("state_in_use", message)
        yield
    finally:
        os.close(descriptor)


def in_use(state_dir: Path) -> bool:
    descriptor = os.open(state_dir, os.O_RDONLY)
    try:
        return not _lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def has_store(state_dir: Path) -> bool:
    return (state_dir / MARKER).exists()


def require_store(state_dir: Path) -> None:
    try:
        (state_dir / MARKER).stat()
    except OSError as error:
        remedy = "check state_dir, start the daemon once, and run this as its user or as root"
        message = f"no store in {state_dir}: {error.strerror}; {remedy}"
        raise ParaphError("no_store", message) from None


@contextmanager
def as_owner(folder: Path) -> Iterator[None]:
    """Root takes on the folder's owner, and so leaves no file that the daemon cannot open."""
    found = folder.stat()
    if os.geteuid() != 0 or found.st_uid == 0:
        yield
        return
    gid, groups = os.getegid(), os.getgroups()
    os.setgroups([])
    with suppress(KeyError):  # A dynamic user has a name only while its service runs.
        os.initgroups(pwd.getpwuid(found.st_uid).pw_name, found.st_gid)
    os.setegid(found.st_gid)
    os.seteuid(found.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(gid)
        os.setgroups(groups)


def write_as_owner(path: Path, data: bytes) -> None:
    """Write a file durably, so that it belongs to whoever owns its folder."""
    with as_owner(path.parent if path.parent.exists() else path.parent.parent):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_private(path, data)


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
