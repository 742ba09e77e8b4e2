"""Gathers all that the office holds on one customer, and records who was given it."""

import secrets
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select

from paraph.daemon.wire.bundle import BundleContent, seal_bundle
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.errors import InputError
from paraph.office import customers, erasures, orders, search, tables
from paraph.office.alerts import MEANINGS, Alert
from paraph.office.changes import Changes
from paraph.office.erasures import Erasure


class HeldOrder(Struct, frozen=True):
    at_unix: float
    kind: str
    origin: str
    overruled: bool


class HeldAlert(Struct, frozen=True):
    at_unix: float
    box: str
    meaning: str


class Holdings(Struct, frozen=True):
    customer: str
    enrolled: bool
    locked: bool
    rejections: int
    template_version: int
    fingerprints_unix: list[float]  # These say when each was taken.
    orders: list[HeldOrder]
    alerts: list[HeldAlert]
    erasures: list[Erasure]
    events: list[dict[str, Any]]  # Each is whole, as its box signed it.
    template: bytes | None  # It must leave the process only sealed.


def holdings(connection: Connection, key: PrivateKey, name: str) -> Holdings:
    order, alert, event = tables.orders.c, tables.alerts.c, tables.events.c
    given = select(order.at_unix, order.kind, order.origin, order.void)
    given = given.where(order.subject == name).order_by(order.number)
    raised = select(alert.at_unix, alert.box, alert.kind).where(alert.customer == name)
    payloads = select(event.payload).where(event.customer == name)
    customer = customers.find(connection, name)
    return Holdings(
        customer=name,
        enrolled=customer.enrolled,
        locked=customer.locked,
        rejections=customer.rejections,
        template_version=customer.version,
        fingerprints_unix=customers.fingerprint_times(connection, key, name),
        orders=[HeldOrder(*row) for row in connection.execute(given)],
        alerts=[
            HeldAlert(at_unix, box, MEANINGS[Alert(kind)])
            for at_unix, box, kind in connection.execute(raised.order_by(alert.at_unix))
        ],
        erasures=erasures.listing(connection, name),
        events=[
            msgspec.json.decode(payload)
            for payload in connection.scalars(payloads.order_by(event.at_unix, event.id))
        ],
        template=customers.template_of(connection, key, name),
    )


def give_access(
    changes: Changes, key: PrivateKey, name: str, recipient: PublicKey, origin: str
) -> tuple[Holdings, str | None]:
    """Record the access. Give what is held, and any template as a bundle for the recipient."""
    connection = changes.connection
    held = holdings(connection, key, name)
    if not (held.enrolled or held.events or held.orders or customers.find_all(connection, {name})):
        near = ", ".join(map(repr, search.customers_like(connection, name)))
        hint = f"; these ids are similar: {near}" if near else ""
        raise InputError("not_enrolled", f"the office holds nothing on {name!r}{hint}")
    orders.append(
        connection,
        orders.head(connection).number + 1,
        secrets.token_bytes(16),
        kind=orders.ACCESS,
        subject=name,
        origin=origin,
        request_id=recipient.key_id,
        at_unix=changes.now_unix,
    )
    if not held.template:
        return held, None
    customer = customers.find(connection, name)
    content = BundleContent(
        "template", name, held.template, held.rejections, locked=customer.locked_by_order
    )
    return held, seal_bundle(content, key, recipient)
