"""Provides the signatures that the demo plays."""

from dataclasses import dataclass
from pathlib import Path

from paraph.errors import InputError
from paraph.evaluation.manifest import by_writer, read_manifest
from paraph.models.policy import DEFAULT_REFERENCES, MIN_REFERENCES
from paraph.models.signature import Signature
from paraph.simulator.signers import Signer

SEED = 2003
SPARES = 6  # These cover refused enrolment samples and the customer's later visit.


@dataclass(frozen=True)
class DemoSigner:
    customer: str
    origin: str
    genuine: list[Signature]
    forgery: Signature | None

    @property
    def references(self) -> int:
        """Enrolment takes fewer references than usual if that leaves a signature to verify."""
        return max(MIN_REFERENCES, min(DEFAULT_REFERENCES, len(self.genuine) - 1))


def synthetic_signer(seed: int = SEED) -> DemoSigner:
    signer = Signer(seed)
    genuine = [signer.sign(attempt) for attempt in range(DEFAULT_REFERENCES + SPARES)]
    return DemoSigner(f"customer-{seed}", "a synthetic signer", genuine, signer.forge(0))


def signer_from_manifest(manifest: Path) -> DemoSigner:
    writers = by_writer(read_manifest(manifest))
    if not writers or len(writers[0].genuine) < MIN_REFERENCES:
        message = f"{manifest}: the first writer needs at least {MIN_REFERENCES} genuine signatures"
        raise InputError("reference_count", message)
    writer = writers[0]
    genuine = [entry.read() for entry in writer.genuine[: DEFAULT_REFERENCES + SPARES]]
    forgery = writer.forgeries[0].read() if writer.forgeries else None
    return DemoSigner("customer-1", f"writer {writer.name} of {manifest}", genuine, forgery)
