"""All that the machine remembers, and the rules that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from paraph.daemon.machine.actions import Action, Held
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.requests import Call
from paraph.models.signature import Signature


@dataclass(frozen=True)
class Rules:
    references: int  # how many signatures an enrolment takes unless its request says
    check_sample: Callable[[Signature, Sequence[Signature]], None]  # raises InputError
    find_outlier: Callable[[Sequence[Signature]], int | None]
    office: bool = False  # there is one, so the store's word on a customer is not the last


class Phase(Enum):
    WAITING = auto()
    SIGNING = auto()
    TRAINING = auto()


@dataclass(frozen=True)
class Session:
    """A request that has the pad."""

    call: Call
    wanted: int
    phase: Phase = Phase.WAITING
    deadline_mono: float = 0.0  # for the signature in hand
    samples: tuple[Signature, ...] = ()
    refusals: int = 0

    @property
    def listening(self) -> bool:
        return self.phase is not Phase.TRAINING

    @property
    def enrolling(self) -> bool:
        return self.call.op is not Op.VERIFY


@dataclass(frozen=True)
class State:
    pad_ready: bool = False
    session: Session | None = None
    confirming: Call | None = None  # it needs the trainer but not the pad
    cancelled: tuple[str, ...] = ()  # keys of requests whose `cancel` overtook them
    held: tuple[Held, ...] = ()  # endings that wait for the office

    @property
    def calls(self) -> list[Call]:
        """Every request that is admitted and has not ended."""
        calls = (self.session.call if self.session else None, self.confirming)
        return [*filter(None, calls), *(ending.call for ending in self.held)]

    def running(self, key: str) -> Call | None:
        return next((call for call in self.calls if call.key == key), None)

    def holding(self, key: str) -> Held | None:
        return next((ending for ending in self.held if ending.call.key == key), None)

    @property
    def training(self) -> Call | None:
        """The request that waits for the trainer's result."""
        return self.session.call if self.session and not self.session.listening else self.confirming

    @property
    def verifying(self) -> str | None:
        """The customer who is at the pad for a `verify`."""
        return self.session.call.customer if self.session and not self.session.enrolling else None

    @property
    def trainer_taken(self) -> bool:
        return bool(self.confirming or (self.session and self.session.enrolling))


Transition = tuple[State, list[Action]]
