"""Encryption at rest."""

import hmac
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

KEY_BYTES = 32
NONCE_BYTES = 12


class Cipher:
    """ChaCha20-Poly1305, because boards before the Pi 5 have no AES instructions.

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
        """None if the value is damaged or belongs elsewhere."""
        try:
            return self._aead.decrypt(stored[:NONCE_BYTES], stored[NONCE_BYTES:], context.encode())
        except (InvalidTag, ValueError, TypeError):
            return None
