"""Things that have happened and that an operator should look at."""

import logging
from enum import StrEnum

from sqlalchemy import Connection, insert, select

from paraph.office.tables import alerts

log = logging.getLogger(__name__)


class Alert(StrEnum):
    LOCKED = "locked"
    REPLACED = "replaced"
    RESTORED = "restored"
    DECLINED = "declined"
    RATE_LIMITED = "rate_limited"
    CHAIN_BROKEN = "chain_broken"
    EVENTS_LOST = "events_lost"


MEANINGS = {
    Alert.LOCKED: "The customer is locked at every box after five rejections in a row",
    Alert.REPLACED: "The reference signatures were replaced, or one signer was erased",
    Alert.RESTORED: "The office was restored from a backup, and this box returned a lost order",
    Alert.DECLINED: "This box offered a template, but the office already has another",
    Alert.RATE_LIMITED: "It asked for more templates than allowed",
    Alert.CHAIN_BROKEN: "It signed events that contradict each other",
    Alert.EVENTS_LOST: "Some of its events never reached the office, and are gone",
}


def raise_alert(
    connection: Connection,
    kind: Alert,
    occasion: object,
    box: str,
    customer: str | None,
    now_unix: float,
    detail: str | None = None,
) -> None:
    name = f"{kind} {box} {occasion}"
    if not connection.scalar(select(alerts.c.occasion).where(alerts.c.occasion == name)):
        values = {"kind": kind.value, "box": box, "customer": customer, "at_unix": now_unix}
        connection.execute(insert(alerts), {"occasion": name, "detail": detail, **values})
        # No customer is named, because `erase` cannot reach a log.
        log.warning("%s: %s", box, MEANINGS[kind])
