"""What a box stores for its office: the cache of templates, the outbox and the sync state."""

import msgspec
from msgspec import Struct

from paraph.daemon.store.customers import Customer, Customers
from paraph.daemon.store.database import PRUNE_BATCH, Database
from paraph.daemon.wire.fleet import Accepted, Change


class CacheEntry(Struct, frozen=True):
    as_of: int | None  # It is None for the box's own customer, whom the office has not seen.
    stale: bool  # The office has a newer template.


class TemplateCache:
    def __init__(self, database: Database, customers: Customers) -> None:
        self._db, self._customers = database, customers

    def of(self, customer: Customer) -> CacheEntry:
        sql = "SELECT as_of, stale FROM customers WHERE id = ?"
        [(as_of, stale)] = self._db.query(sql, customer.row)
        return CacheEntry(as_of, bool(stale))

    def mark(self, customer: Customer, entry: CacheEntry) -> None:
        if entry != self.of(customer):
            sql = "UPDATE customers SET as_of = ?, stale = ? WHERE id = ?"
            self._db.query(sql, entry.as_of, entry.stale, customer.row)

    def touch(self, customer: Customer) -> None:
        self._db.query("UPDATE customers SET used_s = ? WHERE id = ?", self._db.age_s, customer.row)

    def own_customer(self) -> Customer | None:
        rows = self._db.query("SELECT id FROM customers WHERE as_of IS NULL LIMIT 1")
        return self._customers.at(rows[0][0]) if rows else None

    def evict(self, keep: int) -> int:
        """Drop the least recently used customers, unless a change or a signature is pending."""
        [(count,)] = self._db.query("SELECT count(*) FROM customers WHERE as_of IS NOT NULL")
        if count <= keep:
            return 0
        evicted = self._db.query(
            """DELETE FROM customers WHERE id IN (
                SELECT id FROM customers WHERE as_of IS NOT NULL
                AND tag NOT IN (SELECT tag FROM outbox WHERE request IS NOT NULL)
                AND id NOT IN (SELECT customer FROM signatures)
                ORDER BY used_s LIMIT ?
            ) RETURNING id""",
            min(count - keep, PRUNE_BATCH),
        )
        return len(evicted)


class Outbox:
    """Keeps items until the office confirms them. Changes go first, oldest first."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, item: Change | Accepted) -> None:
        self._db.query(
            "INSERT INTO outbox (tag, request, content) VALUES (?, ?, ?)",
            self._db.tag(item.customer),
            item.request if isinstance(item, Change) else None,
            self._db.secret.encrypt("outbox", msgspec.msgpack.encode(item)),
        )

    def first(self) -> tuple[int, Change | Accepted] | None:
        rows = self._db.query("SELECT id, content FROM outbox ORDER BY request IS NULL, id LIMIT 1")
        for row, stored in rows:
            content = self._db.decrypt(self._db.secret, "outbox", stored)
            return row, msgspec.msgpack.decode(content, type=Change | Accepted)
        return None

    def remove(self, row: int) -> bool:
        return bool(self._db.query("DELETE FROM outbox WHERE id = ? RETURNING id", row))

    def requests(self) -> list[str]:
        rows = self._db.query("SELECT request FROM outbox WHERE request IS NOT NULL")
        return [request for (request,) in rows]

    def has_change(self, name: str) -> bool:
        sql = "SELECT 1 FROM outbox WHERE tag = ? AND request IS NOT NULL"
        return bool(self._db.query(sql, self._db.tag(name)))

    def drop(self, name: str) -> None:
        """Drop the customer's pen data. An erasure that is on its way must still arrive."""
        sql = "SELECT id, content FROM outbox WHERE tag = ?"
        for row, stored in self._db.query(sql, self._db.tag(name)):
            content = self._db.decrypt(self._db.secret, "outbox", stored)
            item = msgspec.msgpack.decode(content, type=Change | Accepted)
            if isinstance(item, Accepted) or item.template:
                self.remove(row)


class OfficeState:
    """How far the box has synchronised with its office."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def join(self, key_id: str | None) -> None:
        """If the office is another than before, or none, every customer is the box's own again."""
        if self._db.header("office") == key_id:
            return
        self._db.query("DELETE FROM customers WHERE stale")
        self._db.query("UPDATE customers SET as_of = NULL WHERE as_of IS NOT NULL")
        self._db.query("DELETE FROM outbox")
        self._db.query("UPDATE store SET office = ?, cursor = 0, signed = 0, revoked = 0", key_id)
        self._db.query("UPDATE store SET joined_restored = restored")
        self.mark_heard(0)

    @property
    def joined_restored(self) -> bool:
        """Whether the backup predates this office, which then lacks the erasures in between."""
        return bool(self._db.header("joined_restored"))

    @property
    def cursor(self) -> int:
        return int(self._db.header("cursor"))

    def advance(self, cursor: int) -> None:
        self._db.query("UPDATE store SET cursor = ? WHERE cursor < ?", cursor, cursor)

    @property
    def revoked(self) -> bool:
        return bool(self._db.header("revoked"))

    def set_revoked(self, revoked: bool) -> None:
        self._db.query("UPDATE store SET revoked = ? WHERE revoked != ?", revoked, revoked)

    def mark_heard(self, ago_s: float) -> None:
        now = (self._db.age_s - ago_s, self._db.clock.unix() - ago_s)
        self._db.query("UPDATE store SET heard_age_s = ?, heard_unix_s = ?", *now)

    @property
    def since_sync_s(self) -> float:
        """The store's age misses time switched off, and the wall clock can be set back."""
        [(age_s, unix_s)] = self._db.query("SELECT heard_age_s, heard_unix_s FROM store")
        return float(max(self._db.age_s - age_s, self._db.clock.unix() - unix_s))
