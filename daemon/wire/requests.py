"""Parses a request, and checks it against the table of operations."""

import codecs
import re
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from paraph.daemon.wire.operations import LINES, MAX_PROMPT_BYTES, SHA256, TEXT, UUID, Op, Request
from paraph.daemon.wire.reasons import Reason

_REQUEST_ID = re.compile(rb'"request_id"\s{0,16}:\s{0,16}"([ !#-\[\]-~]{1,128})"')
_PATTERN_WORDS = {
    UUID: "a UUID",
    TEXT: "text without control characters",
    LINES: "text without control characters other than tabs and line breaks",
    SHA256: "a SHA-256 digest in 64 hexadecimal digits",
}


class Call(Struct, frozen=True):
    """A valid request, with the operation from its topic and any MQTT 5 correlation data."""

    op: Op
    request: Request
    correlation: bytes | None = None

    @property
    def key(self) -> str:
        return request_key(self.request.request_id)

    @property
    def target(self) -> str:
        return request_key(self.request.target or "")

    @property
    def customer(self) -> str:
        return self.request.customer or ""

    def expired(self, now_unix: float) -> bool:
        expiry = self.request.expires_at
        if isinstance(expiry, datetime):
            return expiry.timestamp() < now_unix
        return expiry is not None and expiry < now_unix


class Malformed(Struct, frozen=True):
    """A message that is no valid request. It holds just enough to address the refusal."""

    op: str
    request_id: str | None
    reason: Reason
    message: str
    correlation: bytes | None = None


def request_key(request_id: str) -> str:
    """Spell a UUID in one way, whatever its case and hyphens."""
    return request_id.replace("-", "").lower()


def parse_request(name: str, payload: bytes, correlation: bytes | None = None) -> Call | Malformed:
    """Read a request for the operation of this name. It never raises, whatever the bytes."""

    def malformed(cause: str, reason: Reason = Reason.INVALID) -> Malformed:
        found = _REQUEST_ID.search(payload)
        request_id = found[1].decode() if found else None
        return Malformed(name, request_id, reason, f"{cause[:200]}. {reason.message}", correlation)

    try:
        op = msgspec.convert(name, Op)
    except ValueError:
        return malformed(f"The operation is none of {', '.join(Op)}")
    limit = op.spec.max_bytes + (MAX_PROMPT_BYTES if b'"prompt"' in payload else 0)
    if len(payload) > limit:
        return malformed(f"{len(payload)} bytes are over the limit of {limit}", Reason.TOO_LARGE)
    try:
        request = msgspec.json.decode(payload.removeprefix(codecs.BOM_UTF8), type=Request)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return malformed(explain(error))
    given = [field for field, value in asdict(request).items() if value is not None]
    if missing := [field for field in op.spec.required if field not in given]:
        return malformed(f"{op} needs {' and '.join(missing)}")
    if stray := [field for field in given if field not in op.spec.fields]:
        return malformed(f"{op} takes no {' or '.join(stray)}")
    return Call(op, request, correlation)


def explain(error: Exception) -> str:
    """Give msgspec's message, with words in place of our regular expressions."""
    text = str(error)
    for pattern, words in _PATTERN_WORDS.items():
        text = text.replace(f"`str` matching regex {pattern!r}", words)
    return text
