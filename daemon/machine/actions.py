"""What the state machine asks the controller to do, in order."""

from dataclasses import dataclass

from paraph.daemon.wire.answers import Progress
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.daemon.workers.jobs import TrainingResult
from paraph.models.signature import Signature


@dataclass(frozen=True)
class Refuse:
    """Answer without storing anything, so that the request may be sent again."""

    call: Call
    reason: Reason


@dataclass(frozen=True)
class ResendAnswer:
    """Send the stored answer again."""

    call: Call


@dataclass(frozen=True)
class Admit:
    """Commit that the request runs, so that a crash ends it as `interrupted`."""

    call: Call


@dataclass(frozen=True)
class SendProgress:
    call: Call
    progress: Progress


@dataclass(frozen=True)
class Prepare:
    """Load the template while the customer signs, so that the decision need not wait for it."""

    call: Call


# The completions. Each commits the request's one final answer, and then publishes it.


@dataclass(frozen=True)
class Fail:
    call: Call
    reason: Reason


@dataclass(frozen=True)
class Decide:
    call: Call
    signature: Signature


@dataclass(frozen=True)
class SaveTemplate:
    call: Call
    result: TrainingResult


@dataclass(frozen=True)
class Perform:
    """Carry out a request that needs only the store."""

    call: Call


Work = Decide | SaveTemplate | Perform  # These are carried out by the operation's handler.
Completion = Fail | Work


# The actions for the office. Either may lead to `Failed`.


@dataclass(frozen=True)
class AskOfficeEarly:
    """Ask about the customer while they sign. For a `verify` this leads to `TemplateFetched`."""

    call: Call


@dataclass(frozen=True)
class AskOffice:
    """Ask whether this work may be carried out. This leads to `OfficeAgreed`."""

    work: Work


# The actions for the pad.


@dataclass(frozen=True)
class StartCapture:
    """Start a capture. Earlier ink does not count."""


@dataclass(frozen=True)
class FinishCapture:
    """End the signature now. This leads to `Captured` or `CaptureFailed`."""


@dataclass(frozen=True)
class StopCapture:
    pass


# The actions for the trainer. `Train` and `Retrain` lead to `Trained` or `Failed`.


@dataclass(frozen=True)
class StartTrainer:
    """Start the training process early, because it takes seconds to load."""


@dataclass(frozen=True)
class Train:
    call: Call
    samples: tuple[Signature, ...]


@dataclass(frozen=True)
class Retrain:
    """Add the signature that a `confirm` refers to."""

    call: Call


@dataclass(frozen=True)
class StopTrainer:
    pass


PadAction = StartCapture | FinishCapture | StopCapture
TrainerAction = StartTrainer | Train | Retrain | StopTrainer
OfficeAction = AskOfficeEarly | AskOffice
RequestAction = Refuse | ResendAnswer | Admit | SendProgress | Prepare
Action = RequestAction | Completion | PadAction | TrainerAction | OfficeAction
