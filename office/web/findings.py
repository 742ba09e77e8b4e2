"""What needs a person's attention, most urgent first."""

from msgspec import Struct
from sqlalchemy import Connection, case, func, select

from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.health import DeviceState
from paraph.office import devices, erasures
from paraph.office.alerts import MEANINGS, Alert
from paraph.office.devices import Device, Trust
from paraph.office.streams import Stream
from paraph.office.tables import alerts, events, streams

ALERT_DAYS = 7
MAX_ALERTS = 200
SPIKE_WINDOW_S = 900
SPIKE_REJECTIONS = 5

KINDS = (
    "silent", "no_pad", "unavailable", "gap", "rejection_spike", *Alert,
    "erasure_outstanding", "unapproved",
)  # fmt: skip


class Finding(Struct, frozen=True):
    kind: str
    box: str
    message: str
    customer: str | None = None
    since_unix: float | None = None


def findings(connection: Connection, silent_after_s: float, now_unix: float) -> list[Finding]:
    boxes = devices.listing(connection)
    found = [
        *filter(None, (_of_box(box, now_unix - silent_after_s) for box in boxes)),
        *_gaps(connection),
        *_spikes(connection, now_unix),
        *_alerts(connection, now_unix),
        *_erasures(connection),
    ]
    return sorted(found, key=lambda finding: KINDS.index(finding.kind))


def _of_box(box: Device, silent_unix: float) -> Finding | None:
    if box.trust is Trust.PENDING:
        return Finding("unapproved", box.name, f"It waits for approval of its key, {box.key_id}")
    if box.trust is not Trust.APPROVED:
        return None
    if box.seen_unix < silent_unix:
        return Finding(
            "silent", box.name, "The office has stopped hearing from it", None, box.seen_unix
        )
    if box.state == DeviceState.UNAVAILABLE:
        kind = "no_pad" if (box.reason or "").startswith("pad_") else "unavailable"
        return Finding(kind, box.name, f"It cannot verify: {box.reason}")
    return None


def _gaps(connection: Connection) -> list[Finding]:
    rows = connection.execute(select(streams).where(streams.c.last_seq > streams.c.signed_seq))
    return [
        Finding(
            "gap",
            gap.box,
            f"Events of {gap.name} are missing from seq {gap.signed_seq + 1} of {gap.last_seq}",
        )
        for gap in (Stream(*row) for row in rows)
    ]


def _spikes(connection: Connection, now_unix: float) -> list[Finding]:
    """Find boxes that reject more than they accept, which means an attack or a failing pad."""
    rejected = func.count(case((events.c.outcome == Outcome.REJECTED.value, 1)))
    spikes = (
        select(events.c.site, events.c.device, rejected, func.count())
        .where(events.c.received_unix > now_unix - SPIKE_WINDOW_S)
        .where(events.c.outcome.in_([Outcome.ACCEPTED.value, Outcome.REJECTED.value]))
        .group_by(events.c.site, events.c.device)
        .having(rejected >= SPIKE_REJECTIONS, 2 * rejected > func.count())
    )
    window = f"in the last {SPIKE_WINDOW_S // 60} minutes"
    return [
        Finding("rejection_spike", f"{site}/{device}", f"{count} of {total} rejected {window}")
        for site, device, count, total in connection.execute(spikes)
    ]


def _alerts(connection: Connection, now_unix: float) -> list[Finding]:
    recent = select(alerts).where(alerts.c.at_unix > now_unix - ALERT_DAYS * 86_400)
    rows = connection.execute(recent.order_by(alerts.c.at_unix.desc()).limit(MAX_ALERTS))
    return [
        Finding(
            row.kind,
            row.box,
            ": ".join(filter(None, (MEANINGS[Alert(row.kind)], row.detail))),
            row.customer,
            row.at_unix,
        )
        for row in rows
    ]


def _erasures(connection: Connection) -> list[Finding]:
    found = []
    for erasure in erasures.listing(connection, limit=20):
        owing = erasure.outstanding
        boxes = ", ".join(owing[:3]) + (f" and {len(owing) - 3} more" if owing[3:] else "")
        message = (
            f"{len(owing)} of {len(owing) + len(erasure.receipts)} boxes have not confirmed it"
        )
        found.append(
            Finding("erasure_outstanding", boxes, message, erasure.customer, erasure.at_unix)
        )
    return found
