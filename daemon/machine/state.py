"""All that the state machine remembers, and the rules that it is given."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from paraph.daemon.machine.actions import Action, Work
from paraph.daemon.wire.requests import Call
from paraph.models.signature import Signature


class Rules(Struct, frozen=True):
    references: int  # An enrolment takes this many signatures, unless its request says otherwise.
    check_sample: Callable[[Signature, Sequence[Signature]], None]  # It raises InputError.
    find_outlier: Callable[[Sequence[Signature]], int | None]
    has_office: bool = False


class Phase(Enum):
    WAITING = auto()
    SIGNING = auto()
    TRAINING = auto()


class Session(Struct, frozen=True):
    """A request that has the pad."""

    call: Call
    wanted: int
    phase: Phase = Phase.WAITING
    deadline_mono: float = 0.0  # The current signature must be finished by then.
    samples: tuple[Signature, ...] = ()
    refusals: int = 0

    @property
    def capturing(self) -> bool:
        return self.phase is not Phase.TRAINING

    @property
    def enrolling(self) -> bool:
        return self.call.op.spec.trains


class State(Struct, frozen=True):
    pad_ready: bool = False
    session: Session | None = None
    confirming: Call | None = None  # A `confirm` needs the trainer but not the pad.
    cancelled: tuple[str, ...] = ()  # These requests' `cancel` arrived before they did.
    held: tuple[Work, ...] = ()  # This work waits for the office.

    @property
    def calls(self) -> list[Call]:
        """Every request that is admitted and has not ended."""
        calls = (self.session.call if self.session else None, self.confirming)
        return [*filter(None, calls), *(work.call for work in self.held)]

    def running(self, key: str) -> Call | None:
        return next((call for call in self.calls if call.key == key), None)

    def held_for(self, key: str) -> Work | None:
        return next((work for work in self.held if work.call.key == key), None)

    def without_held(self, call: Call) -> Self:
        return replace(self, held=tuple(work for work in self.held if work.call.key != call.key))

    @property
    def training(self) -> Call | None:
        """The request that waits for the trainer's result."""
        return self.session.call if self.session and not self.session.capturing else self.confirming

    @property
    def verifying(self) -> str | None:
        """The customer who is at the pad for a `verify`."""
        return self.session.call.customer if self.session and not self.session.enrolling else None


Transition = tuple[State, list[Action]]
