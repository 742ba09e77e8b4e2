"""What needs a person's attention, most urgent first."""

from bisect import bisect_left
from collections.abc import Iterator

from msgspec import Struct
from sqlalchemy import Connection, case, func, select

from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.fleet import OrderKind
from paraph.daemon.wire.health import DeviceState
from paraph.office import customers, onsets, tables
from paraph.office.alerts import MEANINGS, Alert
from paraph.office.devices import Trust
from paraph.office.streams import Stream
from paraph.office.tables import alerts, events, orders, streams
from paraph.office.totals import DAY_S
from paraph.office.web import wording
from paraph.office.web.boxes import BoxStatus, statuses

ALERT_DAYS = 7
SPIKE_WINDOW_S = 900
SPIKE_REJECTIONS = 5
BOXES_NAMED = 3
RESOLVED = "resolved"

# The most urgent kind comes first. Commands stand between backticks.
REMEDIES = {
    "silent": "Check its power and its network. It verifies from its cache while it runs.",
    "no_pad": "Check the pad's cable, and then run `paraph check` on the box.",
    "unavailable": "Run `paraph check` on the box. It names the cause.",
    "gap": "The box sends them again. If it was wiped, restored or revoked, run "
    "`paraph office close-gap` with the name above.",
    "rejection_spike": "Look at its rejections. Many customers suggest a failing pad, and a few "
    "suggest a forger.",
    "locked": "Check who the customer is, and then unlock them on their page.",
    "replaced": "Ask the shop whether it checked who the customer is. If not, lock them.",
    "awaited": "Bring every box online, as one may have it. If none has, `replace` it at a box.",
    "restored": "Check the order. Then repeat each approval since the backup.",
    "declined": "The office's template stands. If it is the wrong one, replace it at a box.",
    "rate_limited": "If the box is stolen, revoke it. If it is only busy, raise "
    "`fetches_per_hour`.",
    "chain_broken": "Its card may be a copy. Revoke it, and run `paraph audit` on its events.",
    "events_lost": "They cannot be recovered. Note the loss for the next audit.",
    "erasure_outstanding": "Bring those boxes online. Revoke any that will never return.",
    "unapproved": "Approve it if `paraph keys show` prints this key id on the box. If not, "
    "revoke it.",
}
KINDS = tuple(REMEDIES)


class Finding(Struct, frozen=True, kw_only=True):
    kind: str
    box: str
    message: str
    since_unix: float
    customer: str | None = None
    key_id: str | None = None
    sites: frozenset[str] = frozenset()  # It is set if `box` names several boxes.

    @property
    def remedy(self) -> str:
        return "" if self.kind == RESOLVED else REMEDIES[self.kind]

    def concerns(self, site: str | None) -> bool:
        return site is None or site in self.sites or self.box.startswith(f"{site}/")


def findings(connection: Connection, silent_after_s: float, now_unix: float) -> list[Finding]:
    boxes = statuses(connection, silent_after_s=silent_after_s, now_unix=now_unix)
    return findings_among(connection, boxes, now_unix=now_unix)


def findings_among(
    connection: Connection, boxes: list[BoxStatus], *, now_unix: float
) -> list[Finding]:
    found = [
        *filter(None, map(_of_box, boxes)),
        *_gaps(connection, now_unix),
        *_spikes(connection, now_unix),
        *(each for each in _alerts(connection, now_unix) if each.kind != RESOLVED),
        *_awaited(connection, now_unix),
        *_erasures(connection, boxes),
    ]
    return sorted(found, key=lambda finding: KINDS.index(finding.kind))


def resolved_locks(connection: Connection, *, now_unix: float) -> list[Finding]:
    """These need no attention any more, so they count as no exception."""
    return [each for each in _alerts(connection, now_unix) if each.kind == RESOLVED]


def _of_box(box: BoxStatus) -> Finding | None:
    device = box.device
    if box.state == Trust.PENDING:
        kind, message = "unapproved", f"It waits for approval of its key, {device.key_id}."
    elif box.state == DeviceState.OFFLINE:
        kind, message = "silent", "The office has stopped hearing from it."
    elif box.state == DeviceState.UNAVAILABLE:
        kind = "no_pad" if (device.reason or "").startswith("pad_") else "unavailable"
        message = f"It cannot verify: {wording.words(device.reason)}."
    else:
        return None
    since_unix = box.since_unix or device.seen_unix
    return Finding(
        kind=kind, box=device.name, message=message, since_unix=since_unix, key_id=device.key_id
    )


def _gaps(connection: Connection, now_unix: float) -> Iterator[Finding]:
    rows = connection.execute(select(streams).where(streams.c.last_seq > streams.c.signed_seq))
    gaps = sorted((Stream(*row) for row in rows), key=lambda gap: gap.name)
    began = onsets.listing(connection) if gaps else {}
    for gap in gaps:
        first = gap.signed_seq + 1
        yield Finding(
            kind="gap",
            box=gap.box,
            message=f"Events of {gap.name} are missing from seq {first} of {gap.last_seq}.",
            since_unix=began.get((onsets.GAP, gap.name), now_unix),
        )


def _spikes(connection: Connection, now_unix: float) -> Iterator[Finding]:
    """Find boxes that reject more than they accept, which means an attack or a failing pad."""
    rejected_unix = case((events.c.outcome == Outcome.REJECTED.value, events.c.at_unix))
    rejected, box = func.count(rejected_unix), (events.c.site, events.c.device)
    spikes = (
        select(*box, rejected, func.count(), func.min(rejected_unix))
        .where(events.c.at_unix > now_unix - SPIKE_WINDOW_S, events.c.outcome.is_not(None))
        .where(events.c.outcome != Outcome.NO_DECISION.value)
        .group_by(*box)
        .having(rejected >= SPIKE_REJECTIONS, 2 * rejected > func.count())
        .order_by(*box)
    )
    for site, device, count, total, since_unix in connection.execute(spikes):
        message = f"It rejected {count} of {total} in the last {SPIKE_WINDOW_S // 60} minutes."
        yield Finding(
            kind="rejection_spike", box=f"{site}/{device}", message=message, since_unix=since_unix
        )


def _alerts(connection: Connection, now_unix: float) -> Iterator[Finding]:
    recent = select(alerts).where(alerts.c.at_unix > now_unix - ALERT_DAYS * DAY_S)
    rows = connection.execute(recent.order_by(alerts.c.at_unix.desc(), alerts.c.occasion)).all()
    were_locked = {row.customer for row in rows if row.kind == Alert.LOCKED}
    records = customers.find_all(connection, were_locked)
    for occasion, kind, box, customer, at_unix, detail in rows:
        message = ": ".join(filter(None, (MEANINGS[Alert(kind)], detail))) + "."
        if kind == Alert.LOCKED and not _lock_lasts(records.get(customer), occasion=occasion):
            kind, message = RESOLVED, "Five rejections locked the customer. That lock was lifted."
        yield Finding(kind=kind, box=box, message=message, since_unix=at_unix, customer=customer)


def _lock_lasts(customer: customers.CustomerRecord | None, *, occasion: str) -> bool:
    """The occasion ends in the number of the order that locked. An unlock counts anew after it."""
    number = int(occasion.rpartition(" ")[2])
    return customer is not None and customer.locked and customer.counts_from < number


def _awaited(connection: Connection, now_unix: float) -> Iterator[Finding]:
    """Find customers whose enrolment or replacement was taken back, but not yet their template."""
    customer = tables.customers.c
    lacking = (
        select(customer.name, func.min(alerts.c.box), func.max(alerts.c.at_unix))
        .outerjoin(alerts, (alerts.c.customer == customer.name) & (alerts.c.kind == "restored"))
        .where(customer.version == 0, customer.enrolment_id != "")
        .group_by(customer.name)
    )
    message = "A restore lost the customer's template, and no box has offered it."
    for name, box, at_unix in connection.execute(lacking.order_by(customer.name)):
        since_unix = at_unix or now_unix
        yield Finding(
            kind="awaited", box=box or "", message=message, since_unix=since_unix, customer=name
        )


def _erasures(connection: Connection, boxes: list[BoxStatus]) -> Iterator[Finding]:
    """A box has confirmed every erasure up to its cursor."""
    serving = [box.device for box in boxes if box.device.trust is Trust.APPROVED]
    if not serving:
        return
    serving.sort(key=lambda device: device.cursor)
    cursors = [device.cursor for device in serving]
    owed = select(orders.c.number, orders.c.subject, orders.c.at_unix).order_by(orders.c.number)
    owed = owed.where(orders.c.kind == OrderKind.ERASE.value, orders.c.number > cursors[0])
    sites: dict[int, frozenset[str]] = {}
    for number, customer, at_unix in connection.execute(owed):
        count = bisect_left(cursors, number)
        if count not in sites:
            sites[count] = frozenset(device.site for device in serving[:count])
        names = ", ".join(device.name for device in serving[: min(count, BOXES_NAMED)])
        yield Finding(
            kind="erasure_outstanding",
            box=names + (f" and {count - BOXES_NAMED} more" if count > BOXES_NAMED else ""),
            message=f"{count} of {len(serving)} boxes have not confirmed the erasure.",
            since_unix=at_unix,
            customer=customer,
            sites=sites[count],
        )
