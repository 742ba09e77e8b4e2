"""Each party has one Ed25519 key pair, to sign with and to receive sealed data.

Sealing is HPKE (RFC 9180) to the X25519 form of the same key, as age does with SSH keys. An
operator therefore has one key to pin and one key id to compare.
"""

import hashlib
from functools import cached_property
from typing import Self

import msgspec
from cryptography.exceptions import InvalidSignature, InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hpke, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from jwt.utils import base64url_decode, base64url_encode

from paraph.errors import InputError

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_FIELD_PRIME = 2**255 - 19


def to_text(data: bytes) -> str:
    return base64url_encode(data).decode()


def from_text(text: str) -> bytes:
    """Raises ValueError unless the text is base64url."""
    return base64url_decode(text)


def _signed_bytes(purpose: str, message: bytes) -> bytes:
    """No JWS holds a zero byte, so nothing signed for a purpose can pass for a proof."""
    return f"paraph {purpose}\0".encode() + message


class PublicKey:
    """This is no dataclass, because msgspec would then expect a table in a configuration."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self.ed25519 = Ed25519PublicKey.from_public_bytes(raw)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the 43 characters that `str()` gives, which are the `x` of its JSON Web Key."""
        try:
            return cls(from_text(text))
        except ValueError:
            raise InputError("bad_key", "a public key is 43 characters of base64url") from None

    def __str__(self) -> str:
        return to_text(self.raw)

    @cached_property
    def key_id(self) -> str:
        """The key's JWK thumbprint (RFC 7638)."""
        members = msgspec.json.encode({"crv": "Ed25519", "kty": "OKP", "x": str(self)})
        return to_text(hashlib.sha256(members).digest())

    @property
    def jwk(self) -> dict[str, str]:
        return {"kty": "OKP", "crv": "Ed25519", "x": str(self), "kid": self.key_id}

    def signed(self, purpose: str, message: bytes, signature: bytes) -> bool:
        try:
            self.ed25519.verify(signature, _signed_bytes(purpose, message))
        except InvalidSignature:
            return False
        return True

    def seal(self, purpose: str, plain: bytes) -> bytes:
        """Only this key's holder can read the result. It does not say who sealed it."""
        y = int.from_bytes(self.raw, "little") % 2**255
        u = (1 + y) * pow(1 - y, -1, _FIELD_PRIME) % _FIELD_PRIME  # RFC 7748, section 4.1
        recipient = X25519PublicKey.from_public_bytes(u.to_bytes(32, "little"))
        return _SUITE.encrypt(plain, recipient, info=purpose.encode())


class PrivateKey:
    def __init__(self, ed25519: Ed25519PrivateKey) -> None:
        self.ed25519 = ed25519
        self.public = PublicKey(ed25519.public_key().public_bytes_raw())

    @classmethod
    def generate(cls) -> Self:
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def from_pem(cls, pem: bytes) -> Self:
        try:
            key = serialization.load_pem_private_key(pem, password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise InputError("bad_key", "not an unencrypted Ed25519 private key in PEM")
        return cls(key)

    def to_pem(self) -> bytes:
        return self.ed25519.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )

    def sign(self, purpose: str, message: bytes) -> bytes:
        return self.ed25519.sign(_signed_bytes(purpose, message))

    def unseal(self, purpose: str, sealed: bytes) -> bytes:
        scalar = hashlib.sha512(self.ed25519.private_bytes_raw()).digest()[:32]  # RFC 8032, 5.1.5
        try:
            own = X25519PrivateKey.from_private_bytes(scalar)
            return _SUITE.decrypt(sealed, own, info=purpose.encode())
        except (InvalidTag, ValueError):
            raise InputError("bad_seal", "this is damaged, or was sealed to another key") from None
