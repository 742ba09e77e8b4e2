"""Admitted requests and their final answers, kept so that a repeat gets the same answer."""

import msgspec
from msgspec import Struct

from paraph.daemon.config import Retention
from paraph.daemon.store.database import PRUNE_BATCH, Database
from paraph.daemon.wire.answers import Response
from paraph.daemon.wire.operations import Op, Request
from paraph.daemon.wire.requests import Call


class AdmittedRequest(Struct, frozen=True):
    op: Op
    digest: bytes
    content: Call | Response  # It is the request for as long as that has no answer.


class Answers:
    def __init__(self, database: Database, retention: Retention) -> None:
        self._db, self._retention = database, retention

    def digest(self, call: Call) -> bytes:
        """Hash the request's content, however its JSON was laid out."""
        content = msgspec.structs.replace(call.request, request_id=call.key)
        return self._db.secret.hash(f"request {call.op}", msgspec.json.encode(content))

    def find(self, key: str) -> AdmittedRequest | None:
        rows = self._db.query(
            "SELECT op, digest, running, content FROM answers WHERE request = ?", key
        )
        if not rows:
            return None
        [(name, digest, running, stored)] = rows
        op, content = Op[name.upper()], self._db.decrypt(self._db.secret, f"answer {key}", stored)
        if running:
            return AdmittedRequest(op, digest, Call(op, msgspec.json.decode(content, type=Request)))
        return AdmittedRequest(op, digest, msgspec.json.decode(content, type=Response))

    def is_running(self, key: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM answers WHERE request = ? AND running", key))

    def unanswered(self) -> list[Call]:
        found = (
            self.find(key) for (key,) in self._db.query("SELECT request FROM answers WHERE running")
        )
        return [each.content for each in found if each and isinstance(each.content, Call)]

    def put(self, call: Call, response: Response | None) -> None:
        """Without a response, the request is recorded as running."""
        [(row,)] = self._db.query(
            """INSERT OR REPLACE INTO answers (request, op, digest, age_s, running, tag, content)
            VALUES (:request, :op, :digest, :age_s, :running, :tag, :content) RETURNING id""",
            request=call.key,
            op=call.op.value,
            digest=self.digest(call),
            age_s=self._db.age_s,
            running=response is None,
            tag=self._tag(call, response) if response else None,
            content=self._seal(call.key, response or call.request),
        )
        oldest = row - self._retention.max_answers
        self._db.query("DELETE FROM answers WHERE id <= ? AND NOT running", oldest)

    def forget_unanswered(self) -> None:
        """After a restore these must not end as `interrupted`: they were answered since."""
        self._db.query("DELETE FROM answers WHERE running")

    def holds_ink(self, customer: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM answers WHERE tag = ?", self._db.tag(customer)))

    def drop_ink(self, customer: str) -> None:
        """Take the customer's bundles, pictures and evidence out of the stored answers."""
        sql = "SELECT request FROM answers WHERE tag = ?"
        for (key,) in self._db.query(sql, self._db.tag(customer)):
            if (found := self.find(key)) and isinstance(found.content, Response):
                content = self._seal(key, _without_ink(found.content))
                sql = "UPDATE answers SET tag = NULL, content = ? WHERE request = ?"
                self._db.query(sql, content, key)

    def prune(self) -> None:
        self._db.query(
            """DELETE FROM answers WHERE id IN (SELECT id FROM answers ORDER BY id LIMIT ?)
            AND NOT running AND age_s < ?""",
            PRUNE_BATCH,
            self._db.age_s - self._retention.answers_hours * 3600,
        )

    def _tag(self, call: Call, response: Response) -> bytes | None:
        """Tag an answer that holds a customer's ink, so that `erase` finds it."""
        if response == _without_ink(response):
            return None
        if response.result:
            [(tag,)] = self._db.query("SELECT tag FROM answers WHERE request = ?", call.target)
            return bytes(tag) if tag else None
        return self._db.tag(call.customer) if call.customer else None

    def _seal(self, key: str, content: Request | Response) -> bytes:
        return self._db.secret.encrypt(f"answer {key}", msgspec.json.encode(content))


def _without_ink(response: Response) -> Response:
    result = _without_ink(response.result) if response.result else None
    return msgspec.structs.replace(response, bundle=None, image=None, evidence=None, result=result)
