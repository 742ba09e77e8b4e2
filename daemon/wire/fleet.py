"""The questions that a box asks its office, and the office's replies. Each goes in an envelope.

The office is the only writer. It records every change as an order, in one numbered hash chain.
A question names the box's position in that chain, and a reply brings the orders that follow it.
So a reply's body is true at a known position, and a restored office sees that a box is ahead of it.
"""

import hashlib
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from paraph.daemon.wire.health import DeviceState
from paraph.daemon.wire.operations import Count, Op, RequestId, Text
from paraph.daemon.wire.reasons import Reason
from paraph.settings import Name

LOCK_AFTER_REJECTIONS = 5
MAX_FINGERPRINTS = 20
MAX_VOUCHED = 100
MAX_RETURNED = 100


def digest_of(template: bytes) -> bytes:
    return hashlib.sha256(template).digest()


class Position(Struct, frozen=True):
    """A place in the chain of orders."""

    number: Count = 0
    hash: bytes = b""


class OrderKind(StrEnum):
    ENROL = "enrol"
    CONFIRM = "confirm"
    REPLACE = "replace"
    ERASE = "erase"
    LOCK = "lock"
    UNLOCK = "unlock"
    REVOKE = "revoke"


class SignedOrder(Struct, frozen=True):
    """What a box keeps of an order. Only the office can read the `token`, which it signed."""

    id: str
    position: Position
    token: bytes


class Order(Struct, frozen=True):
    signed: SignedOrder
    kind: OrderKind
    subject: str  # This is a customer, or for `revoke` a key id.
    digest: bytes  # It identifies the template that the order brought, if any.
    locked: bool | None  # The customer's lock is now so. None leaves it as it is.
    redone: bool  # A restored office took the order back from a box.
    void: bool  # It was taken back, but a later order has overruled it.
    request_id: str | None  # It is given only to the box that asked for the change.


class MessageBody(Struct, frozen=True, tag=str.lower):
    pass


class Sync(MessageBody, frozen=True):
    """The heartbeat, which also announces the box's key. The reply is `Synced`."""

    epoch: Name
    first_seq: Count  # This is the oldest event that the box can still send.
    last_seq: Count
    # The office takes events that are blanked, or signed by a former key, only from here.
    vouched: Annotated[list[bytes], Meta(max_length=MAX_VOUCHED)]
    # These are the tokens of orders that the office may have lost, oldest first.
    returned: Annotated[list[bytes], Meta(max_length=MAX_RETURNED)]
    state: DeviceState
    reason: Text | None
    pad: Text | None
    acknowledged: Position = Position()  # This is from the refusal of the previous heartbeat.


class Fetch(MessageBody, frozen=True):
    """The reply is `Standing`, with the template unless the box has the one with this digest."""

    customer: Text
    epoch: Name
    digest: bytes = b""
    fingerprints: bool = True
    for_change: Op | None = None  # A box without the right to this change is refused at once.


class Change(MessageBody, frozen=True):
    """Asks the office to make a change. The reply is `Standing`."""

    request_id: RequestId
    op: Op
    customer: Text
    template: bytes | None = None
    based_on: bytes | None = None  # This is the digest of the template that the change builds on.
    dry_run: bool = False
    salt: bytes = b""  # It tells this change from an earlier one with the same request id.
    as_of: Count = 0  # The box had carried out the orders up to this number.


class Offer(MessageBody, frozen=True):
    """A template that the office may lack. The reply is `Standing`."""

    customer: Text
    template: bytes
    rejections: Annotated[int, Meta(ge=0, le=LOCK_AFTER_REJECTIONS)] = 0
    locked: bool = False


class Accepted(MessageBody, frozen=True):
    """Lets other boxes recognise a replay of an accepted signature. The reply is `Receipt`."""

    customer: Text
    as_of: Count  # The box had carried out the orders up to this number.
    unix_s: float
    fingerprint: Annotated[bytes, Meta(max_length=4096)]


class Synced(MessageBody, frozen=True):
    signed_seq: int  # The office has stored every event of the epoch up to this.
    may_enrol: bool


class Standing(MessageBody, frozen=True):
    version: int = 0  # It is 0 if the office has no template.
    digest: bytes = b""
    enrolled: bool = False  # A restored office may know this, and still await the template.
    erased: bool = False
    locked: bool = False
    rejections: int = 0  # These are the rejections in a row, at all boxes.
    signed_seq: int = 0  # That count includes the box's events up to this.
    template: bytes | None = None
    fingerprints: tuple[bytes, ...] = ()
    committed: int = 0  # After a change, this is its version, or 0 if nobody was enrolled.


class Receipt(MessageBody, frozen=True):
    pass


class Refusal(MessageBody, frozen=True):
    reason: Reason
    acknowledged: Position = Position()  # The chain up to here holds the returned orders.


class Behind(MessageBody, frozen=True):
    """The box's position is not in the office's chain, so the office has been restored.

    The box goes back to `common` if it has that order, and otherwise to `start`.
    """

    common: Position
    start: Position


QuestionBody = Sync | Fetch | Change | Offer | Accepted
ReplyBody = Synced | Standing | Receipt | Refusal | Behind


class Question(Struct, frozen=True):
    position: Position
    ticket: str  # Each heartbeat gets a new one, which makes older messages worthless.
    body: QuestionBody


class Reply(Struct, frozen=True):
    office_id: str  # It stays the same when the office's key is rotated.
    body: ReplyBody | None  # Without one, the box carries out the orders and asks again.
    position: Position | None = None  # The box is here once it has carried out the orders.
    orders: list[Order] = []
    kept: list[SignedOrder] = []  # The box keeps these too, without carrying them out.
    pruned: int = 0  # The office no longer has the orders below this number.
    ticket: str = ""
