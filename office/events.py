"""Takes in events: checks each, stores it once, and counts rejections across boxes."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, insert, select

from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.chain import SignedEvent, check_event, decode_event
from paraph.daemon.wire.fleet import OrderKind
from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.operations import Count, Text
from paraph.errors import InputError
from paraph.office import customers, orders, placing, search, streams, totals
from paraph.office.alerts import Alert, raise_alert
from paraph.office.changes import Changes
from paraph.office.customers import CustomerRecord
from paraph.office.devices import Device, Trust
from paraph.office.streams import Stream
from paraph.office.tables import devices, events
from paraph.settings import Name

MAX_EVENT_BYTES = 64 << 10
REJECTIONS = "rejections"  # This is the origin of a lock that five rejections brought about.

_SIGNERS = select(devices.c.key_id, devices.c.public_key, devices.c.site, devices.c.device).where(
    devices.c.key_id.in_(bindparam("wanted", expanding=True)),
    devices.c.trust.in_([Trust.APPROVED.value, Trust.RETIRED.value]),
)
_HASH = select(events.c.hash).where(
    events.c.stream == bindparam("stream"), events.c.seq == bindparam("seq")
)


class EventFields(Struct, frozen=True):
    """The fields of a body that the office reads. It only stores the others."""

    customer: Text | None = None
    outcome: Outcome | None = None
    score: float | None = None
    stability: float | None = field(name="global", default=None)
    from_cache: bool | None = None
    order: Count | None = None
    request_id: Text | None = None
    transaction: Text | None = None
    verdict: Outcome | None = None


class CheckedEvent(Struct, frozen=True):
    event: SignedEvent
    hash: str
    fields: EventFields

    @property
    def stream(self) -> str:
        link = self.event.link
        return streams.name_of(link.site, link.device, link.epoch)


def check(connection: Connection, payloads: Iterable[bytes]) -> list[CheckedEvent]:
    """Return the events that are signed by a key of the box that they name.

    Anyone can blank an event and leave its signature whole, which would hide a rejection. So a
    blanked one counts only when its box has vouched for it.
    """
    decoded = [each for each in _decoded(payloads) if each.event.body is not None]
    wanted = list({each.event.link.key_id for each in decoded})
    keys = {
        (site, device, key_id): PublicKey.parse(key)
        for key_id, key, site, device in connection.execute(_SIGNERS, {"wanted": wanted})
    }
    passed = []
    for each in decoded:
        link = each.event.link
        with suppress(KeyError, InputError):
            check_event(each.event, {link.key_id: keys[link.site, link.device, link.key_id]})
            passed.append(each)
    return passed


def vouched(device: Device, epoch: str, payloads: Iterable[bytes]) -> list[CheckedEvent]:
    """Accept events from inside a heartbeat, which the box's present key has signed."""
    stream = streams.name_of(device.site, device.device, epoch)
    return [each for each in _decoded(payloads) if each.stream == stream]


def store(changes: Changes, batch: list[CheckedEvent]) -> list[CheckedEvent]:
    """Store the events, and return those that were new."""
    if not batch:
        return []
    connection, now_unix = changes.connection, changes.now_unix
    chains = streams.open_all(connection, {each.stream for each in batch})
    before = {name: copy(stream) for name, stream in chains.items()}
    once = {(each.stream, each.event.link.seq): each for each in batch}.values()
    new = [each for each in once if _admit(connection, chains[each.stream], each, now_unix)]
    if not new:
        return []
    known = customers.find_all(connection, {each.fields.customer or "" for each in new})
    links = [each.event.link for each in new]
    times = placing.place(connection, links, chains=before, received_unix=now_unix)
    rows = [
        _row(each, known) | {"at_unix": at_unix, "received_unix": now_unix}
        for each, at_unix in zip(new, times, strict=True)
    ]
    totals.add(connection, rows)
    connection.execute(insert(events), rows)
    for name, stream in chains.items():
        if stream.signed_seq > before[name].signed_seq:
            streams.advance_past_gap(connection, stream, now_unix)
    streams.save(connection, chains.values())
    for each in new:
        if (customer := known.get(each.fields.customer or "")) and customer.enrolled:
            known[customer.name] = _count(changes, customer, each)
    return new


def _decoded(payloads: Iterable[bytes]) -> list[CheckedEvent]:
    decoded = []
    for payload in payloads:
        with suppress(InputError, ValueError, OverflowError):
            event = decode_event(payload[: MAX_EVENT_BYTES + 1])
            link = event.link
            msgspec.convert((link.epoch, link.type), tuple[Name, Name])
            if (link.key_id + link.previous).isprintable():
                fields = msgspec.convert(event.body or {}, EventFields)
                if link.type != "decision":  # However a capture ended, it verified nobody.
                    fields = replace(fields, outcome=None)
                decoded.append(CheckedEvent(event, link.hash, fields))
    return decoded


def _admit(connection: Connection, stream: Stream, each: CheckedEvent, now_unix: float) -> bool:
    link = each.event.link
    if link.seq <= max(stream.stored_seq, stream.signed_seq):
        stored = connection.scalar(_HASH, {"stream": stream.name, "seq": link.seq})
        if stored not in (None, each.hash):
            raise_alert(connection, Alert.CHAIN_BROKEN, stream.name, stream.box, None, now_unix)
        if stored or link.seq <= stream.signed_seq:
            return False
    if link.seq == stream.signed_seq + 1:
        streams.extend(connection, stream, link.previous, each.hash, now_unix)
    stream.stored_seq = max(stream.stored_seq, link.seq)
    stream.last_seq = max(stream.last_seq, link.seq)
    return True


def _row(each: CheckedEvent, known: dict[str, CustomerRecord]) -> dict[str, Any]:
    event, fields, link = each.event, each.fields, each.event.link
    customer = known.get(fields.customer or "", CustomerRecord(""))
    before_erasure = fields.order is not None and fields.order < customer.erased
    # A customer who was erased may come back, and sign for a sale without being enrolled.
    erased = before_erasure or (
        customer.erased and not customer.enrolled and link.type != "capture"
    )
    if erased and not event.records_erasure:
        event, fields = SignedEvent(link, None), EventFields()
    return {
        "stream": each.stream,
        "seq": link.seq,
        "hash": each.hash,
        "previous": link.previous,
        "site": link.site,
        "device": link.device,
        "type": link.type,
        "payload": event.encode(),
        "customer": fields.customer,
        "outcome": fields.outcome and fields.outcome.value,
        "score": fields.score,
        "stability": fields.stability,
        "request_id": fields.request_id,
        "transaction_key": fields.transaction and search.key_of(fields.transaction),
        "verdict": fields.verdict and fields.verdict.value,
    }


def _count(changes: Changes, customer: CustomerRecord, each: CheckedEvent) -> CustomerRecord:
    """Count a decision towards the lock. A late one is put in its place by the order it names."""
    connection, now_unix = changes.connection, changes.now_unix
    link, fields, seen = each.event.link, each.fields, each.fields.order or 0
    if seen > customer.counts_from:  # After a restore, an event may name an order that is lost.
        seen = min(seen, orders.head(connection).number)
    # A decision from before the box had an office has no `from_cache`.
    if fields.from_cache is None or customer.locked or seen < customer.counts_from:
        return customer
    if fields.outcome is Outcome.REJECTED:
        rejection = [orders.mark_rejection(connection, now_unix), each.stream, link.seq]
        customer = replace(customer, rejected=[*customer.rejected, rejection])
    elif fields.outcome is Outcome.ACCEPTED:
        later = [
            [number, stream, seq]
            for number, stream, seq in customer.rejected
            if (seq > link.seq if stream == each.stream else number > seen)
        ]
        if (later, seen) == (customer.rejected, customer.counts_from):
            return customer
        customer = replace(customer, rejected=later, counts_from=seen)
    else:
        return customer
    values = {"rejected": customer.rejected, "counts_from": customer.counts_from}
    customers.put(connection, customer.name, **values)
    if customer.locked:
        box = f"{link.site}/{link.device}"
        # A restored office counts this event again, and must arrive at the order that boxes keep.
        order_id = "" if orders.with_ids(connection, [each.hash]) else each.hash
        order = changes.issue(OrderKind.LOCK, customer.name, REJECTIONS, order_id=order_id)
        raise_alert(connection, Alert.LOCKED, order.number, box, customer.name, now_unix)
    return customer
