"""Reads public keys as operators give them to a command."""

import os
import re
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from msgspec import Struct

from paraph.daemon.wire.keys import PublicKey
from paraph.errors import InputError
from paraph.files import as_text, naming, read_bounded

MAX_FILE_BYTES = 16 << 20
_PIN = re.compile(r"(?:(?P<box>[\w.-]+/[\w.-]+)[\s=,;]+)?(?P<key>[\w-]{43})=?", re.ASCII)
_EXPECTED = "a line as `paraph keys show` prints it: SITE/DEVICE KEY, or the key's 43 characters"


class PinnedKey(Struct, frozen=True):
    key: PublicKey
    box: str | None = None  # With "site/device", the key is trusted for that box alone.


def read_pins(given: str) -> list[PinnedKey]:
    """Read a key from the text, or keys from the file that it names: one a line, or one in PEM."""
    if not os.path.lexists(given):
        return [_parse(given.partition("#")[0], f"{given[:80]!r} is neither a file nor")]
    with naming(given):
        text = as_text(read_bounded(Path(given), MAX_FILE_BYTES))
        if "PRIVATE KEY-----" in text:
            raise InputError("bad_key", "this is a private key; give its public key instead")
        if "-----BEGIN" in text:
            return [PinnedKey(_from_pem(text))]
        lines = enumerate((line.partition("#")[0].strip() for line in text.splitlines()), 1)
        pins = [_parse(line, f"line {number} is not") for number, line in lines if line]
        if not pins:
            raise InputError("bad_key", "it holds no key")
        return pins


def read_public_key(given: str) -> PublicKey:
    pins = read_pins(given)
    if len(pins) > 1:
        raise InputError("bad_key", f"{given} holds {len(pins)} keys; give one")
    return pins[0].key


def _parse(text: str, complaint: str) -> PinnedKey:
    if found := _PIN.fullmatch(text.strip()):
        return PinnedKey(PublicKey.parse(found["key"]), found["box"])
    raise InputError("bad_key", f"{complaint} {_EXPECTED}")


def _from_pem(text: str) -> PublicKey:
    try:
        key = load_pem_public_key(text.encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError("bad_key", "this is not an Ed25519 public key")
    return PublicKey(key.public_bytes_raw())
