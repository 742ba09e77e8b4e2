"""The `evidence` of an answer: the pen data and what was signed, sealed for a later dispute.

It is not signed itself. The answer's proof binds it, by a salted digest of the pen data.
"""

import hashlib

import msgspec
from msgspec import Struct

from paraph.daemon.wire.keys import PrivateKey, PublicKey, from_text, to_text
from paraph.errors import InputError

_PURPOSE = "evidence 1"  # The number is the format's version.


class SaleEvidence(Struct, frozen=True):
    request_id: str
    prompt: str | None
    document: str | None
    pen_data: bytes
    salt: bytes  # Without it, the digest cannot be tested against a guess.

    @property
    def ink_digest(self) -> str:
        return hashlib.sha256(self.salt + self.pen_data).hexdigest()


def seal_evidence(evidence: SaleEvidence, recipient: PublicKey) -> str:
    return to_text(recipient.seal(_PURPOSE, msgspec.msgpack.encode(evidence)))


def open_evidence(sealed: str, recipient: PrivateKey) -> SaleEvidence:
    try:
        content = recipient.unseal(_PURPOSE, from_text(sealed))
        return msgspec.msgpack.decode(content, type=SaleEvidence)
    except (ValueError, RecursionError, InputError):
        message = "the evidence was altered, or is sealed to another key than this one"
        raise InputError("bad_evidence", message) from None
