"""How a box changes a customer: it sends a claim, gets a go-ahead, and then sends the change.

The go-ahead holds a random grant that works for one change, so an old message that is sent again
changes nothing. While a claim is open, the customer is `changing`. A claim ends when its change
arrives, when the box's heartbeat no longer lists it, or when another box takes over its lease.
"""

import secrets
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, bindparam, delete, insert, select

from paraph.daemon.wire import fleet
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.operations import OfficeRule, Op
from paraph.daemon.wire.reasons import Reason
from paraph.office import customers, orders
from paraph.office.alerts import Alert, raise_alert
from paraph.office.customers import CustomerRecord
from paraph.office.devices import Device
from paraph.office.tables import claims

LEASE_S = 600

_OF_CUSTOMER = select(claims).where(claims.c.customer == bindparam("wanted"))
_OF_DEVICE = select(claims).where(claims.c.key_id == bindparam("wanted"))


def is_changing(connection: Connection, name: str, now_unix: float) -> bool:
    """Whether the master copy may be out of date, because a box may have answered `done`."""
    return any(
        row.op in (Op.REPLACE, Op.ERASE) or (row.op == Op.ENROL and _leased(row, now_unix))
        for row in _open(connection, name)
    )


def answer_claim(
    connection: Connection, key: PrivateKey, device: Device, claim: fleet.Claim, now_unix: float
) -> fleet.GoAhead | fleet.Refusal:
    customer = customers.find(connection, claim.customer)
    current = customer.version, customer.digest or b""
    standing = customers.standing(connection, key, customer.name, current, fingerprints=False)
    go_ahead = fleet.GoAhead(replace(standing, template=None))
    rivals = []
    for row in _open(connection, customer.name):
        if (row.key_id, row.request, row.op) == (device.key_id, claim.request, claim.op):
            return replace(go_ahead, grant=row.token, version=row.version)
        if claim.op.spec.trains and row.op not in (Op.LOCK, Op.UNLOCK):
            rivals.append(row)
    if any(_blocks(row, claim, now_unix) for row in rivals):
        return fleet.Refusal(Reason.CHANGING)
    if reason := _refusal_reason(customer, claim):
        return fleet.Refusal(reason)
    if not claim.binding:
        return go_ahead

    connection.execute(delete(claims).where(claims.c.token.in_([row.token for row in rivals])))
    grant, version = secrets.token_hex(16), 0
    if claim.op.spec.trains:  # A version is used up at once, so no two templates share it.
        version = customer.last_version + 1
        customers.put(connection, customer.name, last_version=version)
    row_values = {"customer": customer.name, "request": claim.request, "op": claim.op.value}
    row_values |= {"token": grant, "key_id": device.key_id, "ticket": device.ticket}
    connection.execute(insert(claims), {**row_values, "version": version, "at_unix": now_unix})
    return replace(go_ahead, grant=grant, version=version)


def take_change(
    connection: Connection, key: PrivateKey, device: Device, change: fleet.Change, now_unix: float
) -> fleet.Receipt | fleet.Refusal:
    name = change.customer
    granted = (claims.c.token == change.grant, claims.c.key_id == device.key_id)
    row = connection.execute(
        delete(claims).where(*granted, claims.c.customer == name).returning(claims)
    ).first()
    if row and not Op[row.op.upper()].spec.trains:
        orders.issue(connection, fleet.OrderKind(row.op), name, device.name, now_unix)
    elif row and change.template:
        columns = customers.template_columns(key, name, change.template, row.version)
        customers.put(connection, name, **columns)
        if row.op == Op.REPLACE:
            number = orders.issue(connection, fleet.OrderKind.REPLACE, name, device.name, now_unix)
            raise_alert(connection, Alert.REPLACED, number, device.name, name, now_unix)
    elif change.template and device.may_change:  # The office may have been restored meanwhile.
        return take_offer(connection, key, device, fleet.Offer(name, change.template, 0), now_unix)
    elif change.template:
        return _unrequested_template(connection, device, name, change.template, now_unix)
    return fleet.Receipt(kept=True)


def take_offer(
    connection: Connection, key: PrivateKey, device: Device, offer: fleet.Offer, now_unix: float
) -> fleet.Receipt | fleet.Refusal:
    """Take a customer only if the office neither has them nor has erased them."""
    customer = customers.find(connection, offer.customer)
    if customer.version or customer.erased:
        return _unrequested_template(connection, device, customer.name, offer.template, now_unix)
    if is_changing(connection, customer.name, now_unix):
        return fleet.Refusal(Reason.CHANGING)
    version, rejections = customer.last_version + 1, max(offer.rejections, customer.rejections)
    connection.execute(delete(claims).where(claims.c.customer == customer.name))
    columns = customers.template_columns(key, customer.name, offer.template, version)
    customers.put(
        connection,
        customer.name,
        last_version=version,
        rejections=rejections,
        locked_by_order=offer.locked,
        **columns,
    )
    return fleet.Receipt(True, version)


def drop_abandoned(connection: Connection, device: Device, sync: fleet.Sync) -> bool:
    """Drop the claims that the box no longer lists. Return whether any had to be left for later.

    A claim under this heartbeat's own ticket may have been made after the heartbeat was written.
    """
    rows = connection.execute(_OF_DEVICE, {"wanted": device.key_id})
    unlisted = [row for row in rows if row.request not in sync.claims]
    if abandoned := [row.token for row in unlisted if row.ticket != sync.ticket]:
        connection.execute(delete(claims).where(claims.c.token.in_(abandoned)))
    return len(abandoned) < len(unlisted)


def _unrequested_template(
    connection: Connection, device: Device, name: str, template: bytes, now_unix: float
) -> fleet.Receipt:
    """Answer a template that has no go-ahead. It is either stored already, or out of date."""
    customer, digest = customers.find(connection, name), fleet.digest_of(template)
    if customer.digest == digest:
        return fleet.Receipt(True, customer.version)
    if customer.version or not customer.erased:
        raise_alert(connection, Alert.SET_ASIDE, digest[:8].hex(), device.name, name, now_unix)
    return fleet.Receipt(kept=False)


def _refusal_reason(customer: CustomerRecord, claim: fleet.Claim) -> Reason | None:
    if claim.op.spec.office is not OfficeRule.PERMISSION:
        return Reason.NOT_PERMITTED
    if claim.op is Op.ENROL:
        return Reason.ALREADY_ENROLLED if customer.version else None
    if claim.op is Op.CONFIRM and claim.based_on != customer.version:
        return Reason.NOT_CONFIRMABLE
    if claim.op is Op.CONFIRM and customer.locked:
        return Reason.LOCKED
    return None if customer.version or claim.op is Op.ERASE else Reason.NOT_ENROLLED


def _blocks(rival: Row[Any], claim: fleet.Claim, now_unix: float) -> bool:
    """An erasure blocks beyond its lease, and so does a replacement against a `confirm`."""
    lasting = rival.op == Op.ERASE or (rival.op, claim.op) == (Op.REPLACE, Op.CONFIRM)
    return lasting or _leased(rival, now_unix)


def _leased(row: Row[Any], now_unix: float) -> bool:
    return bool(now_unix < row.at_unix + LEASE_S)


def _open(connection: Connection, name: str) -> list[Row[Any]]:
    return list(connection.execute(_OF_CUSTOMER, {"wanted": name}))
