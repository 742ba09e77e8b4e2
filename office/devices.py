"""The tills' keys, and what an operator has decided about each."""

import secrets
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.topics import Topics
from paraph.errors import InputError
from paraph.office.tables import claims, devices

MAX_PENDING = 2000  # anyone on a broker can announce keys; past this the oldest go


class Trust(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    RETIRED = "retired"  # a later key has its name; the events that it signed still count
    REVOKED = "revoked"


@dataclass(frozen=True)
class Device:
    fingerprint: str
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

    @classmethod
    def of(cls, row: Row[*tuple[Any, ...]]) -> Self:
        return replace(cls(*row), trust=Trust(row.trust))

    @property
    def name(self) -> str:
        return f"{self.site}/{self.device}"


_FIND = select(devices).where(devices.c.fingerprint == bindparam("wanted"))


def new_ticket() -> str:
    return secrets.token_hex(16)


def find(connection: Connection, fingerprint: str) -> Device | None:
    row = connection.execute(_FIND, {"wanted": fingerprint}).first()
    return Device.of(row) if row else None


def listing(connection: Connection) -> list[Device]:
    rows = connection.execute(select(devices).order_by("site", "device", "seen_unix"))
    return [Device.of(row) for row in rows]


def announce(connection: Connection, key: PublicKey, topics: Topics, now_unix: float) -> None:
    """A pending key takes the name under which it was last heard. Any other keeps its own."""
    pending = devices.c.trust == Trust.PENDING.value
    connection.execute(delete(devices).where(pending, devices.c.fingerprint == key.key_id))
    if find(connection, key.key_id):
        return
    if (connection.scalar(select(func.count()).where(pending)) or 0) >= MAX_PENDING:
        oldest = select(devices.c.fingerprint).where(pending).order_by("seen_unix").limit(1)
        connection.execute(delete(devices).where(devices.c.fingerprint.in_(oldest)))
    connection.execute(
        insert(devices).values(
            fingerprint=key.key_id,
            public_key=str(key),
            site=topics.site,
            device=topics.device,
            trust=Trust.PENDING.value,
            may_change=False,
            ticket=new_ticket(),
            cursor=0,
            seen_unix=now_unix,
        )
    )


def approve(connection: Connection, fingerprint: str, *, may_change: bool) -> Device:
    """A name has one key in service, so an earlier one is retired."""
    device = _known(connection, fingerprint)
    namesakes = (devices.c.site == device.site, devices.c.device == device.device)
    in_service = select(devices.c.fingerprint).where(
        *namesakes, devices.c.trust == Trust.APPROVED.value, devices.c.fingerprint != fingerprint
    )
    for earlier in connection.scalars(in_service).all():
        _set(connection, earlier, trust=Trust.RETIRED.value, may_change=False)
        # After a rotation, the same box makes these good under its new key.
        handed_on = update(claims).where(claims.c.fingerprint == earlier)
        connection.execute(handed_on.values(fingerprint=fingerprint))
    _set(connection, fingerprint, trust=Trust.APPROVED.value, may_change=may_change)
    return _known(connection, fingerprint)


def revoke(connection: Connection, fingerprint: str) -> Device:
    _set(connection, fingerprint, trust=Trust.REVOKED.value, may_change=False)
    connection.execute(delete(claims).where(claims.c.fingerprint == fingerprint))
    return _known(connection, fingerprint)


def _known(connection: Connection, fingerprint: str) -> Device:
    if device := find(connection, fingerprint):
        return device
    message = f"no device has announced the key {fingerprint!r}: see `paraph office devices`"
    raise InputError("unknown_device", message)


def _set(connection: Connection, fingerprint: str, **values: object) -> None:
    connection.execute(update(devices).where(devices.c.fingerprint == fingerprint).values(values))
