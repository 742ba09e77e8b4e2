"""Builds a cohort from real signers in manifests, or from synthetic ones."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from paraph.errors import InputError
from paraph.evaluation.manifest import Entry, Writer, by_writer, read_manifest
from paraph.evaluation.parallel import with_progress
from paraph.files import naming
from paraph.models.conditioning import condition
from paraph.models.enrolment import train_paper_hmm
from paraph.models.features.evidence import motion_of
from paraph.models.features.motion import USUAL_VARIANCE
from paraph.models.hmm.cohort import Cohort, decode_cohort, encode_cohort
from paraph.models.ink import ink_of, steadied
from paraph.models.policy import DEFAULT_REFERENCES
from paraph.models.signature import Channel, Floats, Signature
from paraph.simulator.signers import Signer

SYNTHETIC_SIGNERS = 50  # the paper's cohort is this large
MAX_SIGNERS = 1000  # each one is scored in every decision
PEOPLE_PER_MODEL = 5
FRAME_KINDS = 192
SLOWER = (1.5, 2.0, 3.0)  # cohort signers are played at a forger's pace
MAX_FRAMES = 100_000  # more would not move the means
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
    cohort = _train("casual", map(read_for_training, chosen), len(chosen))
    return replace(cohort, frames=pooled_frames(writers))


def pooled_frames(writers: Sequence[Writer]) -> Floats:
    """Sort the frames of slowed signatures into kinds by k-means, and return each kind's mean.

    The fused engine asks of every frame whether the claimed writer explains it better than someone
    who draws with care. Nothing is kept of the frames' order or of who wrote them.
    """
    rng = np.random.default_rng(0)
    entries = [entry for writer in writers for entry in writer.genuine[:DEFAULT_REFERENCES]]
    parts = []
    for place, entry in enumerate(entries):
        ink, slower = steadied(ink_of(entry.read())), SLOWER[place % len(SLOWER)]
        ink = replace(ink, t_s=ink.t_s * slower, period_s=ink.period_s * slower)
        own = motion_of(ink, ink.duration_s, Channel.PRESSURE in ink.channels).frames()
        own = rng.permutation(own)[: MAX_FRAMES // len(entries)]
        parts.append(np.pad(own, [(0, 0), (0, len(USUAL_VARIANCE) - own.shape[1])]))
    frames = rng.permutation(np.vstack(parts)) / np.sqrt(USUAL_VARIANCE)
    means = frames[: max(min(FRAME_KINDS, len(frames) // 20), 1)]
    for _ in range(10):
        blocks = np.array_split(frames, 20)
        kind = np.concatenate([((means**2).sum(1) - 2 * own @ means.T).argmin(1) for own in blocks])
        means = np.array([frames[kind == each].mean(axis=0) for each in np.unique(kind)])
    return np.asarray(np.round(means * np.sqrt(USUAL_VARIANCE) * 128) / 128)


def skilled_cohort(forgers: Iterable[Sequence[Entry]]) -> Cohort:
    """Train one model on all these forgers of one writer. A model of each would be too narrow."""
    return train_cohort("skilled", [read_for_training(entry for own in forgers for entry in own)])


def train_cohort(name: str, signers: Iterable[Sequence[Signature]]) -> Cohort:
    """Train one HMM for each signer. The cohort scores the same before and after storing."""
    return decode_cohort(encode_cohort(Cohort(name, tuple(map(train_paper_hmm, signers)))))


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


if __name__ == "__main__":  # this writes the shipped frames
    np.savetxt(sys.stdout, pooled_frames(by_writer(read_manifest(sys.argv[1]))), "%.2f")
