"""What the office stores. To change it, also add a revision under `migrations/versions`.

Times are Unix seconds by the office's clock. `sealed` marks what is encrypted to the office's key,
each value under a key of its own. Pen data is stored in no other way.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

office = Table(  # one row, which every change locks first
    "office",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("key_id", Text),
    Column("last_order", BigInteger, nullable=False),
)

devices = Table(  # one row a key
    "devices",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("public_key", Text, nullable=False),
    Column("site", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("trust", Text, nullable=False),
    Column("may_change", Boolean, nullable=False),
    Column("ticket", Text, nullable=False),  # that its next heartbeat must show
    Column("cursor", BigInteger, nullable=False),  # it has carried out the orders up to this
    Column("seen_unix", Double, nullable=False),
    Column("state", Text),
    Column("reason", Text),
    Column("pad", Text),
    Index("devices_by_name", "site", "device"),
)

customers = Table(  # an erased one keeps a row, so that no till can bring them back
    "customers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", BigInteger, nullable=False, default=0, index=True),  # 0 without a template
    Column("last_version", BigInteger, nullable=False, default=0),  # ever promised
    Column("erased", BigInteger, nullable=False, default=0),  # the latest such order
    Column("unlocked", BigInteger, nullable=False, default=0),
    Column("rejections", Integer, nullable=False, default=0),  # in a row, at any tills
    Column("digest", LargeBinary),  # of the template, to know it when it is sent again
    Column("fingerprints", LargeBinary),  # sealed: of recently accepted signatures
    Column("template", LargeBinary),  # sealed
)

claims = Table(  # go-aheads whose change has not arrived
    "claims",
    metadata,
    Column("token", Text, primary_key=True),  # the go-ahead's `grant`
    Column("customer", Text, nullable=False, index=True),
    Column("fingerprint", Text, nullable=False, index=True),
    Column("request", Text, nullable=False),
    Column("op", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("ticket", Text, nullable=False),  # the device's at the time
    Column("at_unix", Double, nullable=False),
)

orders = Table(
    "orders",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("decree", Text, nullable=False),
    Column("customer", Text, nullable=False, index=True),
    Column("version", BigInteger, nullable=False),
    Column("origin", Text, nullable=False),  # a till's site/device, or what at the office
    Column("at_unix", Double, nullable=False),
)

receipts = Table(  # each covers every erasure up to its cursor
    "receipts",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("cursor", BigInteger, primary_key=True),
    Column("at_unix", Double, nullable=False),
)

streams = Table(  # one chain of events
    "streams",
    metadata,
    Column("name", Text, primary_key=True),  # site/device/epoch
    Column("signed_seq", BigInteger, nullable=False),  # there is no gap up to this
    Column("hash", Text),  # of that event; null after events that are lost for good
    Column("stored_seq", BigInteger, nullable=False),  # the highest that is stored
    Column("last_seq", BigInteger, nullable=False),  # the highest that is known to exist
)

events = Table(  # the columns from `customer` on repeat the body, and are blanked with it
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
    Column("at_unix", Double, nullable=False),  # by the till's clock, if that was synchronised
    Column("payload", LargeBinary, nullable=False),
    Column("customer", Text, index=True),
    Column("outcome", Text),
    Column("score", Double),
    Column("stability", Double),
    Index("events_once", "stream", "seq", unique=True),
)

alerts = Table(
    "alerts",
    metadata,
    Column("occasion", Text, primary_key=True),  # so that a repeat raises no second one
    Column("kind", Text, nullable=False),
    Column("till", Text, nullable=False),
    Column("customer", Text, index=True),
    Column("at_unix", Double, nullable=False, index=True),
)
