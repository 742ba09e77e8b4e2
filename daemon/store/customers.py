"""Customers, each with a key of their own, a template and a count of rejections."""

import os
from dataclasses import dataclass, field

from paraph.daemon.store.database import Database
from paraph.daemon.store.keys import KEY_BYTES, Cipher
from paraph.daemon.wire.fleet import LOCK_AFTER_REJECTIONS, MAX_FINGERPRINTS
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.daemon.wire.signers import DEFAULT_SIGNER, StoredSigner, decode_signers


@dataclass(frozen=True)
class Customer:
    row: int
    name: str
    version: int  # The template's version grows with each change.
    rejections: int  # These are the rejections since the last acceptance or unlock.
    incompletes: int  # These are counted in the same way, but by this box alone.
    locked_by_order: bool  # An admin or the office has locked the customer.
    as_of: int | None  # A copy of the office's reflects this order. A box's own customer has None.
    stale: bool  # The office has a newer template.
    key: Cipher = field(repr=False)

    @property
    def locked(self) -> bool:
        return self.locked_by_order or self.rejections >= LOCK_AFTER_REJECTIONS


class Customers:
    def __init__(self, database: Database) -> None:
        self._db = database

    def find(self, name: str) -> Customer | None:
        rows = self._db.query("SELECT id FROM customers WHERE tag = ?", self._db.tag(name))
        return self.at(rows[0][0]) if rows else None

    def require(self, name: str) -> Customer:
        if customer := self.find(name):
            return customer
        raise RequestError(Reason.NOT_ENROLLED)

    def at(self, row: int) -> Customer:
        [(sealed_name, version, rejections, incompletes, locked, as_of, stale)] = self._db.query(
            """SELECT name, version, rejections, incompletes, locked_by_order, as_of, stale
            FROM customers WHERE id = ?""",
            row,
        )
        key = self._key(row)
        name = self._db.decrypt(key, "name", sealed_name).decode()
        return Customer(
            row, name, version, rejections, incompletes, bool(locked), as_of, bool(stale), key
        )

    def add(self, name: str) -> Customer:
        """Add a new customer. Give them a template in the same transaction."""
        if self.find(name):
            raise RequestError(Reason.ALREADY_ENROLLED)
        tag, key = self._db.tag(name), os.urandom(KEY_BYTES)
        [(row,)] = self._db.query(
            "INSERT INTO customers (tag, key, name) VALUES (?, ?, ?) RETURNING id",
            tag,
            self._db.secret.encrypt(f"key {tag.hex()}", key),
            Cipher(key).encrypt("name", name.encode()),
        )
        return self.at(row)

    def delete(self, name: str) -> bool:
        """Delete the customer's key, and every row that it encrypted."""
        tag = self._db.tag(name)
        return bool(self._db.query("DELETE FROM customers WHERE tag = ? RETURNING id", tag))

    def template(self, customer: Customer) -> bytes:
        return self._template(customer.row, customer.key)

    def set_template(self, customer: Customer, template: bytes, version: int) -> None:
        self._keep_for_measuring(customer)
        stored = customer.key.encrypt("template", template)
        self._db.query("REPLACE INTO templates VALUES (?, ?, NULL)", customer.row, stored)
        self._db.query("UPDATE customers SET version = ? WHERE id = ?", version, customer.row)

    def peaks(self, customer: Customer) -> bytes:
        """Give the references' strokes, as they were kept since the template last changed."""
        [(stored,)] = self._db.query("SELECT peaks FROM templates WHERE customer = ?", customer.row)
        return self._db.decrypt(customer.key, "peaks", stored) if stored else b""

    def set_peaks(self, customer: Customer, peaks: bytes) -> None:
        stored = customer.key.encrypt("peaks", peaks)
        self._db.query("UPDATE templates SET peaks = ? WHERE customer = ?", stored, customer.row)

    def check_templates(self) -> int:
        """Decrypt and count the templates, because SQLite's check does not look inside a value."""
        rows = self._db.query("SELECT customer FROM templates")
        for (row,) in rows:
            self._template(row, self._key(row))
        return len(rows)

    def update(self, customer: Customer, **values: int | None) -> None:
        """Set columns of the customer's row. A value that is unchanged costs no write."""
        for column, value in values.items():
            if value != getattr(customer, column):
                sql = f"UPDATE customers SET {column} = ? WHERE id = ?"
                self._db.query(sql, value, customer.row)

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

    def signer(self, customer: Customer, stored: bytes | None) -> str:
        """Read the `signer` of one of the customer's signatures."""
        return (
            self._db.decrypt(customer.key, "signer", stored).decode() if stored else DEFAULT_SIGNER
        )

    def signers_template(self, customer: Customer, signer: str) -> bytes:
        return decode_signers(self.template(customer)).get(signer, StoredSigner()).template

    def _keep_for_measuring(self, customer: Customer) -> None:
        """Stability is measured against the template that decided, even if that changes first."""
        sql = "SELECT id, signer FROM signatures WHERE customer = ? AND NOT measured"
        for row, signer in self._db.query(f"{sql} AND template IS NULL", customer.row):
            template = self.signers_template(customer, self.signer(customer, signer))
            stored = customer.key.encrypt("template", template)
            self._db.query("UPDATE signatures SET template = ? WHERE id = ?", stored, row)

    def _key(self, row: int) -> Cipher:
        [(tag, sealed)] = self._db.query("SELECT tag, key FROM customers WHERE id = ?", row)
        return Cipher(self._db.decrypt(self._db.secret, f"key {tag.hex()}", sealed))

    def _template(self, row: int, key: Cipher) -> bytes:
        [(stored,)] = self._db.query("SELECT template FROM templates WHERE customer = ?", row)
        return self._db.decrypt(key, "template", stored)
