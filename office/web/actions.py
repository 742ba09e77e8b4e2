"""Lists the approvals together with the orders, so that an auditor sees who did what."""

from msgspec import Struct
from sqlalchemy import Connection, literal, select, union_all

from paraph.daemon.wire.fleet import OrderKind
from paraph.office.orders import ACCESS, IMPORT
from paraph.office.tables import approvals, customers, devices, orders

APPROVE = "approve"
ORDER_KINDS = ("lock", "unlock", "replace", "erase", "revoke")


class RecordedAction(Struct, frozen=True):
    at_unix: float
    kind: str
    origin: str
    customer: str | None = None  # After an erasure, only the erasure itself names them.
    box: str | None = None
    key_id: str | None = None
    detail: str | None = None


def listing(
    connection: Connection, *, subject: str | None = None, skip: int = 0, most: int | None = None
) -> list[RecordedAction]:
    """List the latest first. A `subject` is a customer or a key id."""
    given = select(
        *orders.c["at_unix", "number", "kind", "subject", "origin", "void"],
        orders.c.request_id.label("detail"),
    )
    approved = select(
        *approvals.c["at_unix", "number"],
        literal(APPROVE),
        *approvals.c["key_id", "origin"],
        literal(False),
        approvals.c.rights,
    )
    if subject:
        given = given.where(orders.c.subject == subject)
        approved = approved.where(approvals.c.key_id == subject)
    imported = (orders.c.kind == OrderKind.ENROL.value) & (orders.c.origin == IMPORT)
    accessed = (orders.c.kind == ACCESS) & (orders.c.subject != "")
    both = union_all(
        given.where(orders.c.kind.in_(ORDER_KINDS) | imported | accessed), approved
    ).subquery()
    latest = select(both).order_by(both.c.at_unix.desc(), both.c.number.desc())
    page = latest.offset(skip).limit(most).subquery()
    rows = connection.execute(
        select(page, customers.c.erased, devices.c.site, devices.c.device)
        .outerjoin_from(page, customers, customers.c.name == page.c.subject)
        .outerjoin_from(page, devices, devices.c.key_id == page.c.subject)
        .order_by(page.c.at_unix.desc(), page.c.number.desc())
    )
    found = []
    for row in rows:
        is_key = row.kind in (APPROVE, OrderKind.REVOKE)
        erased_since = row.kind != OrderKind.ERASE and row.number < (row.erased or 0)
        details = {APPROVE: f"may {row.detail}", ACCESS: f"sealed to {row.detail}"}
        found.append(
            RecordedAction(
                at_unix=row.at_unix,
                kind=row.kind,
                origin=row.origin,
                customer=None if is_key or erased_since else row.subject,
                box=f"{row.site}/{row.device}" if is_key and row.site else None,
                key_id=row.subject if is_key else None,
                detail="overruled" if row.void else details.get(row.kind),
            )
        )
    return found
