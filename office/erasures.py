"""Blanks what names an erased customer, and tracks which boxes have confirmed each erasure."""

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from paraph.daemon.wire.chain import SignedEvent, decode_event
from paraph.daemon.wire.fleet import OrderKind
from paraph.office.database import SCRUB
from paraph.office.devices import Device, Trust
from paraph.office.tables import alerts, devices, events, orders, receipts

NO_BODY = dict.fromkeys(
    ("customer", "outcome", "score", "stability", "request_id", "transaction_key", "verdict")
)

_ERASURE = orders.c.kind == OrderKind.ERASE.value
_OWING = devices.c.trust.in_([Trust.APPROVED.value, Trust.REVOKED.value])


def note_receipt(connection: Connection, device: Device, cursor: int, now_unix: float) -> None:
    """A cursor goes back when a box is restored. It must then confirm those erasures again."""
    own = receipts.c.key_id == device.key_id
    if cursor < device.cursor:
        later = connection.execute(delete(receipts).where(own, receipts.c.cursor > cursor))
        due = bool(later.rowcount)
    elif cursor > device.cursor:
        passed = (orders.c.number > device.cursor, orders.c.number <= cursor)
        due = bool(connection.scalar(select(orders.c.number).where(_ERASURE, *passed).limit(1)))
    else:
        return
    if due:
        connection.execute(delete(receipts).where(own, receipts.c.cursor == cursor))
        row = {"key_id": device.key_id, "cursor": cursor, "at_unix": now_unix}
        connection.execute(insert(receipts), row)


def any_after(connection: Connection, number: int) -> bool:
    later = select(orders.c.number).where(_ERASURE, orders.c.number > number)
    return bool(connection.scalar(later.limit(1)))


class Erasure(Struct, frozen=True):
    order: int
    customer: str
    origin: str
    at_unix: float
    receipts: dict[str, float]  # These are the times at which the boxes confirmed it.
    outstanding: list[str]


def listing(connection: Connection, name: str | None = None, limit: int = 100) -> list[Erasure]:
    """List the customer's latest erasures, or without a name those that are not yet confirmed."""
    boxes = [Device.of(row) for row in connection.execute(select(devices).where(_OWING))]
    serving = [box for box in boxes if box.trust is Trust.APPROVED]
    boxes = serving + [box for box in boxes if box.trust is Trust.REVOKED and box.state]
    wanted = orders.c.number > min((box.cursor for box in serving), default=2**62)
    chosen = select(orders).where(_ERASURE, wanted if name is None else orders.c.subject == name)
    found = []
    for order in connection.execute(chosen.order_by(orders.c.number.desc()).limit(limit)).all():
        covering = select(receipts.c.key_id, func.min(receipts.c.at_unix))
        covering = covering.where(receipts.c.cursor >= order.number).group_by("key_id")
        signed = dict(connection.execute(covering).all())
        had = {_label(box): signed[box.key_id] for box in boxes if box.key_id in signed}
        owed = sorted(_label(box) for box in boxes if box.key_id not in signed)
        found.append(Erasure(order.number, order.subject, order.origin, order.at_unix, had, owed))
    return found


def blank(connection: Connection, name: str) -> None:
    """Only the orders that every box must carry out keep the customer's id."""
    anonymous = {"subject": "", "origin": "", "request_id": None, "at_unix": 0}
    own = update(orders).where(orders.c.subject == name, orders.c.to_all.is_(False))
    connection.execute(own, anonymous)
    connection.execute(delete(alerts).where(alerts.c.customer == name))
    theirs = select(events.c.id, events.c.payload).where(events.c.customer == name)
    blanks = [
        {"wanted": row, "payload": SignedEvent(event.link, None).encode(), **NO_BODY}
        for row, payload in connection.execute(theirs)
        if not (event := decode_event(payload)).records_erasure
    ]
    if blanks:
        connection.execute(update(events).where(events.c.id == bindparam("wanted")), blanks)
    connection.info[SCRUB] = True


def _label(box: Device) -> str:
    return f"{box.name} (revoked)" if box.trust is Trust.REVOKED else box.name
