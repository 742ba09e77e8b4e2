"""Makes a backup, also while the daemon runs."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.store import Store
from paraph.daemon.store.folder import DATABASE, require_store, sync
from paraph.daemon.store.keyring import read_keys
from paraph.daemon.upkeep.archive import Header, write_archive
from paraph.daemon.wire.chain import Event
from paraph.daemon.wire.keys import PublicKey
from paraph.models.errors import InputError, ParaphError

EVENTS_AT_A_TIME = 1000


@dataclass(frozen=True)
class Contents:
    """What a backup holds, and the last event that it knows of."""

    box: str
    time: str
    key_id: str
    customers: int
    epoch: str
    seq: int


def contents_of(store: Store, header: Header, key: PublicKey) -> Contents:
    [(customers,)] = store.query("SELECT count(*) FROM customers")
    box, epoch = f"{header.site}/{header.device}", str(store.epoch)
    return Contents(box, header.time, key.key_id, customers, epoch, store.events.last_seq)


def each_event(store: Store) -> Iterator[Event]:
    seq = 1
    while batch := store.events.read(seq, EVENTS_AT_A_TIME):
        yield from batch
        seq = batch[-1].link.seq + 1


def back_up(config: Config, out: Path, recovery: PublicKey, clock: Clock) -> Contents:
    """`out` appears whole or not at all. A damaged store gives an error and no backup."""
    if out.exists():
        raise InputError("file_exists", f"{out} exists: name a new file for the backup")
    require_store(config.state_dir)
    keys = read_keys(config.state_dir)
    if recovery.raw == keys.device.public.raw:
        message = "that is the box's own key, which would be lost with it: run `paraph keys new`"
        raise InputError("bad_key", message)
    now = datetime.fromtimestamp(clock.unix(), UTC).isoformat(timespec="seconds")
    try:
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".paraph-") as scratch:
            snapshot, draft = Path(scratch, DATABASE), Path(scratch, "draft")
            with closing(Store(config, keys, clock)) as store:
                store.open_to_read()
                store.copy_to(snapshot)
                pem = keys.device.to_pem()
                header = Header(config.site, config.device, now, pem, store.raw_secret)
                contents = contents_of(store, header, keys.device.public)
            draft.touch(mode=0o600)
            with snapshot.open("rb") as source, draft.open("wb") as file:
                write_archive(file, header, source, recovery)
            sync(draft)
            draft.rename(out)
        sync(out.parent)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        remedy = "its folder must be writable, with room for twice the store"
        raise ParaphError("file_error", f"cannot write {out}: {cause}; {remedy}") from None
    return contents
