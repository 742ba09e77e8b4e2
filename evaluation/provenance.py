"""Detects whether a writer being scored was also used to fit the calibration or the cohort.

A writer is identified by short digests of the ink of two signatures. They survive renaming,
reordering, conversion to CSV and most subsets. They reveal nothing about a signature, because only
someone who holds the same file can test for it.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from paraph.errors import InputError
from paraph.evaluation.manifest import Entry, Writer

DIGEST_DIGITS = 10


def writer_digests(writers: Iterable[Writer]) -> tuple[str, ...]:
    """Digest each writer's first and last genuine signature, for `Calibration.fitted_on`."""
    ends = (entry for writer in writers for entry in writer.genuine[:1] + writer.genuine[-1:])
    return tuple(sorted(set(_digests(ends))))


def count_known_writers(writers: Iterable[Writer], digests: Collection[str]) -> int:
    """Count the writers who have a genuine signature among the digests."""
    known = set(digests)
    return sum(not known.isdisjoint(_digests(writer.genuine)) for writer in writers)


def _digests(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        try:
            signature = entry.read()
        except InputError:
            continue  # nothing was fitted on a file that cannot be read
        ink_mm = np.array([signature.x_mm, signature.y_mm])[:, signature.down]
        steps = np.round(np.diff(ink_mm) * 100).astype("<i8")
        yield hashlib.sha256(steps.tobytes()).hexdigest()[:DIGEST_DIGITS]
