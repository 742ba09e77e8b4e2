"""The questions that a box asks its office, and the office's replies. Each goes in an envelope.

Only the box asks, and it repeats a question until it has a reply. It accepts a reply only while
that question's nonce is open. The office changes something only if the question holds a secret
that the office gave out for it: a heartbeat's `ticket`, or a go-ahead's `grant`.

The office numbers its orders. `as_of` is the latest order that a statement takes into account,
so a box can put statements and orders in sequence however they were delayed.
"""

import hashlib
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct, field

from paraph.daemon.wire.health import DeviceState
from paraph.daemon.wire.operations import Count, Op, Text
from paraph.daemon.wire.reasons import Reason
from paraph.settings import Name

LOCK_AFTER_REJECTIONS = 5
MAX_FINGERPRINTS = 20
MAX_VOUCHED = 100

Rejections = Annotated[int, Meta(ge=0, le=LOCK_AFTER_REJECTIONS)]


def digest_of(template: bytes) -> bytes:
    return hashlib.sha256(template).digest()


class MessageBody(Struct, frozen=True, tag=str.lower):
    pass


class Sync(MessageBody, frozen=True):
    """The heartbeat, which also announces the box's key. The reply is `Orders`."""

    ticket: str  # It comes from the latest `Orders`, and shows that this is no recording.
    cursor: Count  # The box has carried out every order up to this number.
    epoch: Name
    first_seq: Count  # This is the oldest event that the box can still send.
    last_seq: Count
    # The office takes events that are blanked, or signed by a former key, only from here.
    vouched: Annotated[list[bytes], Meta(max_length=MAX_VOUCHED)]
    claims: list[str]  # The box may still send these requests' changes. Its others are dropped.
    state: DeviceState
    reason: Text | None
    pad: Text | None


class Fetch(MessageBody, frozen=True):
    """The reply is `Standing`."""

    customer: Text
    version: Count  # The box has this version of the template, or 0 for none.
    epoch: Name
    pen_data: bool = True  # If false, the reply has no fingerprints.
    digest: bytes = b""  # A restored office may reuse a version, so the digest is compared too.


class Claim(MessageBody, frozen=True):
    """Asks for permission to change a customer. The reply is `GoAhead`."""

    request: Name
    op: Op
    customer: Text
    binding: bool  # If false, it only asks whether the change would be allowed.
    based_on: Count | None = None  # For `confirm`, this is the version that was added to.


class Change(MessageBody, frozen=True):
    """A change that the box has committed after a go-ahead. The reply is `Receipt`."""

    request: Name
    customer: Text
    grant: Name
    template: bytes | None


class Offer(MessageBody, frozen=True):
    """A customer from before the box had this office. The reply is `Receipt`."""

    customer: Text
    template: bytes
    rejections: Rejections
    locked: bool = False


class Accepted(MessageBody, frozen=True):
    """Lets other boxes recognise a replay of an accepted signature. The reply is `Receipt`."""

    customer: Text
    as_of: Count
    unix_s: float
    fingerprint: Annotated[bytes, Meta(max_length=4096)]


class OrderKind(StrEnum):
    ERASE = "erase"
    REPLACE = "replace"
    LOCK = "lock"
    UNLOCK = "unlock"


class Order(Struct, frozen=True):
    number: int
    kind: OrderKind = field(name="decree")
    customer: str
    version: int  # The customer's template had this version at the time.


class Orders(MessageBody, frozen=True):
    ticket: str
    orders: list[Order]
    cursor: int  # This is the box's cursor once it has carried them out.
    complete: bool  # No further order exists.
    again: bool  # The office wants another `Sync` at once.
    signed_seq: int  # The office has stored every event of the epoch up to this.
    may_change: bool


class Standing(MessageBody, frozen=True):
    as_of: int
    version: int = 0  # It is 0 if the customer is not enrolled.
    erased: int = 0  # This and `unlocked` number the latest such order.
    unlocked: int = 0
    rejections: int = 0  # These are the rejections in a row, at all boxes.
    signed_seq: int = 0  # That count includes the box's events up to this.
    template: bytes | None = None
    fingerprints: tuple[bytes, ...] = ()
    locked: bool = False


class GoAhead(MessageBody, frozen=True):
    standing: Standing
    grant: str = ""  # It is empty unless the claim was binding.
    version: int = 0  # The new template gets this version.


class Receipt(MessageBody, frozen=True):
    """The box may now forget what it sent."""

    kept: bool  # If false, the office has something newer and the box's copy must not be used.
    version: int = 0  # The office gave an offered template this version.


class Refusal(MessageBody, frozen=True):
    """This may be the reply to any question."""

    reason: Reason


Question = Sync | Fetch | Claim | Change | Offer | Accepted
Reply = Orders | Standing | GoAhead | Receipt | Refusal
