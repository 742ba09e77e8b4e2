"""The box's two keys: systemd credentials if it was given them, else made at first start."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from paraph.daemon.store.cipher import KEY_BYTES, Cipher
from paraph.daemon.store.folder import has_store, write_durably
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.settings_file import credential
from paraph.models.errors import InputError, ParaphError

DEVICE_KEY = "device.pem"
STORE_KEY = "store.key"


@dataclass(frozen=True)
class Keyring:
    device: PrivateKey  # signs proofs and events, and opens what is sealed to the box
    store: Cipher  # wraps the store's secret


def key_path(state_dir: Path, name: str) -> Path:
    return credential(name) or state_dir / "keys" / name


def load_keys(state_dir: Path) -> Keyring:
    pem = _read(state_dir, DEVICE_KEY, lambda: PrivateKey.generate().to_pem())
    secret = _read(state_dir, STORE_KEY, lambda: os.urandom(KEY_BYTES))
    if len(secret) < KEY_BYTES:
        path = key_path(state_dir, STORE_KEY)
        raise ParaphError("bad_key", f"{path} must hold at least {KEY_BYTES} random bytes")
    try:
        return Keyring(PrivateKey.from_pem(pem), Cipher(secret))
    except InputError as error:
        raise ParaphError("bad_key", f"{key_path(state_dir, DEVICE_KEY)}: {error}") from None


def _read(state_dir: Path, name: str, make: Callable[[], bytes]) -> bytes:
    path = key_path(state_dir, name)
    try:
        if not path.exists():
            if has_store(state_dir):  # a new key would hide the loss, and open nothing
                raise ParaphError("bad_key", f"{path} is missing: restore it from a backup")
            write_durably(path, make())
        return path.read_bytes()
    except OSError as error:
        raise ParaphError("bad_key", f"cannot use {path}: {error.strerror}") from None
