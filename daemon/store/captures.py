"""The signatures of captures that named a customer, kept for as long as they can be confirmed.

The customer may be unknown and have no key, so these are encrypted under the store's secret.
"""

import msgspec
from msgspec import Struct

from paraph.daemon.store.database import Database
from paraph.daemon.store.signatures import CONFIRM_WINDOW_S
from paraph.daemon.wire.requests import Call

# The store's age misses time switched off, and the wall clock can be set back.
_FRESH = f"max(:age_s - age_s, :unix_s - unix_s) <= {CONFIRM_WINDOW_S}"


class ConfirmTarget(Struct, frozen=True):
    customer: str
    signature: bytes


class Captures:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, call: Call, signature: bytes) -> None:
        content = msgspec.msgpack.encode(ConfirmTarget(call.customer, signature))
        self._db.query(
            "INSERT OR REPLACE INTO captures VALUES (:request, :tag, :age_s, :unix_s, :content)",
            request=call.key,
            tag=self._db.tag(call.customer),
            content=self._db.secret.encrypt(f"capture {call.key}", content),
            **self._now(),
        )

    def find(self, request_key: str) -> ConfirmTarget | None:
        sql = f"SELECT content FROM captures WHERE request = :request AND {_FRESH}"
        for (stored,) in self._db.query(sql, request=request_key, **self._now()):
            content = self._db.decrypt(self._db.secret, f"capture {request_key}", stored)
            return msgspec.msgpack.decode(content, type=ConfirmTarget)
        return None

    def holds(self, customer: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM captures WHERE tag = ?", self._db.tag(customer)))

    def remove(self, request_key: str) -> None:
        self._db.query("DELETE FROM captures WHERE request = ?", request_key)

    def drop(self, customer: str) -> None:
        self._db.query("DELETE FROM captures WHERE tag = ?", self._db.tag(customer))

    def clear(self) -> None:
        self._db.query("DELETE FROM captures")

    def prune(self) -> bool:
        sql = f"DELETE FROM captures WHERE NOT {_FRESH} RETURNING 1"
        return bool(self._db.query(sql, **self._now()))

    def _now(self) -> dict[str, float]:
        return {"age_s": self._db.age_s, "unix_s": self._db.clock.unix()}
