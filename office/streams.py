"""Tracks how far each box's chain of events has arrived without a gap."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, insert, select, update

from paraph.errors import InputError
from paraph.office.alerts import Alert, raise_alert
from paraph.office.tables import events, streams

_FIND = select(streams).where(streams.c.name.in_(bindparam("names", expanding=True)))
_SAVE = update(streams).where(streams.c.name == bindparam("wanted"))


@dataclass
class Stream:
    name: str
    signed_seq: int = 0
    hash: str | None = ""
    stored_seq: int = 0
    last_seq: int = 0

    @property
    def box(self) -> str:
        return self.name.rpartition("/")[0]


def name_of(site: str, device: str, epoch: str) -> str:
    return f"{site}/{device}/{epoch}"


def find_all(connection: Connection, names: set[str]) -> dict[str, Stream]:
    return {row.name: Stream(*row) for row in connection.execute(_FIND, {"names": list(names)})}


def find(connection: Connection, name: str) -> Stream:
    return find_all(connection, {name}).get(name, Stream(name))


def open_all(connection: Connection, names: set[str]) -> dict[str, Stream]:
    found = find_all(connection, names)
    if new := {name: Stream(name) for name in names - found.keys()}:
        connection.execute(insert(streams), [vars(stream) for stream in new.values()])
    return found | new


def save(connection: Connection, changed: Iterable[Stream]) -> None:
    rows = [dict(vars(stream)) for stream in changed]
    connection.execute(_SAVE, [{"wanted": row.pop("name"), **row} for row in rows])


def extend(connection: Connection, stream: Stream, previous: str, hash_: str, now: float) -> None:
    """Add the event after `signed_seq`. The box signed it, so it is kept even if it misfits."""
    stream.signed_seq += 1
    if stream.hash not in (None, previous):
        raise_alert(connection, Alert.CHAIN_BROKEN, stream.name, stream.box, None, now)
    stream.hash = hash_


def advance_past_gap(connection: Connection, stream: Stream, now_unix: float) -> None:
    """Extend the chain over the events that arrived early and waited behind a gap."""
    while stream.signed_seq < stream.stored_seq:
        waiting = select(events.c.seq, events.c.previous, events.c.hash).order_by(events.c.seq)
        waiting = waiting.where(events.c.stream == stream.name, events.c.seq > stream.signed_seq)
        rows = connection.execute(waiting.limit(200)).all()
        for seq, previous, hash_ in rows:
            if seq != stream.signed_seq + 1:
                return
            extend(connection, stream, previous, hash_, now_unix)
        if not rows:
            return


def note_range(
    connection: Connection, stream: Stream, first_seq: int, last_seq: int, now_unix: float
) -> None:
    """Record which events the box says that it has. Any older one will never come."""
    before = vars(stream).copy()
    stream.last_seq = max(stream.last_seq, last_seq)
    if first_seq > stream.signed_seq + 1:
        occasion = f"{stream.name} {first_seq}"
        raise_alert(connection, Alert.EVENTS_LOST, occasion, stream.box, None, now_unix)
        stream.signed_seq, stream.hash = first_seq - 1, None
        advance_past_gap(connection, stream, now_unix)
    if vars(stream) != before:
        save(connection, [stream])


def close_gap(connection: Connection, name: str, now_unix: float) -> None:
    """Give up on the missing events of a box that will never send them."""
    stream = find(connection, name)
    if stream.signed_seq >= stream.last_seq:
        message = f"{name!r} has no gap: give SITE/DEVICE/EPOCH as the exception shows it"
        raise InputError("no_gap", message)
    note_range(connection, stream, stream.last_seq + 1, stream.last_seq, now_unix)
