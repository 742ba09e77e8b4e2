"""What the state machine asks the controller to do, in order."""

from msgspec import Struct

from paraph.daemon.machine.events import Captured
from paraph.daemon.wire.answers import Progress
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.daemon.workers.jobs import TrainingResult
from paraph.models.signature import Signature


class Refuse(Struct, frozen=True):
    """Answer without storing anything, so that the request may be sent again."""

    call: Call
    reason: Reason
    message: str = ""


class ResendAnswer(Struct, frozen=True):
    """Send the stored answer again."""

    call: Call


class Admit(Struct, frozen=True):
    """Commit that the request runs, so that a crash ends it as `interrupted`."""

    call: Call


class SendProgress(Struct, frozen=True):
    call: Call
    progress: Progress


class Prepare(Struct, frozen=True):
    """Load the template while the customer signs, so that the decision need not wait for it."""

    call: Call


# The completions. Each commits the request's one final answer, and then publishes it.
# `captured` is the request's last signature, which the answer's proof binds.


class Fail(Struct, frozen=True):
    call: Call
    reason: Reason
    captured: Captured | None = None


class Decide(Struct, frozen=True):
    """Answer a `verify` or a `capture`."""

    call: Call
    captured: Captured
    captured_mono: float
    from_cache: bool | None = None  # With an office, this says whether it was out of reach.


class SaveTemplate(Struct, frozen=True):
    call: Call
    result: TrainingResult
    captured: Captured | None = None


class Perform(Struct, frozen=True):
    """Carry out a request that needs only the store."""

    call: Call
    captured: None = None


class RecordChange(Struct, frozen=True):
    """Record a change that the office has committed, and that the store has followed."""

    call: Call
    customer: str
    result: TrainingResult | None
    version: int
    captured: Captured | None = None


Work = Decide | SaveTemplate | Perform | RecordChange  # A handler carries these out.
Completion = Fail | Work


# The actions for the office. Each leads to `OfficeAgreed` or `Failed`.


class AskOffice(Struct, frozen=True):
    """Without `work`, ask while the customer signs, to fetch a template or to end in time."""

    call: Call
    work: Work | None = None


class StopAsking(Struct, frozen=True):
    """The office has not replied in time. The event follows at once."""

    call: Call


# The actions for the pad.


class StartCapture(Struct, frozen=True):
    """Start a capture. Earlier ink does not count. A pad with a screen gives `ScreenShown`."""

    timeout_s: float
    live: bool = False  # The ink is drawn as it comes, which leads to `InkDrawn`.
    prompt: str = ""
    count: tuple[int, int] | None = None  # An enrolment wants this sample of so many.


class FinishCapture(Struct, frozen=True):
    """End the signature now. This leads to `Captured` or `CaptureFailed`."""


class StopCapture(Struct, frozen=True):
    pass


# The actions for the trainer. `Train` and `Retrain` lead to `Trained` or `Failed`.


class StartTrainer(Struct, frozen=True):
    """Start the training process early, because it takes seconds to load."""


class Train(Struct, frozen=True):
    call: Call
    samples: tuple[Signature, ...]


class Retrain(Struct, frozen=True):
    """Add the signature that a `confirm` refers to."""

    call: Call


class StopTrainer(Struct, frozen=True):
    pass


PadAction = StartCapture | FinishCapture | StopCapture
TrainerAction = StartTrainer | Train | Retrain | StopTrainer
OfficeAction = AskOffice | StopAsking
RequestAction = Refuse | ResendAnswer | Admit | SendProgress | Prepare
Action = RequestAction | Completion | PadAction | TrainerAction | OfficeAction
