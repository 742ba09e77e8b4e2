"""The one table of operations, and the fields that their requests can have.

The parser, the state machine, `paraph request` and the AsyncAPI file read this table, and tests
hold the broker's ACL and the manual to it. A new operation needs a row here and its handler.
"""

from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import Annotated, Self

from msgspec import Meta, Struct

from paraph.models.policy import MAX_REFERENCES, MIN_REFERENCES, Policy

MAX_REQUEST_BYTES = 4096
MAX_PROMPT_BYTES = 6144  # A prompt may add this, which is enough with every character escaped.
MAX_IMPORT_BYTES = 4 << 20  # This holds ten of the longest signatures, sealed and in base64.
MAX_TEMPLATE_BYTES = 3_000_000  # With several signers, a template must still fit in that.
DEFAULT_TIMEOUT_S = 60.0
MAX_TIMEOUT_S = 3600

UUID = r"^[0-9A-Fa-f]{8}(-?[0-9A-Fa-f]{4}){3}-?[0-9A-Fa-f]{12}$(?!\n)"
TEXT = r"^[^\x00-\x1f\x7f]+$(?!\n)"
LINES = r"^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]+$"
SHA256 = r"^[0-9A-Fa-f]{64}$(?!\n)"

RequestId = Annotated[str, Meta(pattern=UUID)]
Text = Annotated[str, Meta(pattern=TEXT, max_length=128)]
Prompt = Annotated[str, Meta(pattern=LINES, max_length=500)]
Digest = Annotated[str, Meta(pattern=SHA256)]
ReferenceCount = Annotated[int, Meta(ge=MIN_REFERENCES, le=MAX_REFERENCES)]
Timeout = Annotated[float, Meta(gt=0, le=MAX_TIMEOUT_S)]
Time = Annotated[datetime, Meta(tz=True)] | float
Count = Annotated[int, Meta(ge=0, le=2**53)]


class Request(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The payload of `request/<op>`. An unknown field is refused: it may be a misspelt `policy`."""

    # Add new fields at the end, because stored digests of requests depend on this order.
    request_id: Annotated[RequestId, Meta(description="A fresh UUID, or an earlier one to repeat")]
    customer: Annotated[Text | None, Meta(description="The customer's id")] = None
    transaction: Annotated[Text | None, Meta(description="The sale's id")] = None
    target: Annotated[RequestId | None, Meta(description="The request that this is about")] = None
    timeout_s: Annotated[Timeout | None, Meta(description="The time for each signature")] = None
    expires_at: Annotated[Time | None, Meta(description="The time limit for arrival")] = None
    policy: Annotated[Policy | None, Meta(description="standard, or the tighter strict")] = None
    references: Annotated[ReferenceCount | None, Meta(description="How many, from 3 to 10")] = None
    seq: Annotated[Count | None, Meta(description="The first event to send again")] = None
    peer: Annotated[Text | None, Meta(description="The name of a pinned peer")] = None
    bundle: Annotated[str | None, Meta(description="The text from an export")] = None
    prompt: Annotated[Prompt | None, Meta(description="Text for the pad's screen")] = None
    document: Annotated[Digest | None, Meta(description="The SHA-256 of what is signed")] = None
    image: Annotated[bool | None, Meta(description="Put a picture in the answer")] = None
    live: Annotated[bool | None, Meta(description="Put pictures in the progress")] = None
    signer: Annotated[Text | None, Meta(description="One of the customer's signers")] = None


class Role(StrEnum):
    """Each role may also ask for everything that the roles before it may."""

    TILL = "till"
    ENROLLER = "enroller"
    ADMIN = "admin"


class OfficeRule(Enum):
    """What an operation needs from the office, on a box that has one."""

    NOTHING = auto()
    LOOKUP = auto()  # It asks about the customer, and falls back on the cache.
    MAY_ENROL = auto()  # The office makes the change, for a box with this right or the next.
    MAY_CHANGE = auto()  # The office makes the change, for a box with this right.
    FORBIDDEN = auto()  # It would change the customer without the office's knowledge.


class OpSpec(Struct, frozen=True, kw_only=True):
    """One row of the table.

    `handler` is a method's path within `daemon.operations.Handlers`. It is a name because the
    office and the command line read this table without loading the verifier.
    """

    role: Role
    handler: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    needs_pad: bool = False
    trains: bool = False
    office: OfficeRule = OfficeRule.NOTHING
    # A backup still knows customers who have since been erased, replaced or locked.
    refused_after_restore: bool = False
    max_bytes: int = MAX_REQUEST_BYTES

    @property
    def is_change(self) -> bool:
        return self.office in (OfficeRule.MAY_ENROL, OfficeRule.MAY_CHANGE)

    @property
    def fields(self) -> tuple[str, ...]:
        """Every field that a request may have."""
        return ("request_id", *self.required, *self.optional, "expires_at")


SALE_FIELDS = ("timeout_s", "prompt", "document", "image", "live")


class Op(StrEnum):
    """An operation. Its value is the last level of its topics."""

    spec: OpSpec

    def __new__(cls, name: str, spec: OpSpec) -> Self:
        op = str.__new__(cls, name)
        op._value_, op.spec = name, spec
        return op

    @classmethod
    def allowed_for(cls, role: Role) -> list["Op"]:
        roles = list(Role)
        return [op for op in cls if roles.index(op.spec.role) <= roles.index(role)]

    # fmt: off
    VERIFY = "verify", OpSpec(
        role=Role.TILL, handler="verify.decide",
        required=("customer", "transaction"), optional=("policy", *SALE_FIELDS),
        needs_pad=True, office=OfficeRule.LOOKUP,
        refused_after_restore=True,
    )
    CAPTURE = "capture", OpSpec(
        role=Role.TILL, handler="capture.record",
        required=("transaction",), optional=("customer", *SALE_FIELDS), needs_pad=True,
    )
    FINISH = "finish", OpSpec(role=Role.TILL, handler="target.finish", required=("target",))
    CLEAR = "clear", OpSpec(role=Role.TILL, handler="target.clear", required=("target",))
    CANCEL = "cancel", OpSpec(role=Role.TILL, handler="target.cancel", required=("target",))
    RESULT = "result", OpSpec(role=Role.TILL, handler="target.result", required=("target",))
    ENROL = "enrol", OpSpec(
        role=Role.ENROLLER, handler="enrolment.save",
        required=("customer",), optional=("references", "timeout_s", "prompt", "signer"),
        needs_pad=True, trains=True, office=OfficeRule.MAY_ENROL,
        refused_after_restore=True,
    )
    CONFIRM = "confirm", OpSpec(
        role=Role.ENROLLER, handler="enrolment.save",
        required=("target",), optional=("customer", "signer"),
        trains=True, office=OfficeRule.MAY_ENROL, refused_after_restore=True,
    )
    REPLACE = "replace", OpSpec(
        role=Role.ADMIN, handler="enrolment.save",
        required=("customer",), optional=("references", "timeout_s", "prompt", "signer"),
        needs_pad=True, trains=True, office=OfficeRule.MAY_CHANGE,
    )
    ERASE = "erase", OpSpec(
        role=Role.ADMIN, handler="admin.erase", required=("customer",), optional=("signer",),
        office=OfficeRule.MAY_CHANGE,
    )
    LOCK = "lock", OpSpec(
        role=Role.ADMIN, handler="admin.lock", required=("customer",),
        office=OfficeRule.MAY_CHANGE,
    )
    UNLOCK = "unlock", OpSpec(
        role=Role.ADMIN, handler="admin.unlock", required=("customer",),
        office=OfficeRule.MAY_ENROL,
    )
    EXPORT = "export", OpSpec(
        role=Role.ADMIN, handler="admin.export",
        required=("customer", "peer"), optional=("target",),
        refused_after_restore=True,
    )
    IMPORT = "import", OpSpec(
        role=Role.ADMIN, handler="admin.import_", required=("customer", "bundle"),
        office=OfficeRule.FORBIDDEN, max_bytes=MAX_IMPORT_BYTES,
    )
    EVENTS = "events", OpSpec(role=Role.ADMIN, handler="admin.resend_events", required=("seq",))
    RESUME = "resume", OpSpec(role=Role.ADMIN, handler="admin.resume")
    # fmt: on
