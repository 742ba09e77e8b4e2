"""The bodies of events. `chain` adds the envelope that numbers and signs them."""

from enum import StrEnum

from msgspec import Struct, field

from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.reasons import Reason
from paraph.models.policy import Policy


class DecisionEvent(Struct, frozen=True, tag="decision"):
    """The end of every admitted `verify`. Where nothing was scored, the score's fields are null."""

    request_id: str
    customer: str
    transaction: str | None
    policy: Policy
    outcome: Outcome  # what the till was told
    reason: Reason | None
    versions: dict[str, str]
    verdict: Outcome | None = None  # what the verifier said: not the outcome in shadow mode
    verdict_reason: Reason | None = None
    score: float | None = None
    threshold: float | None = None
    scores: dict[str, float] | None = None
    differed_most: str | None = None
    template_version: int | None = None
    pad: str | None = None
    from_cache: bool | None = None  # whether the office was out of reach; null without an office


class StabilityEvent(Struct, frozen=True, tag="stability"):
    """Follows each enrolment and each scored `verify`. If measuring failed, `reason` says why."""

    request_id: str
    customer: str
    op: str
    overall: float | None = field(name="global", default=None)
    local: tuple[float, ...] = ()
    strokes: int | None = None
    snr_db: float | None = None
    reason: Reason | None = None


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
    target: str | None = None
    peer: str | None = None
    template_version: int | None = None
    references: int | None = None
    complexity: float | None = None
    consistency: float | None = None
    order: int | None = None  # the number of the office's order that was carried out
    backup_epoch: str | None = None  # restore: where the backup's own events end
    backup_seq: int | None = None
    public_key: str | None = None  # rotate: the key that will take over


EventBody = DecisionEvent | StabilityEvent | AdminEvent
