"""The result of one point of `paraph check`."""

from dataclasses import dataclass
from enum import StrEnum


class Grade(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    check: str
    result: Grade
    message: str  # unless all is well, the cause and then the remedy
