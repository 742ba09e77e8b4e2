"""Customers, each with a key of their own, a template and a count of rejections."""

import os
from dataclasses import dataclass, field

from paraph.daemon.store.database import Database
from paraph.daemon.store.keys import KEY_BYTES, Cipher
from paraph.daemon.wire.fleet import LOCK_AFTER_REJECTIONS, MAX_FINGERPRINTS


@dataclass(frozen=True)
class Customer:
    row: int
    name: str
    version: int  # of the template: it grows with each change
    rejections: int
    key: Cipher = field(repr=False)

    @property
    def locked(self) -> bool:
        return self.rejections >= LOCK_AFTER_REJECTIONS


class Customers:
    def __init__(self, database: Database) -> None:
        self._db = database

    def find(self, name: str) -> Customer | None:
        rows = self._db.query("SELECT id FROM customers WHERE tag = ?", self._db.tag(name))
        return self.at(rows[0][0]) if rows else None

    def at(self, row: int) -> Customer:
        [(tag, sealed_key, name, version, rejections)] = self._db.query(
            "SELECT tag, key, name, version, rejections FROM customers WHERE id = ?", row
        )
        key = Cipher(self._db.decrypt(self._db.secret, f"key {tag.hex()}", sealed_key))
        return Customer(row, self._db.decrypt(key, "name", name).decode(), version, rejections, key)

    def add(self, name: str) -> Customer:
        """Give them a template in the same transaction."""
        tag, key = self._db.tag(name), os.urandom(KEY_BYTES)
        [(row,)] = self._db.query(
            "INSERT INTO customers (tag, key, name) VALUES (?, ?, ?) RETURNING id",
            tag,
            self._db.secret.encrypt(f"key {tag.hex()}", key),
            Cipher(key).encrypt("name", name.encode()),
        )
        return self.at(row)

    def delete(self, name: str) -> bool:
        """Destroys the key, and with it goes every row that it encrypted."""
        tag = self._db.tag(name)
        return bool(self._db.query("DELETE FROM customers WHERE tag = ? RETURNING id", tag))

    def template(self, customer: Customer) -> bytes:
        [(stored,)] = self._db.query(
            "SELECT template FROM templates WHERE customer = ?", customer.row
        )
        return self._db.decrypt(customer.key, "template", stored)

    def set_template(self, customer: Customer, template: bytes, version: int) -> None:
        stored = customer.key.encrypt("template", template)
        self._db.query("INSERT OR REPLACE INTO templates VALUES (?, ?)", customer.row, stored)
        self._db.query("UPDATE customers SET version = ? WHERE id = ?", version, customer.row)

    def set_rejections(self, customer: Customer, rejections: int) -> None:
        self._db.query("UPDATE customers SET rejections = ? WHERE id = ?", rejections, customer.row)

    def fingerprints(self, customer: Customer) -> list[bytes]:
        rows = self._db.query(
            "SELECT fingerprint FROM fingerprints WHERE customer = ?", customer.row
        )
        return [self._db.decrypt(customer.key, "fingerprint", stored) for (stored,) in rows]

    def add_fingerprint(self, customer: Customer, fingerprint: bytes) -> None:
        self._db.query(
            "INSERT INTO fingerprints (customer, fingerprint) VALUES (?, ?)",
            customer.row,
            customer.key.encrypt("fingerprint", fingerprint),
        )
        self._db.query(
            """DELETE FROM fingerprints WHERE id IN (
                SELECT id FROM fingerprints WHERE customer = ? ORDER BY id DESC LIMIT -1 OFFSET ?
            )""",
            customer.row,
            MAX_FINGERPRINTS,
        )
