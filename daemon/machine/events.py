"""What can happen to the state machine. These events stay inside the daemon."""

from enum import Enum, auto

from msgspec import Struct

from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.daemon.wire.requests import Call
from paraph.daemon.workers.jobs import TrainingResult
from paraph.models.signature import Signature


class Duplicate(Enum):
    """Whether a request's id was admitted before, and if so whether with the same content."""

    NO = auto()
    SAME = auto()
    CONFLICTING = auto()


class RequestReceived(Struct, frozen=True):
    """A request, with what the store and the wall clock say of it."""

    call: Call
    duplicate: Duplicate
    obstacle: Reason | None  # The customer does not allow this request.
    expired: bool
    restored: bool = False
    target_answered: bool = False  # The target is a sale whose answer is stored.
    pad_refusal: RequestError | None = None  # The request asks for what this pad cannot do.
    changes_copy: bool = False  # It would change a customer whose master copy is at an office.


class PadChanged(Struct, frozen=True):
    ready: bool
    has_screen: bool = False


class ScreenShown(Struct, frozen=True):
    """The pad shows the screen of the latest `StartCapture`, and its capture is open."""


class ClearPressed(Struct, frozen=True):
    pass


class CancelPressed(Struct, frozen=True):
    pass


class InkStarted(Struct, frozen=True):
    pass


class InkDrawn(Struct, frozen=True):
    png: bytes


class InkMayGoOn(Struct, frozen=True):
    """Ink that begins before this time belongs to a signature whose capture has ended."""

    until_mono: float


class Captured(Struct, frozen=True):
    signature: Signature
    prompt_shown: bool = False


class CaptureFailed(Struct, frozen=True):
    reason: Reason


class Trained(Struct, frozen=True):
    key: str
    result: TrainingResult


class Failed(Struct, frozen=True):
    """The work for a running request cannot be done."""

    key: str
    reason: Reason


class OfficeAgreed(Struct, frozen=True):
    """The request may go on. For a change that was held, the office has committed it."""

    key: str
    customer: str
    version: int = 0
    from_cache: bool = False  # The office is out of reach, but the cache may decide.


class Tick(Struct, frozen=True):
    """Time has passed, so a deadline may be due."""


ScreenEvent = ScreenShown | ClearPressed | CancelPressed
PadOutcome = (
    PadChanged | ScreenEvent | InkStarted | InkDrawn | InkMayGoOn | Captured | CaptureFailed
)
Event = RequestReceived | PadOutcome | Trained | Failed | OfficeAgreed | Tick
