"""Makes the office the only writer: orders are chained, and claims are gone."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

_FALSE = {"nullable": False, "server_default": sa.false()}
_ZERO = {"nullable": False, "server_default": "0"}
_EMPTY = {"nullable": False, "server_default": ""}
_NULL: dict[str, object] = {}
_COLUMNS: dict[str, dict[str, tuple[Any, Any]]] = {
    "office": {
        "office_id": (sa.Text, _NULL),
        "pruned": (sa.BigInteger, _ZERO),
        "age_s": (sa.Double, _ZERO),
    },
    "devices": {"may_enrol": (sa.Boolean, _FALSE), "office_key_id": (sa.Text, _NULL)},
    "customers": {
        "rejected": (sa.JSON, {"nullable": False, "server_default": "[]"}),
        **dict.fromkeys(("erasure_id", "enrolment_id", "lock_id", "history_id"), (sa.Text, _EMPTY)),
    },
    "orders": {
        **dict.fromkeys(("id", "request_id", "enrolment_id"), (sa.Text, _NULL)),
        **dict.fromkeys(("hash", "token", "digest"), (sa.LargeBinary, _NULL)),
        **dict.fromkeys(("to_all", "void"), (sa.Boolean, _FALSE)),
        "locked": (sa.Boolean, _NULL),
        "age_s": (sa.Double, _ZERO),
    },
    "events": {"age_s": (sa.Double, _ZERO)},
    "alerts": {"detail": (sa.Text, _NULL)},
}


def upgrade() -> None:
    op.drop_table("claims")
    op.drop_index("ix_orders_customer")
    op.alter_column("orders", "customer", new_column_name="subject")
    op.alter_column("customers", "unlocked", new_column_name="counts_from")
    for table, columns in _COLUMNS.items():
        for name, (kind, options) in columns.items():
            op.add_column(table, sa.Column(name, kind, **options))
    op.create_index("ix_orders_subject", "orders", ["subject"])
    op.create_index("ix_orders_id", "orders", ["id"], unique=True)

    op.execute("UPDATE office SET office_id = key_id")
    op.execute("UPDATE devices SET may_enrol = may_change")
    op.execute("UPDATE alerts SET kind = 'declined' WHERE kind = 'set_aside'")
    op.execute("UPDATE orders SET to_all = TRUE")
    op.execute("UPDATE orders SET locked = (kind = 'lock') WHERE kind IN ('lock', 'unlock')")
    # The chain starts where the former numbers ended, so every box's cursor stays valid.
    op.execute(
        """INSERT INTO orders (number, kind, subject, version, origin, at_unix)
        SELECT last_order + 1, 'start', '', 0, '', 0 FROM office"""
    )
    for count in range(1, 6):
        rejected = json.dumps([[0, "", 0]] * count)
        op.execute(f"UPDATE customers SET rejected = '{rejected}' WHERE rejections = {count}")
    for table, column in (("events", "received_unix"), ("orders", "at_unix")):
        op.execute(f"UPDATE {table} SET age_s = {column} - (SELECT max({column}) FROM {table})")
    op.drop_column("office", "last_order")
    op.drop_column("customers", "rejections")
