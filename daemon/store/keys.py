"""The box's two keys, and encryption at rest.

The keys are systemd credentials if the service has those, and are otherwise made at first start.
"""

import hmac
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from msgspec import Struct

from paraph.daemon.store.state_dir import has_store, write_as_owner
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError, ParaphError
from paraph.settings import credential

KEY_BYTES = 32
NONCE_BYTES = 12


class Cipher:
    """It uses ChaCha20-Poly1305, because boards before the Pi 5 have no AES instructions.

    A `context` names the place of a value, so that one moved to another row does not decrypt.
    """

    def __init__(self, key: bytes) -> None:
        self._aead = ChaCha20Poly1305(hmac.digest(key, b"encrypt", "sha256"))
        self._hash_key = hmac.digest(key, b"hash", "sha256")

    @property
    def key_id(self) -> str:
        return self.hash("key id", b"").hex()

    def hash(self, context: str, data: bytes) -> bytes:
        return hmac.digest(self._hash_key, context.encode() + b"\0" + data, "sha256")[:16]

    def encrypt(self, context: str, plain: bytes) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._aead.encrypt(nonce, plain, context.encode())

    def decrypt(self, context: str, stored: bytes) -> bytes | None:
        """Return None if the value is damaged or belongs elsewhere."""
        try:
            return self._aead.decrypt(stored[:NONCE_BYTES], stored[NONCE_BYTES:], context.encode())
        except (InvalidTag, ValueError, TypeError):
            return None


DEVICE_KEY = "device.pem"
STORE_KEY = "store.key"
OFFER = "next-secret"  # It holds the store's secret under a store key that is not yet in use.


class BoxKeys(Struct, frozen=True):
    device: PrivateKey  # It signs proofs and events, and opens what is sealed to the box.
    store: Cipher  # It wraps the store's secret.


def key_path(state_dir: Path, name: str) -> Path:
    return credential(name) or state_dir / "keys" / name


def new_key(name: str) -> bytes:
    return PrivateKey.generate().to_pem() if name == DEVICE_KEY else os.urandom(KEY_BYTES)


def load_keys(state_dir: Path) -> BoxKeys:
    """Make missing keys only at first start. Later, a new key would hide a loss."""
    for name in (DEVICE_KEY, STORE_KEY):
        with _using(path := key_path(state_dir, name)):
            if not (path.exists() or has_store(state_dir)):
                write_as_owner(path, new_key(name))
    return read_keys(state_dir)


def read_keys(state_dir: Path) -> BoxKeys:
    pem, secret = (_read(key_path(state_dir, name)) for name in (DEVICE_KEY, STORE_KEY))
    if len(secret) < KEY_BYTES:
        path = key_path(state_dir, STORE_KEY)
        raise ParaphError("bad_key", f"{path} must hold at least {KEY_BYTES} random bytes")
    try:
        return BoxKeys(PrivateKey.from_pem(pem), Cipher(secret))
    except InputError as error:
        raise ParaphError("bad_key", f"{key_path(state_dir, DEVICE_KEY)}: {error}") from None


def offer_secret(state_dir: Path, secret: bytes, store_key: Cipher) -> None:
    """Let a second key open the store, so that a crash in a rotation leaves a working key."""
    write_as_owner(state_dir / OFFER, store_key.encrypt("secret", secret))


def offered_secret(state_dir: Path, store_key: Cipher) -> bytes | None:
    """Give the secret, still wrapped, if it was offered to this key."""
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
