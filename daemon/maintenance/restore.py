"""Puts a backup in place of a lost or damaged store."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.maintenance.backup import (
    BackupHeader,
    BackupSummary,
    contents_of,
    each_event,
    read_header,
    read_pieces,
)
from paraph.daemon.store import Store
from paraph.daemon.store.keys import (
    DEVICE_KEY,
    KEY_BYTES,
    OFFER,
    STORE_KEY,
    BoxKeys,
    Cipher,
    key_path,
    new_key,
    offer_secret,
)
from paraph.daemon.store.state_dir import DATABASE, MARKER, as_owner, lock_state_dir, write_as_owner
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError, ParaphError
from paraph.files import sync
from paraph.settings import credential

STAGE = "restoring"
REPLACED = "replaced-"


def inspect(
    config: Config, file: IO[bytes], recovery: PrivateKey, export: IO[bytes] | None
) -> BackupSummary:
    """Prove that the backup would restore, on any machine. The state directory is left alone."""
    header = read_header(file, recovery)
    with (
        tempfile.TemporaryDirectory() as stage,
        _unpacked(
            replace(config, state_dir=Path(stage)), file, header, new_key(STORE_KEY)
        ) as store,
    ):
        return _summarise(store, header, export)


def restore(
    config: Config, file: IO[bytes], recovery: PrivateKey, export: IO[bytes] | None, *, over: bool
) -> tuple[BackupSummary, Path | None]:
    """Restore the backup. Also return the folder to which any former store was moved.

    Nothing is touched until the whole backup has opened. After a crash the daemon finds the old
    store, the restored one or none, and never makes an empty one.
    """
    folder, header = config.state_dir, read_header(file, recovery)
    if (header.site, header.device) != (config.site, config.device):
        names = f'site = "{header.site}" and device = "{header.device}"'
        raise InputError("other_box", f"it is another box's backup; to be that box, set {names}")
    with lock_state_dir(folder):
        if (folder / DATABASE).exists() and not over:
            raise InputError("store_exists", f"{folder} has a store; --replace sets it aside")
        keys = {DEVICE_KEY: header.device_pem, STORE_KEY: _store_key()}
        stage = folder / STAGE
        with as_owner(folder):
            shutil.rmtree(stage, ignore_errors=True)
            stage.mkdir(mode=0o700)
        try:
            staged = replace(config, state_dir=stage)
            with as_owner(folder), _unpacked(staged, file, header, keys[STORE_KEY]) as store:
                contents = _summarise(store, header, export)
                _mark_restored(store, contents)
            if (stage / f"{DATABASE}-wal").exists():  # Only the main file will be moved.
                raise ParaphError(
                    "file_error", f"cannot finish writing in {folder}; check the disk"
                )
            return contents, _install(folder, keys)
        finally:
            shutil.rmtree(stage)


def _store_key() -> bytes:
    """Use the systemd credential if there is one, and otherwise a new key."""
    given = credential(STORE_KEY)
    if given and given.stat().st_size < KEY_BYTES:
        raise InputError("bad_key", f"{given} must hold at least {KEY_BYTES} random bytes")
    return given.read_bytes() if given else new_key(STORE_KEY)


@contextmanager
def _unpacked(
    config: Config, file: IO[bytes], header: BackupHeader, store_key: bytes
) -> Iterator[Store]:
    path = config.state_dir / DATABASE
    path.touch(mode=0o600)
    with path.open("wb") as database:
        database.writelines(read_pieces(file, header))
    sync(path)
    keys = BoxKeys(PrivateKey.from_pem(header.device_pem), Cipher(store_key))
    offer_secret(config.state_dir, header.secret, keys.store)
    with closing(Store(config, keys, Clock())) as store:
        store.open()
        yield store


def _summarise(store: Store, header: BackupHeader, export: IO[bytes] | None) -> BackupSummary:
    if export:
        export.writelines(event.encode() + b"\n" for event in each_event(store))
    return contents_of(store, header, PrivateKey.from_pem(header.device_pem).public)


def _mark_restored(store: Store, backup: BackupSummary) -> None:
    with store.transaction():
        store.answers.forget_unanswered()
        store.signatures.close_all()
        store.captures.clear()
        store.events.begin_epoch()
        store.set_restored(True)
        restored = AdminEvent(AdminAction.RESTORE, backup_epoch=backup.epoch, backup_seq=backup.seq)
        store.events.append(restored)


def _install(folder: Path, keys: dict[str, bytes]) -> Path | None:
    paths = {name: key_path(folder, name) for name in keys}
    former = {name: path.read_bytes() for name, path in paths.items() if path.exists()}
    changed = [name for name in keys if former.get(name) != keys[name]]
    for name in changed:
        if credential(name) and not os.access(paths[name].parent, os.W_OK):
            message = f"{paths[name]} is not the backup's key, and cannot be replaced"
            raise InputError("bad_key", f"{message}; restore without that credential")
    write_as_owner(folder / MARKER, b"")
    # The database goes first: without its log, it would pass for whole.
    files = [*sorted(folder.glob(f"{DATABASE}*")), *folder.glob(OFFER)]
    aside = None
    with as_owner(folder):
        if files or former.keys() & changed:
            aside = Path(tempfile.mkdtemp(dir=folder, prefix=REPLACED))
            for path in files:
                path.rename(aside / path.name)
            for name in former.keys() & changed:
                write_as_owner(aside / "keys" / name, former[name])
            sync(aside)
            sync(folder)
    for name in changed:
        write_as_owner(paths[name], keys[name])
    with as_owner(folder):
        (folder / STAGE / DATABASE).rename(folder / DATABASE)
        sync(folder)
    return aside
