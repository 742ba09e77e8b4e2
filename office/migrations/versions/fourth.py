"""Adds what the page searches, filters and sums up, and fills it from the stored events."""

from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

_ROWS_AT_A_TIME = 2000
_VERDICTS = ("accepted", "rejected")
_COUNTS = ("accepted", "rejected", "undecided", "shadow_accepted", "shadow_rejected", "measured")


def upgrade() -> None:
    for name in ("request_id", "transaction_key", "verdict"):
        op.add_column("events", sa.Column(name, sa.Text))
    for name in ("shadow_accepted", "shadow_rejected"):
        op.add_column("office", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    _create_tables()
    op.drop_index("ix_events_customer")
    _fill_events(op.get_bind())
    op.create_index("orders_by_kind", "orders", ["kind", "number"])
    op.create_index("events_by_customer", "events", ["customer", "at_unix"])
    _index_where_set("events_by_transaction", ["transaction_key"], column="transaction_key")
    order, filters = ["at_unix", "seq", "id"], ["device", "outcome", "verdict"]
    _index_where_set("decisions_by_time", [*order, "site", *filters], column="outcome")
    _index_where_set("decisions_by_site", ["site", *order, *filters], column="outcome")
    _fill_totals(op.get_bind())


def _create_tables() -> None:
    op.create_table(
        "approvals",
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("key_id", "rights", "origin")),
        sa.Column("at_unix", sa.Double, nullable=False),
        sa.Column("age_s", sa.Double, nullable=False, server_default="0"),
    )
    op.create_table(
        "totals",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("site", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Integer, nullable=False) for name in _COUNTS),
        sa.Column("stability_sum", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "onsets",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("since_unix", sa.Double, nullable=False),
    )


def _index_where_set(name: str, columns: list[str], *, column: str) -> None:
    is_set = sa.text(f"{column} IS NOT NULL")
    op.create_index(name, "events", columns, sqlite_where=is_set, postgresql_where=is_set)


def _fill_events(connection: sa.Connection) -> None:
    read = sa.text("SELECT id, payload FROM events WHERE id > :last ORDER BY id LIMIT :most")
    write = sa.text(
        """UPDATE events SET request_id = :request_id, transaction_key = :transaction_key,
        verdict = :verdict WHERE id = :id"""
    )
    last = 0
    while rows := connection.execute(read, {"last": last, "most": _ROWS_AT_A_TIME}).all():
        connection.execute(write, [{"id": row.id, **_columns(row.payload)} for row in rows])
        last = rows[-1].id


def _columns(payload: bytes) -> dict[str, Any]:
    fields = msgspec.json.decode(payload)
    request_id, transaction, verdict = (
        value if isinstance(value, str) and len(value) <= 128 and "\0" not in value else None
        for value in map(fields.get, ("request_id", "transaction", "verdict"))
    )
    return {
        "request_id": request_id,
        "transaction_key": transaction and "".join(transaction.lower().split()),
        "verdict": verdict if verdict in _VERDICTS else None,
    }


def _fill_totals(connection: sa.Connection) -> None:
    # A cast cuts off the fraction in SQLite, but rounds in PostgreSQL.
    day = "at_unix / 86400" if connection.dialect.name == "sqlite" else "floor(at_unix / 86400)"
    op.execute(
        f"""INSERT INTO totals (day, site, {", ".join(_COUNTS)}, stability_sum)
        SELECT CAST({day} AS INTEGER), site,
            count(*) FILTER (WHERE outcome = 'accepted'),
            count(*) FILTER (WHERE outcome = 'rejected'),
            count(*) FILTER (WHERE outcome = 'no_decision' AND verdict IS NULL),
            count(*) FILTER (WHERE outcome = 'no_decision' AND verdict = 'accepted'),
            count(*) FILTER (WHERE outcome = 'no_decision' AND verdict = 'rejected'),
            count(measure) FILTER (WHERE verdict = 'accepted'),
            coalesce(sum(measure) FILTER (WHERE verdict = 'accepted'), 0)
        FROM events LEFT JOIN (
            SELECT stream, customer, request_id, max(stability) AS measure FROM events
            WHERE stability BETWEEN 0 AND 1 GROUP BY stream, customer, request_id
        ) AS measures USING (stream, customer, request_id)
        WHERE outcome IS NOT NULL GROUP BY 1, 2"""
    )
    for name in ("shadow_accepted", "shadow_rejected"):
        op.execute(f"UPDATE office SET {name} = (SELECT coalesce(sum({name}), 0) FROM totals)")
