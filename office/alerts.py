"""Things that have happened and that an operator should look at."""

import logging
from enum import StrEnum

from sqlalchemy import Connection, insert, select

from paraph.office.tables import alerts

log = logging.getLogger(__name__)


class Alert(StrEnum):
    LOCKED = "locked"
    REPLACED = "replaced"
    SET_ASIDE = "set_aside"
    RATE_LIMITED = "rate_limited"
    CHAIN_BROKEN = "chain_broken"
    EVENTS_LOST = "events_lost"


MEANINGS = {
    Alert.LOCKED: "Locked at every till after five rejections in a row",
    Alert.REPLACED: "The reference signatures were replaced",
    Alert.SET_ASIDE: "A template from this till was set aside, as the office has a later word",
    Alert.RATE_LIMITED: "It fetches more templates than allowed. If it is stolen, revoke it",
    Alert.CHAIN_BROKEN: "It signed events that contradict each other. Was its card copied?",
    Alert.EVENTS_LOST: "It had pruned events before the office got them",
}


def raise_alert(
    connection: Connection,
    kind: Alert,
    occasion: object,
    till: str,
    customer: str | None,
    now_unix: float,
) -> None:
    name = f"{kind} {till} {occasion}"
    if not connection.scalar(select(alerts.c.occasion).where(alerts.c.occasion == name)):
        values = {"kind": kind.value, "till": till, "customer": customer, "at_unix": now_unix}
        connection.execute(insert(alerts), {"occasion": name, **values})
        log.warning("%s: %s", till, MEANINGS[kind])  # no customer: an erasure cannot reach a log
