"""Questioned signatures, kept until they are measured and can no longer be confirmed.

`retention.signatures_days` keeps them longer, for disputes.
"""

from dataclasses import dataclass, field

from paraph.daemon.config import Retention
from paraph.daemon.store.customers import Customer, Customers
from paraph.daemon.store.database import PRUNE_BATCH, Database
from paraph.daemon.wire.requests import Call

CONFIRM_WINDOW_S = 600


@dataclass(frozen=True)
class StoredSignature:
    row: int
    customer: Customer
    request_id: str
    op: str
    signer: str  # This one was enrolled, or matched best.
    confirmable: bool  # It is recent, no replay, not yet confirmed, and follows any `replace`.
    signature: bytes | None = field(repr=False)


class Signatures:
    def __init__(self, database: Database, customers: Customers, retention: Retention) -> None:
        self._db, self._customers = database, customers
        self._keep_s = max(CONFIRM_WINDOW_S, retention.signatures_days * 86_400)

    def add(
        self,
        call: Call,
        customer: Customer,
        signer: str,
        signature: bytes | None,
        *,
        confirmable: bool,
    ) -> None:
        """The row also queues a stability event, so a crash cannot lose that."""
        self._db.query(
            """INSERT INTO signatures (customer, request, request_id, op, signer, confirmable,
            age_s, unix_s, clock_synced, signature) VALUES (:customer, :request, :request_id, :op,
            :signer, :confirmable, :age_s, :unix_s, :clock_synced, :signature)""",
            customer=customer.row,
            request=call.key,
            request_id=call.request.request_id,
            op=call.op.value,
            signer=customer.key.encrypt("signer", signer.encode()),
            confirmable=confirmable,
            age_s=self._db.age_s,
            unix_s=self._db.clock.unix(),
            clock_synced=self._db.clock.synced(),
            signature=signature and customer.key.encrypt(f"signature {call.key}", signature),
        )

    def find(self, request_key: str) -> StoredSignature | None:
        return self._one("request = ? AND signature IS NOT NULL ORDER BY id DESC", request_key)

    def next_to_measure(self) -> StoredSignature | None:
        return self._one("NOT measured ORDER BY id")

    def template_for(self, stored: StoredSignature) -> bytes:
        """Give its signer's template as it was when the signature was taken."""
        [(former,)] = self._db.query("SELECT template FROM signatures WHERE id = ?", stored.row)
        if former:
            return self._db.decrypt(stored.customer.key, "template", former)
        return self._customers.signers_template(stored.customer, stored.signer)

    def erase_signer(self, customer: Customer, signer: str) -> None:
        sql = "SELECT id, signer FROM signatures WHERE customer = ?"
        for row, stored in self._db.query(sql, customer.row):
            if self._customers.signer(customer, stored) == signer:
                self._db.query("DELETE FROM signatures WHERE id = ?", row)
        self._db.scrub_after_commit()

    def mark_measured(self, stored: StoredSignature) -> bool:
        """Return False if the customer was erased meanwhile."""
        sql = "UPDATE signatures SET measured = 1, template = NULL WHERE id = ? RETURNING id"
        return bool(self._db.query(sql, stored.row))

    def mark_confirmed(self, stored: StoredSignature) -> None:
        self._db.query("UPDATE signatures SET confirmable = 0 WHERE id = ?", stored.row)

    def forbid_confirming(self, customer: Customer) -> None:
        self._db.query("UPDATE signatures SET confirmable = 0 WHERE customer = ?", customer.row)

    def close_all(self) -> None:
        """After a restore, assume that each was confirmed and measured since the backup."""
        self._db.query("UPDATE signatures SET confirmable = 0, measured = 1, template = NULL")

    def prune(self) -> bool:
        """Time switched off counts too, where the wall clock could be trusted then and can now."""
        pruned = self._db.query(
            """DELETE FROM signatures
            WHERE id IN (SELECT id FROM signatures ORDER BY id LIMIT :batch)
            AND measured AND (age_s < :age_s OR (:synced AND clock_synced AND unix_s < :unix_s))
            RETURNING id""",
            batch=PRUNE_BATCH,
            age_s=self._db.age_s - self._keep_s,
            synced=self._db.clock.synced(),
            unix_s=self._db.clock.unix() - self._keep_s,
        )
        return bool(pruned)

    def _one(self, condition: str, *values: object) -> StoredSignature | None:
        rows = self._db.query(
            f"""SELECT id, customer, request, request_id, op, signer, confirmable, age_s, unix_s,
            signature FROM signatures WHERE {condition} LIMIT 1""",
            *values,
        )
        if not rows:
            return None
        [(row, owner, request, request_id, op, signer, confirmable, age_s, unix_s, stored)] = rows
        customer = self._customers.at(owner)
        # The store's age misses time switched off, and the wall clock can be set back.
        elapsed_s = max(self._db.age_s - age_s, self._db.clock.unix() - unix_s)
        signature = stored and self._db.decrypt(customer.key, f"signature {request}", stored)
        confirmable = bool(confirmable) and elapsed_s <= CONFIRM_WINDOW_S
        name = self._customers.signer(customer, signer)
        return StoredSignature(row, customer, request_id, op, name, confirmable, signature)
