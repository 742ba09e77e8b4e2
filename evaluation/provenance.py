"""Whether a writer being scored was among those that something was fitted on.

A writer is marked by short hashes of the ink of two signatures. That survives renaming,
reordering, conversion to CSV and most subsets, and tells nothing about a signature: only
someone who holds the very file can test for it.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from paraph.errors import InputError
from paraph.evaluation.manifest import Entry, Writer

MARK_DIGITS = 10


def writer_marks(writers: Iterable[Writer]) -> tuple[str, ...]:
    """What goes in `Calibration.fitted_on`: each writer's first and last genuine signature."""
    ends = (entry for writer in writers for entry in writer.genuine[:1] + writer.genuine[-1:])
    return tuple(sorted(set(_marks(ends))))


def count_marked(writers: Iterable[Writer], marks: Collection[str]) -> int:
    """How many of the writers have a genuine signature among the marks."""
    known = set(marks)
    return sum(not known.isdisjoint(_marks(writer.genuine)) for writer in writers)


def _marks(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        try:
            signature = entry.read()
        except InputError:
            continue  # nothing was fitted on a file that cannot be read
        ink_mm = np.array([signature.x_mm, signature.y_mm])[:, signature.down]
        steps = np.round(np.diff(ink_mm) * 100).astype("<i8")
        yield hashlib.sha256(steps.tobytes()).hexdigest()[:MARK_DIGITS]
