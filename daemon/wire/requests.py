"""Requests, and the one place where they are validated."""

import codecs
import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from paraph.daemon.wire.reasons import Reason
from paraph.models.policy import MAX_REFERENCES, MIN_REFERENCES, Policy

MAX_REQUEST_BYTES = 4096
MAX_IMPORT_BYTES = 4 << 20  # ten of the longest signatures, sealed and in base64
DEFAULT_TIMEOUT_S = 60.0
MAX_TIMEOUT_S = 3600

_UUID = r"^[0-9A-Fa-f]{8}(-?[0-9A-Fa-f]{4}){3}-?[0-9A-Fa-f]{12}$(?!\n)"
_TEXT = r"^[^\x00-\x1f\x7f]+$(?!\n)"
_REQUEST_ID = re.compile(rb'"request_id"\s{0,16}:\s{0,16}"([ !#-\[\]-~]{1,128})"')

RequestId = Annotated[str, Meta(pattern=_UUID)]
Text = Annotated[str, Meta(pattern=_TEXT, max_length=128)]
ReferenceCount = Annotated[int, Meta(ge=MIN_REFERENCES, le=MAX_REFERENCES)]


class Op(StrEnum):
    VERIFY = "verify"
    FINISH = "finish"
    CANCEL = "cancel"
    RESULT = "result"
    ENROL = "enrol"
    CONFIRM = "confirm"
    REPLACE = "replace"
    ERASE = "erase"
    LOCK = "lock"
    UNLOCK = "unlock"
    EXPORT = "export"
    IMPORT = "import"
    EVENTS = "events"
    RESUME = "resume"


REQUIRED_FIELDS: dict[Op, tuple[str, ...]] = {
    Op.VERIFY: ("customer", "transaction"),
    Op.FINISH: ("target",),
    Op.CANCEL: ("target",),
    Op.RESULT: ("target",),
    Op.ENROL: ("customer",),
    Op.CONFIRM: ("target",),
    Op.REPLACE: ("customer",),
    Op.ERASE: ("customer",),
    Op.LOCK: ("customer",),
    Op.UNLOCK: ("customer",),
    Op.EXPORT: ("customer", "peer"),
    Op.IMPORT: ("customer", "bundle"),
    Op.EVENTS: ("seq",),
    Op.RESUME: (),
}


class Request(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The payload of `request/<op>`. A misspelt field is refused: it might have been `policy`."""

    request_id: RequestId
    customer: Text | None = None
    transaction: Text | None = None
    target: RequestId | None = None
    timeout_s: Annotated[float, Meta(gt=0, le=MAX_TIMEOUT_S)] | None = None
    expires_at: Annotated[datetime, Meta(tz=True)] | float | None = None
    policy: Policy | None = None
    references: ReferenceCount | None = None
    seq: Annotated[int, Meta(ge=0, le=2**53)] | None = None
    peer: Text | None = None
    bundle: str | None = None


@dataclass(frozen=True)
class Call:
    """A valid request with what its topic and properties said."""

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


@dataclass(frozen=True)
class Malformed:
    """What could not be read as a request, with enough of it to address the refusal."""

    op: str
    request_id: str | None
    reason: Reason
    message: str
    correlation: bytes | None = None


def request_key(request_id: str) -> str:
    """The one spelling of a UUID, whatever its case and hyphens."""
    return request_id.replace("-", "").lower()


def parse_request(op: str, payload: bytes, correlation: bytes | None = None) -> Call | Malformed:
    """Never raises, whatever the bytes."""

    def malformed(cause: str, reason: Reason = Reason.INVALID) -> Malformed:
        found = _REQUEST_ID.search(payload)
        request_id = found[1].decode() if found else None
        return Malformed(op, request_id, reason, f"{cause[:200]}. {reason.message}", correlation)

    if op not in REQUIRED_FIELDS:
        return malformed(f"The operation is none of {', '.join(Op)}")
    limit = MAX_IMPORT_BYTES if op == Op.IMPORT else MAX_REQUEST_BYTES
    if len(payload) > limit:
        return malformed(f"{len(payload)} bytes are over the limit of {limit}", Reason.TOO_LARGE)
    try:
        request = msgspec.json.decode(payload.removeprefix(codecs.BOM_UTF8), type=Request)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return malformed(explain(error))
    if missing := [name for name in REQUIRED_FIELDS[Op(op)] if getattr(request, name) is None]:
        return malformed(f"{op} needs {' and '.join(missing)}")
    return Call(Op(op), request, correlation)


def explain(error: Exception) -> str:
    """msgspec's message, with words in place of our regular expressions."""
    text = str(error)
    for pattern, words in ((_UUID, "a UUID"), (_TEXT, "text without control characters")):
        text = text.replace(f"`str` matching regex {pattern!r}", words)
    return text
