"""Stores a lock apart from the rejections, and gives some columns plain names."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column(
        "customers",
        sa.Column("locked_by_order", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    # The first format stored an operator's or an admin's lock as five rejections.
    op.execute(
        """UPDATE customers SET locked_by_order = TRUE, rejections = 0 WHERE rejections >= 5 AND (
            SELECT origin FROM orders WHERE customer = name AND decree = 'lock'
            ORDER BY number DESC LIMIT 1
        ) != 'rejections'"""
    )
    for table in ("devices", "claims", "receipts"):
        op.alter_column(table, "fingerprint", new_column_name="key_id")
    op.drop_index("ix_claims_fingerprint")
    op.create_index("ix_claims_key_id", "claims", ["key_id"])
    op.alter_column("orders", "decree", new_column_name="kind")
    op.alter_column("alerts", "till", new_column_name="box")
