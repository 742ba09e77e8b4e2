"""Who may read a file. Its group is that of its folder, which the package makes setgid."""

import os
from enum import IntEnum
from pathlib import Path

from paraph.daemon.store.state_dir import write_as_owner


class Readers(IntEnum):
    ROOT = 0o600
    SERVICE = 0o640
    EVERYONE = 0o644


def save(path: Path, content: bytes, readers: Readers) -> None:
    """Leaves a file alone that is as it should be, so that a boot writes nothing to the card."""
    if not path.exists() or path.read_bytes() != content:
        write_as_owner(path, content)
    admit(path, readers)


def admit(path: Path, readers: Readers) -> None:
    """Also mends a file that a power cut left unfinished, or that was moved here from elsewhere."""
    if not path.exists():
        return
    found, group = path.stat(), path.parent.stat().st_gid
    if (found.st_mode & 0o777, found.st_gid) != (readers, group):
        os.chown(path, -1, group)
        path.chmod(readers)
