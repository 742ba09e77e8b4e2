"""Deletes old events, totals, alerts, approvals and orders.

A row must be old both by the wall clock and by the office's running time. So a clock that jumps
ahead deletes nothing.
"""

from sqlalchemy import Connection, delete, func, select, update

from paraph.office import onsets
from paraph.office.devices import Trust
from paraph.office.tables import (
    alerts,
    approvals,
    devices,
    events,
    office,
    orders,
    receipts,
    totals,
)
from paraph.office.totals import day_of

BATCH = 2000


def prune(connection: Connection, *, keep_s: float, elapsed_s: float, now_unix: float) -> None:
    """`elapsed_s` is the running time since the last call."""
    aged = update(office).values(age_s=office.c.age_s + elapsed_s).returning(office.c.age_s)
    before_s, before_unix = connection.execute(aged).scalar_one() - keep_s, now_unix - keep_s
    oldest = select(events.c.id).order_by(events.c.id).limit(BATCH)
    old = (events.c.age_s < before_s, events.c.received_unix < before_unix)
    connection.execute(delete(events).where(events.c.id.in_(oldest), *old))
    # Alerts and totals have no age of their own, so they stay as long as the events of their time.
    first_unix = connection.scalar(select(func.min(events.c.received_unix)))
    ended_unix = min(before_unix, now_unix if first_unix is None else first_unix)
    if first_unix is not None or before_s > 0:
        connection.execute(delete(alerts).where(alerts.c.at_unix < ended_unix))
        connection.execute(delete(totals).where(totals.c.day < day_of(ended_unix)))
    connection.execute(
        delete(approvals).where(approvals.c.age_s < before_s, approvals.c.at_unix < before_unix)
    )
    _prune_orders(connection, before_s, before_unix)
    onsets.refresh(connection, now_unix=now_unix)


def _prune_orders(connection: Connection, before_s: float, before_unix: float) -> None:
    """An order also stays until every box in service has passed it. The latest old one stays."""
    oldest = select(orders).order_by(orders.c.number).limit(BATCH).subquery()
    old = select(oldest.c.number).where(oldest.c.age_s < before_s, oldest.c.at_unix < before_unix)
    numbers = connection.scalars(old.order_by(oldest.c.number)).all()
    if len(numbers) < 2:
        return
    slowest = select(func.min(devices.c.cursor)).where(devices.c.trust == Trust.APPROVED.value)
    passed = connection.scalar(slowest)
    first = max((number for number in numbers if passed is None or number <= passed), default=0)
    if connection.execute(delete(orders).where(orders.c.number < first)).rowcount:
        connection.execute(delete(receipts).where(receipts.c.cursor < first))
        connection.execute(update(office).values(pruned=first))
