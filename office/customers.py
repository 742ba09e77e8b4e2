"""The master copy of each customer: template, version, lock and recent fingerprints."""

from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, bindparam, insert, select, update

from paraph.daemon.wire import fleet
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.signers import decode_signers
from paraph.office.tables import customers

Recent = list[tuple[float, bytes]]  # Each is the time of a signature, and its fingerprint.


class CustomerRecord(Struct, frozen=True):
    """A customer whom the office has never heard of has these defaults."""

    name: str
    version: int = 0
    last_version: int = 0
    erased: int = 0
    counts_from: int = 0
    rejected: list[Any] = []  # Each is an order's number, a stream and a `seq`.
    locked_by_order: bool = False
    digest: bytes | None = None
    erasure_id: str = ""
    enrolment_id: str = ""
    lock_id: str = ""
    history_id: str = ""

    @property
    def rejections(self) -> int:
        return len(self.rejected)

    @property
    def locked(self) -> bool:
        return self.locked_by_order or self.rejections >= fleet.LOCK_AFTER_REJECTIONS

    @property
    def enrolled(self) -> bool:
        """After a restore, the office may know of a template that no box has offered yet."""
        return bool(self.version or self.enrolment_id)

    @property
    def latest_version(self) -> int:
        """It is 0 only for a customer who is not enrolled."""
        return self.version or (self.last_version if self.enrolled else 0)


_COLUMNS = [customers.c[name] for name in CustomerRecord.__struct_fields__]
_NAMED = customers.c.name == bindparam("wanted")
_FIND = select(*_COLUMNS).where(customers.c.name.in_(bindparam("names", expanding=True)))
_PEN_DATA = select(customers.c.template, customers.c.fingerprints).where(_NAMED)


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


def can_be_verified(template: bytes | None) -> bool:
    """A customer who enrols from sales is stored from their first reference on."""
    return any(signer.template for signer in decode_signers(template or b"").values())


def template_of(connection: Connection, key: PrivateKey, name: str) -> bytes | None:
    return standing(connection, key, name, fleet.Fetch(name, "", fingerprints=False)).template


def standing(
    connection: Connection, key: PrivateKey, name: str, fetch: fleet.Fetch | None = None
) -> fleet.Standing:
    """Only a `fetch` gets pen data, and the template only if the box has another."""
    customer, template, recent = find(connection, name), None, []
    if fetch and customer.version:
        row = connection.execute(_PEN_DATA, {"wanted": name}).one()
        if fetch.digest != customer.digest:
            template = key.unseal(f"template {customer.version} {name}", row.template)
        recent = _recent(key, name, row.fingerprints) if fetch.fingerprints else []
    return fleet.Standing(
        version=customer.version,
        digest=customer.digest or b"",
        enrolled=customer.enrolled,
        erased=bool(customer.erased) and not customer.enrolled,
        locked=customer.locked_by_order,
        rejections=customer.rejections,
        template=template,
        fingerprints=tuple(fingerprint for _, fingerprint in recent),
    )


def reseal(connection: Connection, former: PrivateKey, key: PrivateKey) -> None:
    """Encrypt all pen data to a new key."""
    enrolled = select(customers.c.name, customers.c.version).where(customers.c.version > 0)
    for name, version in connection.execute(enrolled).all():
        row = connection.execute(_PEN_DATA, {"wanted": name}).one()
        purposes = {
            "template": f"template {version} {name}",
            "fingerprints": f"fingerprints {name}",
        }
        resealed = {
            column: key.public.seal(purpose, former.unseal(purpose, sealed))
            for column, purpose in purposes.items()
            if (sealed := getattr(row, column))
        }
        put(connection, name, **resealed)


def add_fingerprint(
    connection: Connection, key: PrivateKey, accepted: fleet.Accepted, now_unix: float
) -> None:
    """Keep the newest by the boxes' clocks, so that old messages sent again push none out.

    A time in the future counts as now, or its fingerprint would stay for ever.
    """
    name = accepted.customer
    customer = find(connection, name)
    if not customer.version or accepted.as_of < customer.erased:
        return
    sealed = connection.scalar(select(customers.c.fingerprints).where(_NAMED), {"wanted": name})
    times = {fingerprint: unix_s for unix_s, fingerprint in _recent(key, name, sealed)}
    times.setdefault(accepted.fingerprint, accepted.unix_s)
    recent = sorted((min(now_unix, unix_s), fingerprint) for fingerprint, unix_s in times.items())
    packed = msgspec.msgpack.encode(recent[-fleet.MAX_FINGERPRINTS :])
    put(connection, name, fingerprints=key.public.seal(f"fingerprints {name}", packed))


def fingerprint_times(connection: Connection, key: PrivateKey, name: str) -> list[float]:
    sealed = connection.scalar(select(customers.c.fingerprints).where(_NAMED), {"wanted": name})
    return [unix_s for unix_s, _ in _recent(key, name, sealed)]


def _recent(key: PrivateKey, name: str, sealed: bytes | None) -> Recent:
    if not sealed:
        return []
    return msgspec.msgpack.decode(key.unseal(f"fingerprints {name}", sealed), type=Recent)
