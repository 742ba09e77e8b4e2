"""Makes a backup, also while the daemon runs, and reads the backup's file.

The file is a line with its version, and then frames that each start with their length.

The first frame is the header, sealed to the recovery key. The rest is the SQLite file in pieces,
under the header's `file_key`. Each piece is bound to its place and an empty one ends them, so a
file that was cut short or rearranged does not open. Memory does not grow with the store.
"""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct, field

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.store import Store
from paraph.daemon.store.keys import KEY_BYTES, Cipher, read_keys
from paraph.daemon.store.state_dir import DATABASE, require_store
from paraph.daemon.wire.chain import SignedEvent
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.errors import InputError, ParaphError
from paraph.files import durable_write, require_new

MAGIC, VERSION = b"paraph backup ", 1
PIECE_BYTES = 1 << 20
_PURPOSE = f"backup {VERSION}"


class BackupHeader(Struct, frozen=True):
    site: str
    device: str
    time: str
    device_pem: bytes
    secret: bytes  # With the store's own secret, a restore works under any store key.
    file_key: bytes = field(default_factory=lambda: os.urandom(KEY_BYTES))


def write_archive(
    out: IO[bytes], header: BackupHeader, store: IO[bytes], recovery: PublicKey
) -> None:
    cipher = Cipher(header.file_key)
    pieces = chain(iter(lambda: store.read(PIECE_BYTES), b""), [b""])
    sealed = (cipher.encrypt(f"piece {number}", piece) for number, piece in enumerate(pieces))
    out.write(b"%b%d\n" % (MAGIC, VERSION))
    for frame in chain([recovery.seal(_PURPOSE, msgspec.msgpack.encode(header))], sealed):
        out.write(len(frame).to_bytes(4) + frame)


def read_header(file: IO[bytes], recovery: PrivateKey) -> BackupHeader:
    line = file.readline(40)
    version = line.removeprefix(MAGIC).strip()
    if not (line.startswith(MAGIC) and version.isdigit()):
        raise InputError("bad_backup", "this is not a file from `paraph backup`")
    if int(version) > VERSION:
        raise InputError("bad_backup", f"it has format {int(version)}; install a newer paraph")
    return msgspec.msgpack.decode(recovery.unseal(_PURPOSE, _frame(file)), type=BackupHeader)


def read_pieces(file: IO[bytes], header: BackupHeader) -> Iterator[bytes]:
    cipher = Cipher(header.file_key)
    for number in count():
        piece = cipher.decrypt(f"piece {number}", _frame(file))
        if piece is None:
            raise InputError("bad_backup", "it is damaged or cut short; take another copy")
        if not piece:
            return
        yield piece


def _frame(file: IO[bytes]) -> bytes:
    return file.read(min(int.from_bytes(file.read(4)), 2 * PIECE_BYTES))


EVENTS_AT_A_TIME = 1000


class BackupSummary(Struct, frozen=True):
    """What a backup holds, and the last event that it knows of."""

    box: str
    time: str
    key_id: str
    customers: int
    epoch: str
    seq: int


def contents_of(store: Store, header: BackupHeader, key: PublicKey) -> BackupSummary:
    [(customers,)] = store.query("SELECT count(*) FROM customers")
    box, epoch = f"{header.site}/{header.device}", str(store.epoch)
    return BackupSummary(box, header.time, key.key_id, customers, epoch, store.events.last_seq)


def each_event(store: Store) -> Iterator[SignedEvent]:
    seq = 1
    while batch := store.events.read(seq, EVENTS_AT_A_TIME):
        yield from batch
        seq = batch[-1].link.seq + 1


def back_up(config: Config, out: Path, recovery: PublicKey, clock: Clock) -> BackupSummary:
    """`out` appears whole or not at all. A damaged store gives an error and no backup."""
    require_new(out)
    require_store(config.state_dir)
    keys = read_keys(config.state_dir)
    if recovery.raw == keys.device.public.raw:
        message = "that is the box's own key, which would be lost with it: run `paraph keys new`"
        raise InputError("bad_key", message)
    now = datetime.fromtimestamp(clock.unix(), UTC).isoformat(timespec="seconds")
    try:
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".paraph-") as scratch:
            snapshot = Path(scratch, DATABASE)
            with closing(Store(config, keys, clock)) as store:
                store.open_to_read()
                store.copy_to(snapshot)
                pem = keys.device.to_pem()
                header = BackupHeader(config.site, config.device, now, pem, store.raw_secret)
                contents = contents_of(store, header, keys.device.public)
            with snapshot.open("rb") as source, durable_write(out) as file:
                write_archive(file, header, source, recovery)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        remedy = "its folder must be writable, with room for twice the store"
        raise ParaphError("file_error", f"cannot write {out}: {cause}; {remedy}") from None
    return contents
