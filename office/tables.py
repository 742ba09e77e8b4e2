"""What the office stores. To change it, also add a revision under `migrations/versions`.

Times are Unix seconds by the office's clock. `sealed` marks what is encrypted to the office's key,
each value under a key of its own. Pen data is stored in no other way.
"""

from sqlalchemy import Column, Index, MetaData, Table, false, select, text
from sqlalchemy.types import JSON, BigInteger, Boolean, Double, Integer, LargeBinary, Text

metadata = MetaData()

office = Table(  # It has one row, which every change locks first.
    "office",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("key_id", Text),
    Column("office_id", Text),  # This is the id of its first key.
    Column("pruned", BigInteger, nullable=False, server_default="0"),  # Lower orders are gone.
    Column("age_s", Double, nullable=False, server_default="0"),  # It has run for this long.
    # These count all verdicts that boxes in shadow mode have reported.
    Column("shadow_accepted", BigInteger, nullable=False, server_default="0"),
    Column("shadow_rejected", BigInteger, nullable=False, server_default="0"),
)


def _age() -> Column[float]:
    """The office's age when the row was written. Unlike the wall clock, it cannot jump."""
    now = select(office.c.age_s).scalar_subquery()
    return Column("age_s", Double[float](), nullable=False, server_default="0", default=now)


devices = Table(  # It has a row for each key.
    "devices",
    metadata,
    Column("key_id", Text, primary_key=True),
    Column("public_key", Text, nullable=False),
    Column("site", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("trust", Text, nullable=False),
    Column("may_change", Boolean, nullable=False),
    Column("ticket", Text, nullable=False),  # Its next heartbeat or change must show this.
    Column("cursor", BigInteger, nullable=False),  # It has carried out the orders up to this.
    Column("seen_unix", Double, nullable=False),
    Column("state", Text),
    Column("reason", Text),
    Column("pad", Text),
    Column("may_enrol", Boolean, nullable=False, server_default=false()),
    Column("office_key_id", Text),  # The box pins this key of the office.
    Index("devices_by_name", "site", "device"),
)

customers = Table(  # An erased customer keeps a row, so that no box can bring them back.
    "customers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", BigInteger, nullable=False, default=0, index=True),  # 0 means no template.
    Column("last_version", BigInteger, nullable=False, default=0),  # It survives an erasure.
    Column("erased", BigInteger, nullable=False, default=0),  # This numbers the latest erasure.
    # A rejection counts only if its box had carried out the orders up to this number.
    Column("counts_from", BigInteger, nullable=False, default=0),
    Column("rejected", JSON, nullable=False, server_default="[]"),  # These count towards the lock.
    # These are the ids of the orders that last erased, enrolled or replaced, and locked them.
    Column("erasure_id", Text, nullable=False, server_default=""),
    Column("enrolment_id", Text, nullable=False, server_default=""),
    Column("lock_id", Text, nullable=False, server_default=""),
    Column("history_id", Text, nullable=False, server_default=""),
    Column("locked_by_order", Boolean, nullable=False, server_default=false()),
    Column("digest", LargeBinary),  # It identifies a template that is sent again.
    Column("fingerprints", LargeBinary),  # sealed
    Column("template", LargeBinary),  # sealed
)

orders = Table(  # This is one hash chain. Its `start`, `rejection` and `access` go to no box.
    "orders",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False, index=True),
    Column("version", BigInteger, nullable=False, default=0),
    Column("origin", Text, nullable=False),  # It is a site/device, or what at the office gave it.
    Column("at_unix", Double, nullable=False),
    Column("id", Text, index=True, unique=True),  # An order that is taken back keeps this.
    Column("hash", LargeBinary),  # It and `token` are null in orders from before the chain.
    Column("token", LargeBinary),
    Column("request_id", Text),
    Column("digest", LargeBinary),
    Column("enrolment_id", Text),  # The template with that digest belongs to this signer.
    Column("locked", Boolean),
    Column("to_all", Boolean, nullable=False, server_default=false()),
    Column("void", Boolean, nullable=False, server_default=false()),
    _age(),
    Index("orders_by_kind", "kind", "number"),
)

approvals = Table(  # A row says who approved a key, and with which rights.
    "approvals",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("key_id", Text, nullable=False),
    Column("rights", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("at_unix", Double, nullable=False),
    _age(),
)

receipts = Table(  # A receipt confirms every erasure up to its cursor.
    "receipts",
    metadata,
    Column("key_id", Text, primary_key=True),
    Column("cursor", BigInteger, primary_key=True),
    Column("at_unix", Double, nullable=False),
)

streams = Table(  # A stream is one chain of events.
    "streams",
    metadata,
    Column("name", Text, primary_key=True),  # The name is site/device/epoch.
    Column("signed_seq", BigInteger, nullable=False),  # There is no gap up to this event.
    Column("hash", Text),  # It is that event's hash, or null if the event is lost for good.
    Column("stored_seq", BigInteger, nullable=False),  # This is the highest that is stored.
    Column("last_seq", BigInteger, nullable=False),  # This is the highest known to exist.
)


def _index_where_set(name: str, *columns: str, column: str) -> Index:
    is_set = text(f"{column} IS NOT NULL")
    return Index(name, *columns, sqlite_where=is_set, postgresql_where=is_set)


events = Table(  # The columns from `customer` on repeat the body, and are blanked with it.
    "events",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("stream", Text, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("hash", Text, nullable=False),
    Column("previous", Text, nullable=False),
    Column("site", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("received_unix", Double, nullable=False, index=True),
    Column("at_unix", Double, nullable=False),  # `placing.py` says when it happened.
    Column("payload", LargeBinary, nullable=False),
    Column("customer", Text),
    Column("outcome", Text),
    Column("score", Double),
    Column("stability", Double),
    Column("request_id", Text),
    Column("transaction_key", Text),  # It is the transaction as `search.key_of` spells it.
    Column("verdict", Text),
    _age(),
    Index("events_once", "stream", "seq", unique=True),
    Index("events_by_customer", "customer", "at_unix"),
    _index_where_set("events_by_transaction", "transaction_key", column="transaction_key"),
    # Each holds all that a list of decisions is sorted and narrowed by, so no other row is read.
    _index_where_set(
        "decisions_by_site",
        *("site", "at_unix", "seq", "id", "device", "outcome", "verdict"),
        column="outcome",
    ),
    _index_where_set(
        "decisions_by_time",
        *("at_unix", "seq", "id", "site", "device", "outcome", "verdict"),
        column="outcome",
    ),
)

totals = Table(  # A row sums up one shop's day. It names no customer.
    "totals",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),  # Day 0 is 1970-01-01 in UTC.
    Column("site", Text, primary_key=True),
    Column("accepted", Integer, nullable=False),
    Column("rejected", Integer, nullable=False),
    Column("undecided", Integer, nullable=False),  # This leaves out shadow verdicts.
    Column("shadow_accepted", Integer, nullable=False),
    Column("shadow_rejected", Integer, nullable=False),
    Column("measured", Integer, nullable=False),  # So many accepted signatures have a stability.
    Column("stability_sum", Double, nullable=False),
    sqlite_with_rowid=False,
)

onsets = Table(  # A row says when the office first saw a condition that still lasts.
    "onsets",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),  # It is a key id or the name of a stream.
    Column("since_unix", Double, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("occasion", Text, primary_key=True),  # A repeat then raises no second alert.
    Column("kind", Text, nullable=False),
    Column("box", Text, nullable=False),
    Column("customer", Text, index=True),
    Column("at_unix", Double, nullable=False, index=True),
    Column("detail", Text),
)
