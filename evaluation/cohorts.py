"""Builds a cohort from real signers in manifests, or from synthetic ones."""

from collections.abc import Iterable, Sequence

from paraph.errors import InputError
from paraph.evaluation.manifest import Entry, Writer
from paraph.evaluation.parallel import with_progress
from paraph.files import naming
from paraph.models.conditioning import condition
from paraph.models.enrolment import train_cohort
from paraph.models.hmm.cohort import Cohort
from paraph.models.policy import DEFAULT_REFERENCES
from paraph.models.signature import Signature
from paraph.simulator.signers import Signer

SYNTHETIC_SIGNERS = 50  # the paper's cohort is this large
MAX_SIGNERS = 1000  # each one is scored in every decision
PEOPLE_PER_MODEL = 5
FIRST_SEED = 10_000  # far from the signers of the demo and the tests


def synthetic_cohort(signers: int = SYNTHETIC_SIGNERS, seed: int = 0) -> Cohort:
    """Train a cohort on synthetic signers. The defaults give the shipped cohort.

    Each model learns from several synthetic people, because a model of only one fits no real
    signature and so normalises nothing. Every second model learns from forgeries.
    """
    first = FIRST_SEED + seed * MAX_SIGNERS * PEOPLE_PER_MODEL

    def signatures(model: int) -> list[Signature]:
        people = (Signer(first + model * PEOPLE_PER_MODEL + n) for n in range(PEOPLE_PER_MODEL))
        return [person.sign(0) if model % 2 else person.forge(0) for person in people]

    return _train("synthetic", map(signatures, range(signers)), signers)


def casual_cohort(writers: Sequence[Writer]) -> Cohort:
    """Train one model per writer, on the signatures that would enrol them."""
    chosen = [writer.genuine[:DEFAULT_REFERENCES] for writer in writers if writer.genuine]
    return _train("casual", map(read_for_training, chosen), len(chosen))


def skilled_cohort(forgers: Iterable[Sequence[Entry]]) -> Cohort:
    """Train one model on all these forgers of one writer. A model of each would be too narrow."""
    return train_cohort("skilled", [read_for_training(entry for own in forgers for entry in own)])


def read_for_training(entries: Iterable[Entry]) -> list[Signature]:
    """Read the signatures. If one is unusable, the error names its file."""
    signatures = []
    for entry in entries:
        signatures.append(entry.read())
        with naming(entry.path):
            condition(signatures[-1])
    return signatures


def _train(name: str, signers: Iterable[Sequence[Signature]], count: int) -> Cohort:
    if count > MAX_SIGNERS:
        raise InputError("too_large", f"a cohort has at most {MAX_SIGNERS} signers, not {count}")
    return train_cohort(name, with_progress(signers, count, "Training the cohort"))
