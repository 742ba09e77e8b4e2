"""Steps that several formats share on the way from columns of numbers to a `Signature`."""

import numpy as np

from paraph.models.errors import InputError
from paraph.models.signature import MAX_SAMPLES, Bools, Floats, Signature


def check_count(count: int) -> None:
    """Refuse a number of samples before any work is spent on them."""
    if count == 0:
        raise InputError("bad_file", "it holds no samples")
    if count > MAX_SAMPLES:
        raise InputError("too_long", f"it holds more than the limit of {MAX_SAMPLES} samples")


def elapsed_s(steps_ms: Floats) -> Floats:
    """Seconds from the first sample. Where the recorder's clock stepped back, it stands still."""
    return np.concatenate([[0.0], np.cumsum(np.maximum(steps_ms, 0.0))]) / 1000


def with_lifts(signature: Signature, lifted: Bools) -> Signature:
    """Add a sample that is not down in the middle of each step that `lifted` marks.

    Some formats hold samples in contact only, and `Signature` needs one between two strokes.
    """
    before = np.flatnonzero(lifted)
    columns = signature.columns()
    added = {name: values[before] for name, values in columns.items()}
    added["t_s"] = (signature.t_s[before] + signature.t_s[before + 1]) / 2
    for name in {"down", "pressure"} & added.keys():
        added[name] = np.zeros_like(added[name])
    merged = {name: np.insert(values, before + 1, added[name]) for name, values in columns.items()}
    return Signature(**merged, pad=signature.pad)
