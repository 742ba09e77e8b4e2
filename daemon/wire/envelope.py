"""The envelope of everything that a box and its office say to each other.

The body is sealed to the recipient. The sender signs it together with the topic, the recipient and
a nonce, which the box draws for each question and the office repeats. So a message cannot be reused
for another box, direction or question.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from paraph.daemon.wire.keys import PrivateKey, PublicKey, from_text, to_text
from paraph.daemon.wire.operations import MAX_IMPORT_BYTES
from paraph.errors import InputError

MAX_ENVELOPE_BYTES = MAX_IMPORT_BYTES

_PURPOSE = "letter 1"  # This is signed, so it is part of the format.


class Envelope(Struct, frozen=True):
    """The payload of `office/ask` and `office/reply`. Binary values are in base64url."""

    version: Literal[1]
    sender: Annotated[str, Meta(max_length=43)]  # This is a public key.
    nonce: Annotated[str, Meta(pattern=r"^[\w-]{16,64}$(?!\n)")]
    sealed: str
    signature: str


class OpenedEnvelope(Struct, frozen=True):
    sender: PublicKey  # This key signed it. The reader decides whether to trust the key.
    nonce: str
    body: Any


def seal_envelope(
    topic: str, nonce: str, body: Struct, sender: PrivateKey, recipient: PublicKey
) -> bytes:
    context = _context(topic, nonce, sender.public, recipient)
    sealed = recipient.seal(context, msgspec.msgpack.encode(body))
    signature = sender.sign(context, sealed)
    envelope = Envelope(1, str(sender.public), nonce, to_text(sealed), to_text(signature))
    return msgspec.json.encode(envelope)


def open_envelope(topic: str, payload: bytes, kind: Any, recipient: PrivateKey) -> OpenedEnvelope:
    """`kind` is the type of body to expect. Raises InputError for anything else."""
    try:
        if len(payload) > MAX_ENVELOPE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_ENVELOPE_BYTES} bytes")
        envelope = msgspec.json.decode(payload, type=Envelope)
        sender, sealed = PublicKey.parse(envelope.sender), from_text(envelope.sealed)
        context = _context(topic, envelope.nonce, sender, recipient.public)
        if not sender.signed(context, sealed, from_text(envelope.signature)):
            raise ValueError("it was altered, or is meant for another key")
        body = msgspec.msgpack.decode(recipient.unseal(context, sealed), type=kind)
    except (ValueError, RecursionError, InputError) as error:
        raise InputError("bad_envelope", f"a message cannot be used: {error}") from None
    return OpenedEnvelope(sender, envelope.nonce, body)


def _context(topic: str, nonce: str, sender: PublicKey, recipient: PublicKey) -> str:
    """The seal names the sender too, so nobody can sign another's sealed body as their own."""
    return f"{_PURPOSE} {topic} {nonce} {sender} {recipient}"
