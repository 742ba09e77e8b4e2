"""A bundle carries pen data. It is signed by its sender, and then sealed to its recipient."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct, field

from paraph.daemon.wire.keys import PrivateKey, PublicKey, from_text, to_text
from paraph.errors import InputError

# The number is the format's version. Version 2 adds `locked`, which an older box would ignore.
_PURPOSE = "bundle 2"
_READABLE = (_PURPOSE, "bundle 1")


class BundleContent(Struct, frozen=True):
    holds: Literal["template", "signature"]
    customer: str
    data: bytes
    rejections: int = 0  # Moving a customer must not unlock them.
    request_id: str | None = None  # A signature comes from this `verify`.
    locked: bool = False


class _Signed(Struct, frozen=True):
    content: bytes = field(name="parcel")
    key_id: str
    signature: bytes


def seal_bundle(content: BundleContent, sender: PrivateKey, recipient: PublicKey) -> str:
    packed = msgspec.msgpack.encode(content)
    # The recipient is signed too, so that it cannot pass the bundle on as the sender's.
    signed = _Signed(packed, sender.public.key_id, sender.sign(_PURPOSE, recipient.raw + packed))
    return to_text(recipient.seal(_PURPOSE, msgspec.msgpack.encode(signed)))


def open_bundle(bundle: str, recipient: PrivateKey, senders: Iterable[PublicKey]) -> BundleContent:
    """Raises InputError: `unknown_peer` if none of the senders made it, else `bad_bundle`."""
    purpose, signed, content = _unseal(bundle, recipient)
    sender = {key.key_id: key for key in senders}.get(signed.key_id)
    message = recipient.public.raw + signed.content
    if not (sender and sender.signed(purpose, message, signed.signature)):
        raise InputError("unknown_peer", "the bundle was not signed by a pinned key")
    return content


def _unseal(bundle: str, recipient: PrivateKey) -> tuple[str, _Signed, BundleContent]:
    for purpose in _READABLE:
        with suppress(ValueError, RecursionError, InputError):
            packed = recipient.unseal(purpose, from_text(bundle))
            signed = msgspec.msgpack.decode(packed, type=_Signed)
            return purpose, signed, msgspec.msgpack.decode(signed.content, type=BundleContent)
    raise InputError("bad_bundle", "the bundle is damaged, or is for another key")
