"""Decides when each event happened.

A synchronised clock is believed. Any other is believed as far as it fits what the office knows:
the event came after the one before it, and after the last heartbeat that did not yet count it, and
before the one after it. No event happened after it arrived.

A late event from a clock that is far ahead goes to the start of that span. At its end, a whole
outage's sales would seem to have been made just now.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from paraph.daemon.wire.chain import Link
from paraph.office.streams import Stream, name_of
from paraph.office.tables import devices, events

FAR_AHEAD_S = 900

_TIMES = select(events.c.at_unix).where(events.c.stream == bindparam("stream")).limit(1)
_BEFORE = _TIMES.where(events.c.seq < bindparam("seq")).order_by(events.c.seq.desc())
_AFTER = _TIMES.where(events.c.seq > bindparam("seq")).order_by(events.c.seq)
_HEARD = select(devices.c.seen_unix).where(
    devices.c.key_id == bindparam("key_id"), devices.c.state.is_not(None)
)
_BOUNDS = select(*(each.scalar_subquery() for each in (_BEFORE, _AFTER, _HEARD)))


def place(
    connection: Connection,
    links: Sequence[Link],
    *,
    chains: Mapping[str, Stream],
    received_unix: float,
) -> list[float]:
    """Give the time of each new event. `chains` are the streams as they were without these."""
    placed: dict[Link, float] = {}
    latest_unix: dict[str, float] = {}
    for link in sorted(links, key=lambda link: link.seq):
        name = name_of(link.site, link.device, link.epoch)
        at_unix = _by_own_clock(link, otherwise_unix=received_unix)
        if not link.clock_synced:
            wanted = {"stream": name, "seq": link.seq, "key_id": link.key_id}
            before_unix, after_unix, heard_unix = connection.execute(_BOUNDS, wanted).one()
            earliest_unix = max(before_unix or 0, latest_unix.get(name, 0))
            if link.seq > chains[name].last_seq:
                earliest_unix = max(earliest_unix, heard_unix or 0)
            elif earliest_unix and at_unix > received_unix + FAR_AHEAD_S:
                at_unix = earliest_unix
            at_unix = min(max(at_unix, earliest_unix), after_unix or received_unix)
        placed[link] = latest_unix[name] = min(max(at_unix, 0), received_unix)
    next_unix: dict[str, float] = {}
    for link in reversed(placed):
        name = name_of(link.site, link.device, link.epoch)
        if not link.clock_synced:
            placed[link] = min(placed[link], next_unix.get(name, received_unix))
        next_unix[name] = placed[link]
    return [placed[link] for link in links]


def _by_own_clock(link: Link, *, otherwise_unix: float) -> float:
    try:
        return datetime.fromisoformat(link.time).timestamp()
    except (ValueError, OverflowError):
        return otherwise_unix
