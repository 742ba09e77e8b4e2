"""What the machine asks to have done, in order."""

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
class Repeat:
    """Send the stored answer again."""

    call: Call


@dataclass(frozen=True)
class Admit:
    """Commit that the request runs, so that a crash ends it as `interrupted`."""

    call: Call


@dataclass(frozen=True)
class Report:
    call: Call
    progress: Progress


@dataclass(frozen=True)
class Prepare:
    """Do now, while the customer signs, what would otherwise delay the decision."""

    call: Call


# The endings. Each commits the request's one final answer, then publishes it.


@dataclass(frozen=True)
class Fail:
    call: Call
    reason: Reason


@dataclass(frozen=True)
class Decide:
    call: Call
    signature: Signature


@dataclass(frozen=True)
class Keep:
    call: Call
    learnt: TrainingResult


@dataclass(frozen=True)
class Perform:
    """Carry out a request that needs only the store."""

    call: Call


Held = Decide | Keep | Perform  # those that an office may have a say in
Ending = Fail | Held


# The office. Either may lead to `Failed`.


@dataclass(frozen=True)
class Enquire:
    """Ask about the customer while they sign. For a `verify` it leads to `Fetched`."""

    call: Call


@dataclass(frozen=True)
class Consult:
    """Ask whether this ending may be carried out. It leads to `Cleared`."""

    ending: Held


# The pad.


@dataclass(frozen=True)
class Listen:
    """Start a capture, with none of the ink from before."""


@dataclass(frozen=True)
class FinishCapture:
    """Leads to `Captured` or `CaptureFailed`, as soon as the pad has been read up to now."""


@dataclass(frozen=True)
class StopListening:
    pass


# The trainer. `Train` and `Retrain` lead to `Trained` or `Failed`.


@dataclass(frozen=True)
class StartTrainer:
    """It takes seconds to load, which it can do while the customer signs."""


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


PadAction = Listen | FinishCapture | StopListening
TrainerAction = StartTrainer | Train | Retrain | StopTrainer
OfficeAction = Enquire | Consult
DeskAction = Refuse | Repeat | Admit | Report | Prepare
Action = DeskAction | Ending | PadAction | TrainerAction | OfficeAction
