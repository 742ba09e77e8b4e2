"""Approves a key, and records who did. An approval is no order, because no box needs it."""

from sqlalchemy import func, insert, select

from paraph.office import devices
from paraph.office.changes import Changes
from paraph.office.devices import Device, Rights
from paraph.office.tables import approvals


def approve(changes: Changes, key_id: str, *, rights: Rights | None, origin: str) -> Device:
    connection = changes.connection
    device = devices.approve(connection, key_id, rights=rights)
    number = (connection.scalar(select(func.max(approvals.c.number))) or 0) + 1
    row = {"key_id": key_id, "rights": device.rights.value, "origin": origin}
    connection.execute(insert(approvals), {"number": number, "at_unix": changes.now_unix, **row})
    return device
