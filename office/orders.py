"""Orders to all boxes. A box fetches those after its cursor, and its next cursor confirms them."""

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from paraph.daemon.wire.chain import SignedEvent, decode_event
from paraph.daemon.wire.events import AdminAction
from paraph.daemon.wire.fleet import Order, OrderKind
from paraph.daemon.wire.operations import Op
from paraph.office import customers
from paraph.office.database import SCRUB
from paraph.office.devices import Device, Trust
from paraph.office.tables import alerts, claims, devices, events, office, orders, receipts

PAGE = 200
NO_BODY = dict.fromkeys(("customer", "outcome", "score", "stability"))

_LATEST = select(office.c.last_order)
_AFTER = (
    select(orders.c.number, orders.c.kind, orders.c.customer, orders.c.version)
    .where(orders.c.number > bindparam("cursor"))
    .order_by(orders.c.number)
    .limit(PAGE)
)
_ERASURE = orders.c.kind == OrderKind.ERASE.value
_OWING = devices.c.trust.in_([Trust.APPROVED.value, Trust.REVOKED.value])


def next_number(connection: Connection, now_unix: float) -> int:
    """The number is at least the time in milliseconds, so a restored office reuses none."""
    number = max(connection.execute(_LATEST).scalar_one() + 1, int(now_unix * 1000))
    connection.execute(update(office).values(last_order=number))
    return number


def issue(connection: Connection, kind: OrderKind, name: str, origin: str, now_unix: float) -> int:
    """Store an order, and carry it out on the master copy."""
    number = next_number(connection, now_unix)
    version = customers.find(connection, name).version
    order = {"kind": kind.value, "customer": name, "version": version, "origin": origin}
    connection.execute(insert(orders), {"number": number, "at_unix": now_unix, **order})
    claimed = delete(claims).where(claims.c.customer == name)
    if kind is OrderKind.ERASE:
        connection.execute(claimed)
        _erase(connection, name, number)
    elif kind is OrderKind.LOCK:
        # An unlock that is still on its way was meant for an earlier lock.
        connection.execute(claimed.where(claims.c.op == Op.UNLOCK.value))
        customers.put(connection, name, locked_by_order=True)
    elif kind is OrderKind.UNLOCK:
        customers.put(connection, name, rejections=0, locked_by_order=False, unlocked=number)
    return number


def after(connection: Connection, cursor: int) -> tuple[list[Order], int]:
    """Give a page of orders, and the cursor that follows it. A short page is the last."""
    latest = connection.execute(_LATEST).scalar_one()
    rows = connection.execute(_AFTER, {"cursor": cursor}) if cursor < latest else ()
    page = [Order(number, OrderKind(kind), name, version) for number, kind, name, version in rows]
    return page, page[-1].number if len(page) == PAGE else latest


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


class Erasure(Struct, frozen=True):
    order: int
    customer: str
    origin: str
    at_unix: float
    receipts: dict[str, float]  # These are the times at which the boxes confirmed it.
    outstanding: list[str]


def erasures(connection: Connection, name: str | None = None, limit: int = 100) -> list[Erasure]:
    """List the customer's latest erasures, or without a name those that are not yet confirmed."""
    boxes = [Device.of(row) for row in connection.execute(select(devices).where(_OWING))]
    serving = [box for box in boxes if box.trust is Trust.APPROVED]
    boxes = serving + [box for box in boxes if box.trust is Trust.REVOKED and box.state]
    wanted = orders.c.number > min((box.cursor for box in serving), default=2**62)
    chosen = select(orders).where(_ERASURE, wanted if name is None else orders.c.customer == name)
    found = []
    for order in connection.execute(chosen.order_by(orders.c.number.desc()).limit(limit)).all():
        covering = select(receipts.c.key_id, func.min(receipts.c.at_unix))
        covering = covering.where(receipts.c.cursor >= order.number).group_by("key_id")
        signed = dict(connection.execute(covering).all())
        had = {_label(box): signed[box.key_id] for box in boxes if box.key_id in signed}
        owed = sorted(_label(box) for box in boxes if box.key_id not in signed)
        found.append(Erasure(order.number, order.customer, order.origin, order.at_unix, had, owed))
    return found


def records_erasure(event: SignedEvent) -> bool:
    """Such an event is never blanked, at the office as at a box."""
    return bool(event.body and event.body.get("action") == AdminAction.ERASE)


def _erase(connection: Connection, name: str, number: int) -> None:
    gone = dict.fromkeys(("template", "digest", "fingerprints"))
    customers.put(
        connection, name, version=0, rejections=0, locked_by_order=False, erased=number, **gone
    )
    connection.execute(delete(alerts).where(alerts.c.customer == name))
    theirs = select(events.c.id, events.c.payload).where(events.c.customer == name)
    blanks = [
        {"wanted": row, "payload": SignedEvent(event.link, None).encode(), **NO_BODY}
        for row, payload in connection.execute(theirs)
        if not records_erasure(event := decode_event(payload))
    ]
    if blanks:
        connection.execute(update(events).where(events.c.id == bindparam("wanted")), blanks)
    connection.info[SCRUB] = True


def _label(box: Device) -> str:
    return f"{box.name} (revoked)" if box.trust is Trust.REVOKED else box.name
