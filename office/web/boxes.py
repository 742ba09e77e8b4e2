"""Says what state each box is in now, and since when."""

from msgspec import Struct
from sqlalchemy import Connection, select

from paraph.daemon.wire.fleet import OrderKind
from paraph.daemon.wire.health import DeviceState
from paraph.office import devices, onsets
from paraph.office.devices import Device, Trust
from paraph.office.tables import orders

STATES = ("pending", "offline", "unavailable", "ready", "busy", "approved", "revoked", "retired")


class BoxStatus(Struct, frozen=True):
    device: Device
    state: str  # It is one of `STATES`. `approved` lasts only until the first heartbeat.
    since_unix: float | None = None

    @property
    def available(self) -> bool:
        return self.state in (DeviceState.READY, DeviceState.BUSY)


def statuses(connection: Connection, *, silent_after_s: float, now_unix: float) -> list[BoxStatus]:
    """A box's own word counts only while its key is approved and its heartbeat is fresh."""
    began = onsets.listing(connection)
    revocations = select(orders.c.subject, orders.c.at_unix).order_by(orders.c.number)
    revocations = revocations.where(orders.c.kind == OrderKind.REVOKE.value)
    revoked_unix = dict(connection.execute(revocations).all())

    def status(device: Device) -> tuple[str, float | None]:
        if device.trust is Trust.PENDING:
            return device.trust, began.get((onsets.UNAPPROVED, device.key_id), device.seen_unix)
        if device.trust is Trust.REVOKED:
            return device.trust, revoked_unix.get(device.key_id)
        if device.trust is Trust.RETIRED:
            return device.trust, None
        if device.state == DeviceState.OFFLINE or device.seen_unix < now_unix - silent_after_s:
            return DeviceState.OFFLINE, device.seen_unix
        if device.state == DeviceState.UNAVAILABLE:
            return device.state, began.get((onsets.UNAVAILABLE, device.key_id), device.seen_unix)
        return device.state or device.trust, None

    return [BoxStatus(device, *status(device)) for device in devices.listing(connection)]
