"""The pad's status, and the faults that keep it from taking a signature."""

from dataclasses import dataclass
from enum import StrEnum

from paraph.drivers.screen.geometry import Display
from paraph.errors import ParaphError


class PadFault(StrEnum):
    ABSENT = "pad_absent"
    AMBIGUOUS = "pad_ambiguous"
    FORBIDDEN = "pad_forbidden"
    IN_USE = "pad_in_use"
    NOT_RESPONDING = "pad_not_responding"
    UNSUPPORTED = "pad_unsupported"
    WRONG_MODE = "pad_wrong_mode"


class PadError(ParaphError):
    def __init__(self, fault: PadFault, message: str) -> None:
        super().__init__(fault, message)
        self.fault = fault


@dataclass(frozen=True)
class PadStatus:
    reason: PadFault | None
    message: str  # names the cause and the remedy, or the pad that is ready
    pad: str = ""  # the model, once it is known
    display: Display | None = None  # the screen of a pad that is ready and has one

    @property
    def ready(self) -> bool:
        return self.reason is None
