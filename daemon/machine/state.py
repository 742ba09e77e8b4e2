"""All that the state machine remembers, and the rules that it is given."""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from paraph.daemon.machine.actions import Action, Work
from paraph.daemon.machine.events import Captured
from paraph.daemon.wire.operations import DEFAULT_TIMEOUT_S
from paraph.daemon.wire.requests import Call
from paraph.models.signature import Signature


class Rules(Struct, frozen=True):
    references: int  # An enrolment takes this many signatures, unless its request says otherwise.
    check_sample: Callable[[Signature, Sequence[Signature]], None]  # It raises InputError.
    find_outlier: Callable[[Sequence[Signature]], int | None]
    office_timeout_s: float | None = None  # It is None on a box without an office.

    @property
    def has_office(self) -> bool:
        return self.office_timeout_s is not None


class Phase(Enum):
    SETTLING = auto()  # An earlier signature may not be over yet.
    DRAWING = auto()  # The pad does not show this signature's screen yet.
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
    last: Captured | None = None
    refusals: int = 0
    office_deadline_mono: float = math.inf  # The office must have replied by then.
    from_cache: bool = False  # The office did not reply when the session began.

    @property
    def capturing(self) -> bool:
        return self.phase is not Phase.TRAINING

    @property
    def listening(self) -> bool:
        return self.phase in (Phase.WAITING, Phase.SIGNING)

    @property
    def timeout_s(self) -> float:
        return self.call.request.timeout_s or DEFAULT_TIMEOUT_S

    @property
    def enrolling(self) -> bool:
        return self.call.op.spec.trains


class Held(Struct, frozen=True):
    """Work that waits for the office."""

    work: Work
    deadline_mono: float


class State(Struct, frozen=True):
    pad_ready: bool = False
    pad_has_screen: bool = False
    session: Session | None = None
    pad_free_mono: float = -math.inf  # No capture starts before this.
    last_at_pad: str = ""  # This is the key of the latest session, which may have ended.
    confirming: Call | None = None  # A `confirm` needs the trainer but not the pad.
    confirm_deadline_mono: float = math.inf  # The office must have sent the template by then.
    cancelled: tuple[str, ...] = ()  # These requests' `cancel` arrived before they did.
    held: tuple[Held, ...] = ()

    @property
    def calls(self) -> list[Call]:
        """Every request that is admitted and has not ended."""
        calls = (self.session.call if self.session else None, self.confirming)
        return [*filter(None, calls), *(held.work.call for held in self.held)]

    def running(self, key: str) -> Call | None:
        return next((call for call in self.calls if call.key == key), None)

    def held_for(self, key: str) -> Held | None:
        return next((held for held in self.held if held.work.call.key == key), None)

    def without_held(self, call: Call) -> Self:
        others = (held for held in self.held if held.work.call.key != call.key)
        return replace(self, held=tuple(others))

    def is_at_office(self, key: str) -> bool:
        """Whether the request is a change that has gone to the office, and cannot be stopped."""
        held = self.held_for(key)
        return held is not None and held.work.call.op.spec.is_change

    @property
    def training(self) -> Call | None:
        """The request that waits for the trainer's result."""
        return self.session.call if self.session and not self.session.capturing else self.confirming

    @property
    def is_signing(self) -> bool:
        return self.session is not None and self.session.phase is Phase.SIGNING


Transition = tuple[State, list[Action]]
