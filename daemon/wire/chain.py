"""Links published events into a signed hash chain.

An event is one flat JSON object: the fields of its `Link`, its body's, and a random `salt`. The
link holds a digest of the body and salt, and the hash of the link before it, and only the link is
signed. So a body can be blanked without breaking the chain, and with its salt gone the digest
cannot be tested against a guess.
"""

import hashlib
import json
import secrets
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from paraph.daemon.wire.keys import PrivateKey, PublicKey, from_text, to_text
from paraph.errors import InputError

_PURPOSE = "event 1"  # The number is the format's version.


class Link(Struct, frozen=True):
    type: str
    site: str
    device: str
    epoch: str
    seq: Annotated[int, Meta(ge=1, le=2**53)]
    time: str  # This RFC 3339 time is by the box's wall clock, so order by `seq` instead.
    clock_synced: bool
    previous: str  # This is the hash of the link before, and is empty for the first.
    digest: str = ""
    key_id: str = ""
    signature: str = ""

    @property
    def hash(self) -> str:
        return _hash(asdict(replace(self, signature="")))

    def follows(self, earlier: "Link") -> bool:
        return self.seq == earlier.seq + 1 and self.previous == earlier.hash


class SignedEvent(Struct, frozen=True):
    link: Link
    body: dict[str, Any] | None  # It includes the salt, and is None once blanked.

    @property
    def records_erasure(self) -> bool:
        """The record of a whole customer's erasure is never blanked, so that others follow suit."""
        return bool(self.body and self.body.get("action") == "erase" and "signer" not in self.body)

    def encode(self) -> bytes:
        return msgspec.json.encode(asdict(self.link) | (self.body or {"blanked": True}))


def sign_event(link: Link, body: Struct, key: PrivateKey) -> SignedEvent:
    """Complete the link with the body's digest, and sign it."""
    fields = msgspec.to_builtins(body) | {"salt": secrets.token_urlsafe(16)}
    del fields["type"]
    link = replace(link, digest=_hash(fields), key_id=key.public.key_id)
    return SignedEvent(
        replace(link, signature=to_text(key.sign(_PURPOSE, link.hash.encode()))), fields
    )


def decode_event(payload: bytes) -> SignedEvent:
    """Split a payload into link and body. Trust neither before `check_event`."""
    try:
        fields = msgspec.json.decode(payload, type=dict[str, Any])
        link = msgspec.convert(fields, Link)
    except (ValueError, RecursionError) as error:
        raise InputError("bad_event", f"this is not an event: {error}") from None
    body = {name: value for name, value in fields.items() if name not in Link.__struct_fields__}
    return SignedEvent(link, None if body == {"blanked": True} else body)


def check_event(event: SignedEvent, trusted: Mapping[str, PublicKey]) -> None:
    """Raises InputError unless one of the keys, given by id, signed this very event."""
    link = event.link
    if link.key_id not in trusted:
        raise InputError("unknown_key", f"event {link.seq} is signed by a key that is not trusted")
    try:
        signature = from_text(link.signature)
    except ValueError:
        signature = b""
    if not trusted[link.key_id].signed(_PURPOSE, link.hash.encode(), signature):
        raise InputError("bad_signature", f"event {link.seq} is not validly signed")
    if event.body is not None and _hash(event.body) != link.digest:
        raise InputError("altered", f"the body of event {link.seq} was altered")


def _hash(fields: dict[str, Any]) -> str:
    """Hash the values and not their spelling, because tools reorder keys and write 1.0 as 1."""
    values = json.loads(msgspec.json.encode(fields), parse_int=float)
    canonical = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return to_text(hashlib.sha256(canonical.encode()).digest())
