"""The chain of orders: appending to it, and finding what a box has yet to carry out."""

import hashlib
import secrets
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, bindparam, insert, or_, select

from paraph.daemon.wire.fleet import Behind, Order, OrderKind, Position, SignedOrder
from paraph.office.tables import orders

PAGE = 200
ACCESS = "access"  # This kind changes nothing. Its `request_id` is the recipient's key id.
IMPORT = "import"  # This is the origin of an enrolment from files.
RESTORE = "restore"  # This is the origin of an order that was taken back from a box.

_POSITIONS = select(orders.c.number, orders.c.hash).limit(1)
_HEAD = _POSITIONS.order_by(orders.c.number.desc())
_FROM = _POSITIONS.where(orders.c.number >= bindparam("number")).order_by(orders.c.number)
_AFTER = (
    select(orders)
    .where(orders.c.number > bindparam("number"))
    .where(or_(orders.c.to_all, orders.c.origin == bindparam("box")))
    .order_by(orders.c.number)
    .limit(bindparam("page"))
)
_LATEST_OF = (
    select(orders)
    .where(orders.c.subject == bindparam("wanted"), orders.c.kind != ACCESS)
    .order_by(orders.c.number.desc())
)


def head(connection: Connection) -> Position:
    return _position(connection.execute(_HEAD).one())


def append(connection: Connection, number: int, token: bytes, **values: object) -> None:
    link = hashlib.sha256(head(connection).hash + number.to_bytes(8) + token).digest()[:16]
    connection.execute(insert(orders), {"number": number, "hash": link, "token": token, **values})


def mark_rejection(connection: Connection, now_unix: float) -> int:
    """Give a rejection a number in the chain. A later decision's `order` shows if it was known."""
    number, unique = head(connection).number + 1, secrets.token_bytes(16)
    append(connection, number, unique, kind="rejection", subject="", origin="", at_unix=now_unix)
    return number


def contains(connection: Connection, position: Position) -> bool:
    """Comparing hashes is enough, as each covers its number. Positions from 0.1.0 have none."""
    row = connection.execute(_FROM, {"number": position.number}).first()
    return row is not None and _position(row).hash == position.hash


def behind(connection: Connection, confirmed: int, pruned: int) -> Behind:
    """Say how far a box must go back. `confirmed` is its position as the backup recorded it."""
    start = _position(connection.execute(_FROM, {"number": pruned}).one()) if pruned else Position()
    common = connection.execute(_HEAD.where(orders.c.to_all, orders.c.number <= confirmed)).first()
    return Behind(_position(common) if common else start, start)


def after(connection: Connection, position: Position, box: str) -> list[Order]:
    """Give a page of the orders for all boxes, and of this box's own."""
    rows = connection.execute(_AFTER, {"number": position.number, "box": box, "page": PAGE})
    return [
        Order(
            signed=signed(row),
            kind=OrderKind(row.kind),
            subject=row.subject,
            digest=row.digest or b"",
            locked=row.locked,
            redone=row.origin == RESTORE,
            void=row.void,
            request_id=row.request_id if row.origin == box else None,
        )
        for row in rows
    ]


def with_ids(connection: Connection, ids: Iterable[str]) -> list[Row[Any]]:
    return list(connection.execute(select(orders).where(orders.c.id.in_(ids))))


def latest(connection: Connection, subject: str, digest: bytes | None = None) -> Row[Any] | None:
    """Find the subject's latest order, or the latest that brought the template with this digest."""
    wanted = _LATEST_OF.where(orders.c.digest == digest, ~orders.c.void) if digest else _LATEST_OF
    return connection.execute(wanted.limit(1), {"wanted": subject}).first()


def signed(row: Row[Any]) -> SignedOrder:
    return SignedOrder(row.id or "", _position(row), row.token or b"")


def _position(row: Row[*tuple[Any, ...]]) -> Position:
    return Position(row.number, row.hash or b"")
