"""Notes when each lasting condition began, which a heartbeat does not say."""

from sqlalchemy import Connection, delete, insert, literal, null, select, tuple_, union_all

from paraph.daemon.wire.health import DeviceState
from paraph.office.devices import Trust
from paraph.office.tables import devices, onsets, streams

UNAPPROVED, UNAVAILABLE, GAP = "unapproved", "unavailable", "gap"

_PRESENT = union_all(
    select(literal(UNAPPROVED), devices.c.key_id, devices.c.seen_unix).where(
        devices.c.trust == Trust.PENDING.value
    ),
    select(literal(UNAVAILABLE), devices.c.key_id, devices.c.seen_unix).where(
        devices.c.trust == Trust.APPROVED.value, devices.c.state == DeviceState.UNAVAILABLE.value
    ),
    select(literal(GAP), streams.c.name, null()).where(streams.c.last_seq > streams.c.signed_seq),
)


def listing(connection: Connection) -> dict[tuple[str, str], float]:
    """Map each kind and subject to its start."""
    return {(row.kind, row.subject): row.since_unix for row in connection.execute(select(onsets))}


def refresh(connection: Connection, *, now_unix: float) -> None:
    """Note the conditions that are new, and forget those that have ended."""
    noted = listing(connection)
    present = {(kind, subject): seen for kind, subject, seen in connection.execute(_PRESENT)}
    if ended := noted.keys() - present.keys():
        key = tuple_(onsets.c.kind, onsets.c.subject)
        connection.execute(delete(onsets).where(key.in_(ended)))
    if begun := [
        {"kind": kind, "subject": subject, "since_unix": present[kind, subject] or now_unix}
        for kind, subject in present.keys() - noted.keys()
    ]:
        connection.execute(insert(onsets), begun)
