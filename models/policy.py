"""The choices that configuration and requests can make. This imports no numerical library."""

from enum import StrEnum

from paraph.errors import InputError

MIN_REFERENCES = 3
DEFAULT_REFERENCES = 5
MAX_REFERENCES = 10


class Engine(StrEnum):
    HMM = "hmm"
    FUSED = "fused"


class Policy(StrEnum):
    STANDARD = "standard"
    STRICT = "strict"

    @property
    def false_accept_rate(self) -> float:
        """The share of skilled forgeries that the policy's threshold is set to let in."""
        return {Policy.STANDARD: 0.02, Policy.STRICT: 0.005}[self]

    def stricter(self, other: "Policy") -> "Policy":
        return min(self, other, key=lambda policy: policy.false_accept_rate)


def require_reference_count(count: int) -> None:
    if not MIN_REFERENCES <= count <= MAX_REFERENCES:
        raise InputError(
            "reference_count",
            f"enrolment takes {MIN_REFERENCES} to {MAX_REFERENCES} signatures, not {count}",
        )
