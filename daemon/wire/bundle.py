"""Pen data on its way between two parties: signed by the sender, then sealed to the recipient."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from paraph.daemon.wire.keys import PrivateKey, PublicKey, from_text, to_text
from paraph.errors import InputError

_PURPOSE = "bundle 1"  # the number is the format's version


class Parcel(Struct, frozen=True):
    holds: Literal["template", "signature"]
    customer: str
    data: bytes
    rejections: int = 0  # so that moving a customer does not unlock them
    request_id: str | None = None  # of the verification that a signature is from


class _Signed(Struct, frozen=True):
    parcel: bytes
    key_id: str
    signature: bytes


def seal_bundle(parcel: Parcel, sender: PrivateKey, recipient: PublicKey) -> str:
    packed = msgspec.msgpack.encode(parcel)
    # The recipient is signed too, so that it cannot pass the bundle on as the sender's.
    signed = _Signed(packed, sender.public.key_id, sender.sign(_PURPOSE, recipient.raw + packed))
    return to_text(recipient.seal(_PURPOSE, msgspec.msgpack.encode(signed)))


def open_bundle(bundle: str, recipient: PrivateKey, senders: Iterable[PublicKey]) -> Parcel:
    """Raises InputError: `unknown_peer` if none of the senders made it, else `bad_bundle`."""
    try:
        signed = msgspec.msgpack.decode(recipient.unseal(_PURPOSE, from_text(bundle)), type=_Signed)
        parcel = msgspec.msgpack.decode(signed.parcel, type=Parcel)
    except (ValueError, RecursionError, InputError):
        raise InputError("bad_bundle", "the bundle is damaged, or is for another key") from None
    sender = {key.key_id: key for key in senders}.get(signed.key_id)
    if not (
        sender and sender.signed(_PURPOSE, recipient.public.raw + signed.parcel, signed.signature)
    ):
        raise InputError("unknown_peer", "the bundle was not signed by a pinned key")
    return parcel
