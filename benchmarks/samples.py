"""One person's signatures at three lengths: real ones from a manifest, else synthetic ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import median

import numpy as np

from paraph.evaluation.manifest import by_writer, read_manifest
from paraph.models.policy import DEFAULT_REFERENCES
from paraph.models.signature import Signature
from paraph.simulator.signers import Signer

SHORT_S, USUAL_S = 1.0, 3.3
REPEATS = 10  # a long signature is this many usual ones joined together
GENUINE_PER_WRITER = 15


@dataclass(frozen=True)
class Sample:
    name: str
    references: Sequence[Signature]
    questioned: Sequence[Signature]


def choose_samples(manifest: Path | None) -> list[Sample]:
    if manifest:
        writers = [
            each
            for each in by_writer(read_manifest(manifest))
            if len(each.genuine) >= GENUINE_PER_WRITER
        ]
        people = [
            [entry.read() for entry in writer.genuine[:GENUINE_PER_WRITER]] for writer in writers
        ]
    else:
        people = [[Signer(seed).sign(n) for n in range(GENUINE_PER_WRITER)] for seed in range(10)]
        people.append([_first_second(signature) for signature in people[0]])
    short, usual = (
        min(people, key=lambda own: abs(median(each.duration_s for each in own) - target_s))
        for target_s in (SHORT_S, USUAL_S)
    )
    # Each has its own sequence of parts, or a stretch that two share would count as a replay.
    long = [joined(Random(seed).sample(usual, REPEATS)) for seed in range(GENUINE_PER_WRITER)]
    return [
        Sample(name, own[:DEFAULT_REFERENCES], own[DEFAULT_REFERENCES:])
        for name, own in (("short", short), ("usual", usual), ("long", long))
    ]


def _first_second(signature: Signature) -> Signature:
    kept = signature.t_s <= SHORT_S
    return replace(signature, **{name: held[kept] for name, held in signature.columns().items()})


def joined(signatures: Sequence[Signature]) -> Signature:
    """Join the signatures one after the other, with a brief pen lift between them."""
    parts = [each.columns() for each in signatures]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    steps_s = np.concatenate([np.diff(each.t_s, prepend=each.t_s[0] - 0.01) for each in signatures])
    columns["t_s"] = np.cumsum(steps_s)
    columns["down"][np.cumsum([len(each.t_s) for each in signatures]) - 1] = False
    return replace(signatures[0], **columns)
