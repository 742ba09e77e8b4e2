"""What can happen to the state machine. These events stay inside the daemon."""

from dataclasses import dataclass
from enum import Enum, auto

from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.daemon.workers.jobs import TrainingResult
from paraph.models.signature import Signature


class Duplicate(Enum):
    """Whether a request's id was admitted before, and if so whether with the same content."""

    NO = auto()
    SAME = auto()
    CONFLICTING = auto()


class CustomerState(Enum):
    UNKNOWN = auto()
    ENROLLED = auto()
    LOCKED = auto()


@dataclass(frozen=True)
class RequestReceived:
    """A request, with what the store and the wall clock say of it."""

    call: Call
    duplicate: Duplicate
    customer: CustomerState
    expired: bool
    restored: bool = False
    target_answered: bool = False  # The target is a `verify` whose answer is stored.


@dataclass(frozen=True)
class PadChanged:
    ready: bool


@dataclass(frozen=True)
class InkStarted:
    pass


@dataclass(frozen=True)
class Captured:
    signature: Signature


@dataclass(frozen=True)
class CaptureFailed:
    reason: Reason


@dataclass(frozen=True)
class Trained:
    key: str
    result: TrainingResult


@dataclass(frozen=True)
class Failed:
    """The work for a running request cannot be done."""

    key: str
    reason: Reason


@dataclass(frozen=True)
class TemplateFetched:
    """The template for a running `verify` is now in the cache."""

    key: str


@dataclass(frozen=True)
class OfficeAgreed:
    """The work that was held for the office may be carried out."""

    key: str


@dataclass(frozen=True)
class Tick:
    """Time has passed, so a deadline may be due."""


PadOutcome = PadChanged | InkStarted | Captured | CaptureFailed
Event = RequestReceived | PadOutcome | Trained | Failed | TemplateFetched | OfficeAgreed | Tick
