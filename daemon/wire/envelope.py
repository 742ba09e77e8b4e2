"""The envelope of everything that a till and its office say to each other.

The body is sealed to the recipient. The signature covers it, the topic, the recipient and a nonce
that the till draws for each question and the office repeats. So a letter cannot be turned towards
another device, direction or question.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from paraph.daemon.wire.keys import PrivateKey, PublicKey, from_text, to_text
from paraph.daemon.wire.operations import MAX_IMPORT_BYTES
from paraph.errors import InputError

MAX_ENVELOPE_BYTES = MAX_IMPORT_BYTES

_PURPOSE = "letter 1"


class Envelope(Struct, frozen=True):
    """The payload of `office/ask` and `office/reply`. Binary values are in base64url."""

    version: Literal[1]
    sender: Annotated[str, Meta(max_length=43)]  # a public key
    nonce: Annotated[str, Meta(pattern=r"^[\w-]{16,64}$(?!\n)")]
    sealed: str
    signature: str


@dataclass(frozen=True)
class OpenedEnvelope:
    sender: PublicKey  # proven to have signed; whether to trust it is the reader's business
    nonce: str
    body: Any


def seal_envelope(
    topic: str, nonce: str, body: Struct, sender: PrivateKey, recipient: PublicKey
) -> bytes:
    context = _context(topic, nonce, sender.public, recipient)
    sealed = recipient.seal(context, msgspec.msgpack.encode(body))
    signature = sender.sign(context, sealed)
    letter = Envelope(1, str(sender.public), nonce, to_text(sealed), to_text(signature))
    return msgspec.json.encode(letter)


def open_envelope(topic: str, payload: bytes, kinds: Any, recipient: PrivateKey) -> OpenedEnvelope:
    """`kinds` is the union of bodies to expect. Raises InputError for anything else."""
    try:
        if len(payload) > MAX_ENVELOPE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_ENVELOPE_BYTES} bytes")
        letter = msgspec.json.decode(payload, type=Envelope)
        sender, sealed = PublicKey.parse(letter.sender), from_text(letter.sealed)
        context = _context(topic, letter.nonce, sender, recipient.public)
        if not sender.signed(context, sealed, from_text(letter.signature)):
            raise ValueError("it was altered, or is meant for another key")
        body = msgspec.msgpack.decode(recipient.unseal(context, sealed), type=kinds)
    except (ValueError, RecursionError, InputError) as error:
        raise InputError("bad_letter", f"a letter cannot be used: {error}") from None
    return OpenedEnvelope(sender, letter.nonce, body)


def _context(topic: str, nonce: str, sender: PublicKey, recipient: PublicKey) -> str:
    """The seal names the sender too, so nobody can sign another's sealed body as their own."""
    return f"{_PURPOSE} {topic} {nonce} {sender} {recipient}"
