"""What a till asks its office, and what the office replies: the bodies of `letters`.

Only the till asks, and it asks again until it has a reply, so every question can be repeated.
The till obeys a reply only while that question's nonce is open. The office acts on a question
only if it holds something that the office made for it: a `ticket`, or a go-ahead's `grant`.

The office numbers its orders. `as_of` is the latest order that a statement takes into account,
which lets a till put statements and orders in sequence however they were delayed.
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

TRAINED = (Op.ENROL, Op.REPLACE, Op.CONFIRM)  # these need a go-ahead, and give a template
ORDERED = (Op.ERASE, Op.LOCK, Op.UNLOCK)  # these need one too, and become an order to all tills

Rejections = Annotated[int, Meta(ge=0, le=LOCK_AFTER_REJECTIONS)]


def digest_of(template: bytes) -> bytes:
    return hashlib.sha256(template).digest()


class Body(Struct, frozen=True, tag=str.lower):
    pass


class Sync(Body, frozen=True):
    """The heartbeat, which also announces the till's key. The reply is `Orders`."""

    ticket: str  # from the latest `Orders`: it shows that this is no recording
    cursor: Count  # the receipt for every order up to this number
    epoch: Name
    first_seq: Count  # the oldest event that the till can still send
    last_seq: Count
    vouched: Annotated[list[bytes], Meta(max_length=MAX_VOUCHED)]  # blanked, or by a former key
    claims: list[str]  # those that it may still make good; the office drops its others
    state: DeviceState
    reason: Text | None
    pad: Text | None


class Fetch(Body, frozen=True):
    """The reply is `Standing`."""

    customer: Text
    version: Count  # the one that the till holds, or 0
    epoch: Name
    pen_data: bool = True  # false: only a template that the till lacks, and no fingerprints
    digest: bytes = b""  # of the one that it holds: a restored office gives out versions again


class Claim(Body, frozen=True):
    """Asks leave to change a customer. The reply is `GoAhead`."""

    request: Name
    op: Op
    customer: Text
    binding: bool  # false: only asks whether it is worth the customer's while to sign
    based_on: Count | None = None  # confirm: the version that was added to


class Change(Body, frozen=True):
    """What the till has committed on a go-ahead. The reply is `Receipt`, as for the next two."""

    request: Name
    customer: Text
    grant: Name
    template: bytes | None


class Offer(Body, frozen=True):
    """A customer from before the till had this office."""

    customer: Text
    template: bytes
    rejections: Rejections
    locked: bool = False


class Accepted(Body, frozen=True):
    """Lets the other tills know a replay of an accepted signature."""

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
    version: int  # of the customer's template at the time


class Orders(Body, frozen=True):
    ticket: str
    orders: list[Order]
    cursor: int  # where the till stands once it has carried them out
    complete: bool  # no further order exists
    again: bool  # the office wants another `Sync` at once
    signed_seq: int  # it has stored every event of the epoch up to this
    may_change: bool


class Standing(Body, frozen=True):
    as_of: int
    version: int = 0  # 0: not enrolled
    erased: int = 0  # the number of the latest such order, or 0
    unlocked: int = 0
    rejections: int = 0  # in a row, at all tills
    signed_seq: int = 0  # the till's events that this count includes
    template: bytes | None = None
    fingerprints: tuple[bytes, ...] = ()
    locked: bool = False


class GoAhead(Body, frozen=True):
    standing: Standing
    grant: str = ""  # empty unless the claim was binding
    version: int = 0  # for the new template


class Receipt(Body, frozen=True):
    """The till may now forget what it sent."""

    kept: bool  # false: the office has something newer, and the till's copy must not be used
    version: int = 0  # that the office gave an offered template


class Refusal(Body, frozen=True):
    """May be the reply to any question."""

    reason: Reason


Question = Sync | Fetch | Claim | Change | Offer | Accepted
Reply = Orders | Standing | GoAhead | Receipt | Refusal
