"""The bodies of published events. `chain` adds the link that numbers and signs each."""

from enum import StrEnum
from typing import Self

from msgspec import Struct, field

from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.models.policy import Policy


class DecisionEvent(Struct, frozen=True, tag="decision"):
    """The end of every admitted `verify`. Where nothing was scored, the score's fields are null."""

    request_id: str
    customer: str
    transaction: str | None
    policy: Policy
    outcome: Outcome  # The till was told this.
    reason: Reason | None
    versions: dict[str, str]
    false_accept_percent: float | None = None
    verdict: Outcome | None = None  # The verifier said this, also in shadow mode.
    verdict_reason: Reason | None = None
    score: float | None = None
    threshold: float | None = None
    scores: dict[str, float] | None = None
    differed_most: str | None = None
    channels: list[str] | None = None  # These were compared, besides the position.
    signers: int | None = None  # The signature was compared with this many.
    signer: str | None = None  # This one matched.
    template_version: int | None = None
    pad: str | None = None
    from_cache: bool | None = None  # It is null on a box without an office.
    order: int | None = None  # The box had carried out the office's orders up to this number.
    document: str | None = None
    prompt: str | None = None
    prompt_shown: bool | None = None


class CaptureEvent(Struct, frozen=True, tag="capture"):
    """The end of every admitted `capture`."""

    request_id: str
    customer: str | None
    transaction: str | None
    outcome: Outcome
    reason: Reason | None
    pad: str | None = None
    order: int | None = None
    document: str | None = None
    prompt: str | None = None
    prompt_shown: bool | None = None


class StabilityEvent(Struct, frozen=True, tag="stability"):
    """Follows each enrolment and each scored `verify`. If measuring failed, `reason` says why."""

    request_id: str
    customer: str
    op: str
    signer: str | None = None
    overall: float | None = field(name="global", default=None)
    local: tuple[float, ...] = ()
    strokes: int | None = None
    snr_db: float | None = None
    reason: Reason | None = None
    order: int | None = None


class AdminAction(StrEnum):
    ENROL = "enrol"
    REPLACE = "replace"
    CONFIRM = "confirm"
    ERASE = "erase"
    LOCK = "lock"
    UNLOCK = "unlock"
    EXPORT = "export"
    IMPORT = "import"
    # These are about the box, and have no customer.
    RESTORE = "restore"
    RESUME = "resume"
    ROTATE = "rotate"


class AdminEvent(Struct, frozen=True, tag="admin", omit_defaults=True):
    action: AdminAction
    request_id: str | None = None
    customer: str | None = None
    signer: str | None = None
    target: str | None = None
    peer: str | None = None
    template_version: int | None = None
    references: int | None = None
    complexity: float | None = None
    consistency: float | None = None
    order: int | None = None
    backup_epoch: str | None = None  # For `restore`, the backup's own events end here.
    backup_seq: int | None = None
    public_key: str | None = None  # For `rotate`, this key will take over.

    @classmethod
    def of(cls, call: Call, customer: str) -> Self:
        """Record that a request was carried out."""
        return cls(
            action=AdminAction(call.op),
            request_id=call.request.request_id,
            customer=customer,
            target=call.request.target,
            peer=call.request.peer,
        )


EventBody = DecisionEvent | CaptureEvent | StabilityEvent | AdminEvent
