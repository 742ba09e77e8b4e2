"""The master copy of each customer: template, version, lock and recent fingerprints."""

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, bindparam, case, insert, select, update

from paraph.daemon.wire import fleet
from paraph.daemon.wire.keys import PrivateKey
from paraph.office.tables import customers, office

Recent = list[tuple[float, bytes]]  # Each is the time of a signature, and its fingerprint.


class CustomerRecord(Struct, frozen=True):
    """A customer whom the office has never heard of has these defaults."""

    name: str
    version: int = 0
    last_version: int = 0
    erased: int = 0
    unlocked: int = 0
    rejections: int = 0
    locked_by_order: bool = False
    digest: bytes | None = None

    @property
    def locked(self) -> bool:
        return self.locked_by_order or self.rejections >= fleet.LOCK_AFTER_REJECTIONS


_COLUMNS = [customers.c[name] for name in CustomerRecord.__struct_fields__]
_NAMED = customers.c.name == bindparam("wanted")
_FIND = select(*_COLUMNS).where(customers.c.name.in_(bindparam("names", expanding=True)))
_OTHER = (customers.c.version != bindparam("held")) | (customers.c.digest != bindparam("hashed"))
_STANDING = select(  # It is one statement, so that `as_of` is true of the row.
    office.c.last_order,
    *_COLUMNS,
    case((_OTHER, customers.c.template)).label("template"),
    customers.c.fingerprints,
).select_from(office.outerjoin(customers, _NAMED))


def find_all(connection: Connection, names: set[str]) -> dict[str, CustomerRecord]:
    return {
        row.name: CustomerRecord(*row) for row in connection.execute(_FIND, {"names": list(names)})
    }


def find(connection: Connection, name: str) -> CustomerRecord:
    return find_all(connection, {name}).get(name, CustomerRecord(name))


def put(connection: Connection, name: str, **values: object) -> None:
    if not connection.execute(update(customers).where(customers.c.name == name), values).rowcount:
        connection.execute(insert(customers), {"name": name, **values})


def template_columns(
    key: PrivateKey, name: str, template: bytes, version: int
) -> dict[str, object]:
    sealed = key.public.seal(f"template {version} {name}", template)
    return {"version": version, "digest": fleet.digest_of(template), "template": sealed}


def standing(
    connection: Connection,
    key: PrivateKey,
    name: str,
    held: tuple[int, bytes],
    *,
    fingerprints: bool,
) -> fleet.Standing:
    """Include the template, unless the box already holds this version and digest."""
    version, digest = held
    row = connection.execute(_STANDING, {"wanted": name, "held": version, "hashed": digest}).one()
    if row.name is None:
        return fleet.Standing(row.last_order)
    recent = _recent(key, name, row.fingerprints) if fingerprints else []
    return fleet.Standing(
        as_of=row.last_order,
        version=row.version,
        erased=row.erased,
        unlocked=row.unlocked,
        rejections=row.rejections,
        locked=row.locked_by_order,
        template=row.template and key.unseal(f"template {row.version} {name}", row.template),
        fingerprints=tuple(fingerprint for _, fingerprint in recent),
    )


def add_fingerprint(connection: Connection, key: PrivateKey, accepted: fleet.Accepted) -> None:
    """Keep the newest by the boxes' clocks, so that old messages sent again push none out."""
    name = accepted.customer
    customer = find(connection, name)
    if not customer.version or accepted.as_of < customer.erased:
        return
    sealed = connection.scalar(select(customers.c.fingerprints).where(_NAMED), {"wanted": name})
    recent = {*_recent(key, name, sealed), (accepted.unix_s, accepted.fingerprint)}
    packed = msgspec.msgpack.encode(sorted(recent)[-fleet.MAX_FINGERPRINTS :])
    put(connection, name, fingerprints=key.public.seal(f"fingerprints {name}", packed))


def _recent(key: PrivateKey, name: str, sealed: bytes | None) -> Recent:
    if not sealed:
        return []
    return msgspec.msgpack.decode(key.unseal(f"fingerprints {name}", sealed), type=Recent)
