"""What a till reads: progress and the final answer. Neither ever holds a score."""

from enum import StrEnum
from typing import Self

from msgspec import Struct

from paraph.daemon.wire.reasons import Next, Reason
from paraph.daemon.wire.requests import Op
from paraph.models.policy import Policy


class Step(StrEnum):
    WAITING = "waiting"
    SIGNING = "signing"
    SAMPLE_TAKEN = "sample_taken"
    SAMPLE_REFUSED = "sample_refused"


class Progress(Struct, frozen=True, omit_defaults=True):
    request_id: str
    step: Step
    sample: int
    of: int
    reason: Reason | None = None
    message: str | None = None


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    NO_DECISION = "no_decision"
    DONE = "done"
    FAILED = "failed"


class Response(Struct, frozen=True, omit_defaults=True):
    """The payload of `response/<op>`. The fields without a default are always sent."""

    request_id: str | None  # null only where a malformed request had none
    outcome: Outcome
    reason: Reason | None
    message: str
    next: Next | None
    policy: Policy | None = None
    references: int | None = None
    complexity: float | None = None
    consistency: float | None = None
    bundle: str | None = None
    first_seq: int | None = None
    last_seq: int | None = None
    result: "Response | None" = None
    proof: str | None = None

    @classmethod
    def done(cls, request_id: str, message: str) -> Self:
        return cls(request_id, Outcome.DONE, None, message, None)

    @classmethod
    def failure(cls, op: str, request_id: str | None, reason: Reason, message: str = "") -> Self:
        """A fault or a refusal, which is never a rejection."""
        outcome = Outcome.NO_DECISION if op == Op.VERIFY else Outcome.FAILED
        return cls(request_id, outcome, reason, message or reason.message, reason.next)
