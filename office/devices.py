"""The boxes' keys, and what an operator has decided about each."""

import secrets
from enum import StrEnum
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from paraph.daemon.wire.fleet import OrderKind
from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.operations import OfficeRule, Op
from paraph.daemon.wire.topics import Topics
from paraph.errors import InputError
from paraph.office.tables import devices, orders

MAX_PENDING = 2000  # Anyone on a broker can announce keys, so past this the oldest go.


class Trust(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    RETIRED = "retired"  # A later key has its name. The events that it signed still count.
    REVOKED = "revoked"


class Rights(StrEnum):
    VERIFY = "verify"
    ENROL = "enrol"  # The box may also `enrol`, `confirm` and `unlock`.
    CHANGE = "change"  # It may also `replace`, `erase` and `lock`.


class Device(Struct, frozen=True):
    key_id: str
    public_key: str
    site: str
    device: str
    trust: Trust
    may_change: bool
    ticket: str
    cursor: int
    seen_unix: float
    state: str | None
    reason: str | None
    pad: str | None
    may_enrol: bool
    office_key_id: str | None

    @classmethod
    def of(cls, row: Row[*tuple[Any, ...]]) -> Self:
        return replace(cls(*row), trust=Trust(row.trust))

    @property
    def rights(self) -> Rights:
        return (
            Rights.CHANGE if self.may_change else Rights.ENROL if self.may_enrol else Rights.VERIFY
        )

    def may(self, op: Op) -> bool:
        needs_only_enrol = op.spec.office is OfficeRule.MAY_ENROL
        return op.spec.is_change and (self.may_enrol if needs_only_enrol else self.may_change)

    @property
    def name(self) -> str:
        return f"{self.site}/{self.device}"


_FIND = select(devices).where(devices.c.key_id == bindparam("wanted"))


def new_ticket() -> str:
    return secrets.token_hex(16)


def find(connection: Connection, key_id: str) -> Device | None:
    row = connection.execute(_FIND, {"wanted": key_id}).first()
    return Device.of(row) if row else None


def listing(connection: Connection) -> list[Device]:
    rows = connection.execute(select(devices).order_by("site", "device", "seen_unix"))
    return [Device.of(row) for row in rows]


def announce(connection: Connection, key: PublicKey, topics: Topics, now_unix: float) -> None:
    """A pending key takes the name under which it was last heard. Any other keeps its own.

    A restored office may have taken back the revocation of a key that it had never heard of.
    """
    pending = devices.c.trust == Trust.PENDING.value
    connection.execute(delete(devices).where(pending, devices.c.key_id == key.key_id))
    if find(connection, key.key_id):
        return
    if (connection.scalar(select(func.count()).where(pending)) or 0) >= MAX_PENDING:
        oldest = select(devices.c.key_id).where(pending).order_by("seen_unix").limit(1)
        connection.execute(delete(devices).where(devices.c.key_id.in_(oldest)))
    revocations = select(orders.c.number).where(orders.c.kind == OrderKind.REVOKE.value)
    revoked = connection.scalar(revocations.where(orders.c.subject == key.key_id).limit(1))
    connection.execute(
        insert(devices).values(
            key_id=key.key_id,
            public_key=str(key),
            site=topics.site,
            device=topics.device,
            trust=(Trust.REVOKED if revoked else Trust.PENDING).value,
            may_change=False,
            ticket=new_ticket(),
            cursor=0,
            seen_unix=now_unix,
        )
    )


def approve(connection: Connection, key_id: str, rights: Rights | None = None) -> Device:
    """A name has one key in service, so an earlier one is retired.

    Unless `rights` are given, the box keeps those that it has, under this key or that one.
    """
    device = known(connection, key_id)
    namesakes = (devices.c.site == device.site, devices.c.device == device.device)
    in_service = select(devices).where(*namesakes, devices.c.trust == Trust.APPROVED.value)
    for earlier in map(Device.of, connection.execute(in_service).all()):
        rights = rights or earlier.rights
        _set(connection, earlier.key_id, Trust.RETIRED)
    _set(connection, key_id, Trust.APPROVED, rights or Rights.VERIFY)
    return known(connection, key_id)


def revoke(connection: Connection, key_id: str) -> None:
    """Only an order calls this, so that a revocation survives a restore."""
    _set(connection, key_id, Trust.REVOKED)


def renew_tickets(connection: Connection) -> None:
    """A restore brings back tickets that were used, and with them any recorded message.

    The boxes may share a ticket, because each signs its own messages.
    """
    connection.execute(update(devices).values(ticket=new_ticket()))


def known(connection: Connection, key_id: str) -> Device:
    if device := find(connection, key_id):
        return device
    message = f"no device has announced the key {key_id!r}: see `paraph office devices`"
    raise InputError("unknown_device", message)


def _set(connection: Connection, key_id: str, trust: Trust, rights: Rights = Rights.VERIFY) -> None:
    """The new ticket keeps a change that was refused from being sent again under new rights."""
    values = {"may_enrol": rights is not Rights.VERIFY, "may_change": rights is Rights.CHANGE}
    chosen = update(devices).where(devices.c.key_id == key_id)
    connection.execute(chosen, {"trust": trust.value, "ticket": new_ticket(), **values})
