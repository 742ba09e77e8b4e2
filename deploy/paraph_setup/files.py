"""Sets who may read a file. A file gets its folder's group, as the folders are setgid."""

import os
from enum import IntEnum
from pathlib import Path

from paraph.daemon.store.state_dir import write_as_owner


class Readers(IntEnum):
    ROOT = 0o600
    SERVICE = 0o640
    EVERYONE = 0o644


def save(path: Path, content: bytes, readers: Readers) -> None:
    """Skips a file that is already right, so that a normal boot writes nothing to the card."""
    if not path.exists() or path.read_bytes() != content:
        write_as_owner(path, content)
    admit(path, readers)


def admit(path: Path, readers: Readers) -> None:
    """Sets the mode and group, which may be wrong after a power cut or after a file was moved."""
    if not path.exists():
        return
    found, group = path.stat(), path.parent.stat().st_gid
    if (found.st_mode & 0o777, found.st_gid) != (readers, group):
        os.chown(path, -1, group)
        path.chmod(readers)
