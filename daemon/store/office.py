"""What a box stores for its office: the cache of templates, the outbox and the orders."""

import msgspec

from paraph.daemon.store.customers import Customer, Customers
from paraph.daemon.store.database import PRUNE_BATCH, Database
from paraph.daemon.store.signatures import Signatures
from paraph.daemon.wire import fleet
from paraph.daemon.wire.operations import Op


class TemplateCache:
    def __init__(self, database: Database, customers: Customers, signatures: Signatures) -> None:
        self._db, self._customers, self._signatures = database, customers, signatures

    def mark(self, customer: Customer, *, stale: bool) -> None:
        """Mark a copy of the office's. A stale one stays, because signatures are stored with it."""
        self._customers.update(customer, as_of=self._db.header("cursor"), stale=stale)
        if stale:
            self._signatures.forbid_confirming(customer)

    def touch(self, customer: Customer) -> None:
        self._db.query("UPDATE customers SET used_s = ? WHERE id = ?", self._db.age_s, customer.row)

    def own_customer(self) -> Customer | None:
        rows = self._db.query("SELECT id FROM customers WHERE as_of IS NULL AND NOT stale LIMIT 1")
        return self._customers.at(rows[0][0]) if rows else None

    def forget_stale(self) -> None:
        self._db.query("DELETE FROM customers WHERE stale")

    def clear(self) -> None:
        self._db.query("DELETE FROM customers WHERE as_of IS NOT NULL")
        self._db.scrub_after_commit()

    def evict(self, keep: int) -> int:
        """Drop the least recently used customers, unless a signature is stored with them."""
        [(count,)] = self._db.query("SELECT count(*) FROM customers WHERE as_of IS NOT NULL")
        evicted = self._db.query(
            """DELETE FROM customers WHERE id IN (
                SELECT id FROM customers WHERE as_of IS NOT NULL
                AND id NOT IN (SELECT customer FROM signatures)
                ORDER BY used_s LIMIT ?
            ) RETURNING id""",
            min(max(count - keep, 0), PRUNE_BATCH),
        )
        return len(evicted)


class Outbox:
    """Keeps items until the office confirms them. Fingerprints go last."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, item: fleet.Offer | fleet.Accepted) -> None:
        self._db.query(
            "INSERT INTO outbox (tag, request, content) VALUES (?, ?, ?)",
            self._db.tag(item.customer),
            "offer" if isinstance(item, fleet.Offer) else None,
            self._db.secret.encrypt("outbox", msgspec.msgpack.encode(item)),
        )

    def first(self) -> tuple[int, fleet.QuestionBody] | None:
        sql = "SELECT id, op, content FROM outbox ORDER BY request IS NULL, id LIMIT 1"
        for row, op, stored in self._db.query(sql):
            content = self._db.decrypt(self._db.secret, "outbox", stored)
            if not op:
                return row, msgspec.msgpack.decode(content, type=fleet.Offer | fleet.Accepted)
            old = msgspec.msgpack.decode(content)  # 0.1.0 answered this change, but never sent it.
            request_id, name, template = old["request"], old["customer"], old["template"]
            return row, fleet.Change(request_id, Op[op.upper()], name, template)
        return None

    def remove(self, row: int) -> None:
        self._db.query("DELETE FROM outbox WHERE id = ?", row)

    def is_ahead(self, name: str) -> bool:
        """Whether the box has more of this customer than the office has yet."""
        sql = "SELECT 1 FROM outbox WHERE tag = ? AND request IS NOT NULL"
        return bool(self._db.query(sql, self._db.tag(name)))

    def drop(self, name: str) -> None:
        """Drop the customer's pen data. A change without any must still reach the office."""
        has_pen_data = "op IS NULL OR op NOT IN ('erase', 'lock', 'unlock')"
        self._db.query(f"DELETE FROM outbox WHERE tag = ? AND ({has_pen_data})", self._db.tag(name))


class OfficeState:
    """The box's position among its office's orders, and the orders that it keeps."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def join(self, office_id: str | None) -> None:
        """With a new office, or with none, every customer is the box's own again."""
        self._db.query("DELETE FROM customers WHERE stale")
        self._db.query("UPDATE customers SET as_of = NULL WHERE as_of IS NOT NULL")
        self._db.query("DELETE FROM outbox")
        self._db.query("DELETE FROM orders")
        sql = "UPDATE store SET office = ?, signed = 0, revoked = 0, joined_restored = restored"
        self._db.query(sql, office_id)
        self.move_to(fleet.Position())
        self.mark_synced(ago_s=0)

    @property
    def id(self) -> str | None:
        office_id: str | None = self._db.header("office")
        return office_id

    @property
    def joined_restored(self) -> bool:
        """Whether the backup predates this office, which then lacks the erasures in between."""
        return bool(self._db.header("joined_restored"))

    @property
    def position(self) -> fleet.Position:
        return fleet.Position(*self._db.query("SELECT cursor, cursor_hash FROM store")[0])

    def move_to(self, position: fleet.Position) -> None:
        if position != self.position:
            sql = "UPDATE store SET cursor = ?, cursor_hash = ?"
            self._db.query(sql, position.number, position.hash)

    def rewind(self, behind: fleet.Behind) -> None:
        """Go back to an order that the office still has. The later ones count as lost."""
        sql = "SELECT 1 FROM orders WHERE lost = 0 AND number = ? AND hash = ?"
        has_common = self._db.query(sql, behind.common.number, behind.common.hash)
        position = behind.common if has_common else behind.start
        self._db.query("UPDATE orders SET lost = 1 WHERE lost = 0 AND number > ?", position.number)
        self.move_to(position)

    def keep(self, order: fleet.SignedOrder) -> None:
        """An order beyond the box's position counts as lost until the office confirms it."""
        if order.token:
            self._db.query(
                "INSERT OR REPLACE INTO orders VALUES (:id, :number, :hash, :token, :lost)",
                id=order.id,
                number=order.position.number,
                hash=order.position.hash,
                token=order.token,
                lost=order.position.number > self.position.number,
            )

    def has_order(self, order_id: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM orders WHERE id = ?", order_id))

    def lost_orders(self, limit: int = -1) -> list[bytes]:
        sql = "SELECT token FROM orders WHERE lost = 1 ORDER BY number LIMIT ?"
        return [token for (token,) in self._db.query(sql, limit)]

    def drop_orders(self, below: int, returned: list[bytes]) -> None:
        """Drop those that the office has pruned, or did not take back."""
        self._db.query("DELETE FROM orders WHERE lost = 0 AND number < ?", below)
        for token in returned:
            self._db.query("DELETE FROM orders WHERE lost = 1 AND token = ?", token)

    @property
    def revoked(self) -> bool:
        return bool(self._db.header("revoked"))

    def set_revoked(self, revoked: bool) -> None:
        self._db.query("UPDATE store SET revoked = ? WHERE revoked != ?", revoked, revoked)

    def mark_synced(self, ago_s: float) -> None:
        now = (self._db.age_s - ago_s, self._db.clock.unix() - ago_s)
        self._db.query("UPDATE store SET heard_age_s = ?, heard_unix_s = ?", *now)

    @property
    def since_sync_s(self) -> float:
        """The store's age misses time switched off, and the wall clock can be set back."""
        [(age_s, unix_s)] = self._db.query("SELECT heard_age_s, heard_unix_s FROM store")
        return float(max(self._db.age_s - age_s, self._db.clock.unix() - unix_s))
