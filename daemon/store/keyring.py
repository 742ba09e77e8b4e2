"""The box's two keys: systemd credentials if it was given them, else made at first start."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from paraph.daemon.store.cipher import KEY_BYTES, Cipher
from paraph.daemon.store.folder import has_store, write_durably
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.settings_file import credential
from paraph.models.errors import InputError, ParaphError

DEVICE_KEY = "device.pem"
STORE_KEY = "store.key"
OFFER = "next-secret"  # the store's secret under a store key that has yet to take over


@dataclass(frozen=True)
class Keyring:
    device: PrivateKey  # signs proofs and events, and opens what is sealed to the box
    store: Cipher  # wraps the store's secret


def key_path(state_dir: Path, name: str) -> Path:
    return credential(name) or state_dir / "keys" / name


def new_key(name: str) -> bytes:
    return PrivateKey.generate().to_pem() if name == DEVICE_KEY else os.urandom(KEY_BYTES)


def load_keys(state_dir: Path) -> Keyring:
    """At first start, makes those that are missing. Later, a new key would only hide a loss."""
    for name in (DEVICE_KEY, STORE_KEY):
        with _using(path := key_path(state_dir, name)):
            if not (path.exists() or has_store(state_dir)):
                write_durably(path, new_key(name))
    return read_keys(state_dir)


def read_keys(state_dir: Path) -> Keyring:
    pem, secret = (_read(key_path(state_dir, name)) for name in (DEVICE_KEY, STORE_KEY))
    if len(secret) < KEY_BYTES:
        path = key_path(state_dir, STORE_KEY)
        raise ParaphError("bad_key", f"{path} must hold at least {KEY_BYTES} random bytes")
    try:
        return Keyring(PrivateKey.from_pem(pem), Cipher(secret))
    except InputError as error:
        raise ParaphError("bad_key", f"{key_path(state_dir, DEVICE_KEY)}: {error}") from None


def offer_secret(state_dir: Path, secret: bytes, store_key: Cipher) -> None:
    """Lets a second key open the store, so that a crash cannot part the store from its key."""
    write_durably(state_dir / OFFER, store_key.encrypt("secret", secret))


def offered_secret(state_dir: Path, store_key: Cipher) -> bytes | None:
    """Still wrapped, if it was offered to this key."""
    wrapped = (state_dir / OFFER).read_bytes() if (state_dir / OFFER).exists() else b""
    return wrapped if store_key.decrypt("secret", wrapped) else None


def _read(path: Path) -> bytes:
    with _using(path):
        return path.read_bytes()


@contextmanager
def _using(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        remedy = "if it is a systemd credential, set CREDENTIALS_DIRECTORY; else restore a backup"
        raise ParaphError("bad_key", f"{path} is missing: {remedy}") from None
    except OSError as error:
        message = f"cannot use {path}: {error.strerror}; check its owner, and the disk"
        raise ParaphError("bad_key", message) from None
