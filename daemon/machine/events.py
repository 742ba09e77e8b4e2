"""What can happen to the machine."""

from dataclasses import dataclass
from enum import Enum, auto

from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.daemon.workers.jobs import TrainingResult
from paraph.models.signature import Signature


class Seen(Enum):
    """Whether a request's id was admitted before."""

    NEVER = auto()
    SAME = auto()
    WITH_OTHER_CONTENT = auto()


class Standing(Enum):
    UNKNOWN = auto()
    ENROLLED = auto()
    LOCKED = auto()


@dataclass(frozen=True)
class Asked:
    """A request, with what the store and the wall clock say of it."""

    call: Call
    seen: Seen
    standing: Standing
    expired: bool
    restored: bool = False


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
    learnt: TrainingResult


@dataclass(frozen=True)
class Failed:
    """The work for a running request cannot be done."""

    key: str
    reason: Reason


@dataclass(frozen=True)
class Fetched:
    """The template for a running `verify` is at hand."""

    key: str


@dataclass(frozen=True)
class Cleared:
    """A held ending may be carried out."""

    key: str


@dataclass(frozen=True)
class Tick:
    pass


PadNews = PadChanged | InkStarted | Captured | CaptureFailed
Input = Asked | PadNews | Trained | Failed | Fetched | Cleared | Tick
