"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("occasion", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("till", sa.Text(), nullable=False),
        sa.Column("customer", sa.Text(), nullable=True, index=True),
        sa.Column("at_unix", sa.Double(), nullable=False, index=True),
    )
    op.create_table(
        "claims",
        sa.Column("token", sa.Text(), primary_key=True),
        sa.Column("customer", sa.Text(), nullable=False, index=True),
        sa.Column("fingerprint", sa.Text(), nullable=False, index=True),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("op", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("ticket", sa.Text(), nullable=False),
        sa.Column("at_unix", sa.Double(), nullable=False),
    )
    op.create_table(
        "customers",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("version", sa.BigInteger(), nullable=False, index=True),
        sa.Column("last_version", sa.BigInteger(), nullable=False),
        sa.Column("erased", sa.BigInteger(), nullable=False),
        sa.Column("unlocked", sa.BigInteger(), nullable=False),
        sa.Column("rejections", sa.Integer(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=True),
        sa.Column("fingerprints", sa.LargeBinary(), nullable=True),
        sa.Column("template", sa.LargeBinary(), nullable=True),
    )
    op.create_table(
        "devices",
        sa.Column("fingerprint", sa.Text(), primary_key=True),
        sa.Column("public_key", sa.Text(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("trust", sa.Text(), nullable=False),
        sa.Column("may_change", sa.Boolean(), nullable=False),
        sa.Column("ticket", sa.Text(), nullable=False),
        sa.Column("cursor", sa.BigInteger(), nullable=False),
        sa.Column("seen_unix", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("pad", sa.Text(), nullable=True),
    )
    op.create_index("devices_by_name", "devices", ["site", "device"])
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("previous", sa.Text(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("received_unix", sa.Double(), nullable=False, index=True),
        sa.Column("at_unix", sa.Double(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.Column("customer", sa.Text(), nullable=True, index=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("stability", sa.Double(), nullable=True),
    )
    op.create_index("events_once", "events", ["stream", "seq"], unique=True)
    office = op.create_table(
        "office",
        sa.Column("id", sa.Integer(), autoincrement=False, primary_key=True),
        sa.Column("key_id", sa.Text(), nullable=True),
        sa.Column("last_order", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "orders",
        sa.Column("number", sa.BigInteger(), autoincrement=False, primary_key=True),
        sa.Column("decree", sa.Text(), nullable=False),
        sa.Column("customer", sa.Text(), nullable=False, index=True),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("at_unix", sa.Double(), nullable=False),
    )
    op.create_table(
        "receipts",
        sa.Column("fingerprint", sa.Text(), primary_key=True),
        sa.Column("cursor", sa.BigInteger(), primary_key=True),
        sa.Column("at_unix", sa.Double(), nullable=False),
    )
    op.create_table(
        "streams",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("signed_seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=True),
        sa.Column("stored_seq", sa.BigInteger(), nullable=False),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
    )
    op.bulk_insert(office, [{"id": 1, "last_order": 0}])
