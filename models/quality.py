"""Checks at enrolment that each signature is complex enough, and that they agree.

The limits are lenient. They refuse marks that anyone could copy, and samples that are not the same
signature. The verifier decides how far to trust a simple or inconsistent enrolment.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.errors import InputError
from paraph.models.conditioning import Trace, trace_of
from paraph.models.features.evidence import align
from paraph.models.ink import Ink, ink_of, steadied
from paraph.models.replay import Fingerprint, drawn_line, fingerprint, is_copy
from paraph.models.signature import Complexes, Floats, Signature

MIN_SIZE_MM = 0.3  # the spread about the centre; a resting pen's tremor stays under it
MIN_THICKNESS = 0.04  # the spread across the longest axis, over the spread along it
MIN_COMPLEXITY = 3.0  # half turns; a circle has two
MIN_VARIETY = 0.15  # 0 for a pattern that repeats exactly, about 1 for one that never does
STEPS_PER_SPREAD = 4  # the line is measured in steps too long for tremor to count as turning
MAX_STEPS = 2000
UNRELATED_DISTANCE = 0.72  # the usual distance between two people's signatures
MAX_TYPICAL_DISTANCE = 0.53  # from a sample to the others; nearly every stranger lies further


@dataclass(frozen=True)
class Quality:
    complexity: float  # the median number of half turns in a reference
    consistency: float  # 1 for exact copies, 0 for signatures of different people


def check_sample(signature: Signature, earlier: Sequence[Signature] = ()) -> None:
    """Raise InputError for a signature that must not become a reference."""
    check_ink(ink_of(signature), [fingerprint(drawn_line(ink_of(own))) for own in earlier])


def check_ink(ink: Ink, earlier: Sequence[Fingerprint]) -> Fingerprint:
    """Like `check_sample`. Return the fingerprint, with which to check the next one."""
    if flaw := _triviality(trace_of(ink)):
        raise InputError("too_simple", f"{flaw} is too easy to copy; sign your full name")
    if is_copy(line := drawn_line(ink), earlier):
        raise InputError("replay", "this is a copy of an earlier signature; sign afresh")
    return fingerprint(line)


def find_outlier(references: Sequence[Signature]) -> int | None:
    """Return the index of the reference least like the others, or None if all are alike enough."""
    return outlier_among(_distances([ink_of(own) for own in references]))


def outlier_among(distances: Floats) -> int | None:
    typical = np.nanmedian(distances, axis=1)
    return int(typical.argmax()) if typical.max() > MAX_TYPICAL_DISTANCE else None


def measure_quality(references: Sequence[Signature]) -> Quality:
    inks = [ink_of(own) for own in references]
    return quality_of(inks, _distances(inks))


def quality_of(inks: Sequence[Ink], distances: Floats) -> Quality:
    return Quality(
        complexity=float(np.median([_half_turns(_steps(trace_of(ink))) for ink in inks])),
        consistency=max(0.0, 1 - float(np.nanmean(distances)) / UNRELATED_DISTANCE),
    )


def _distances(inks: Sequence[Ink]) -> Floats:
    return align([steadied(ink) for ink in inks], with_pressure=False)[1]


def _triviality(trace: Trace) -> str | None:
    """Describe the mark if it is too simple to be a signature. Otherwise return None."""
    position_mm = trace.position_mm
    if position_mm.std() < MIN_SIZE_MM:
        return "a dot"
    across, along = np.linalg.eigvalsh(np.cov(position_mm.real, position_mm.imag))
    if across < MIN_THICKNESS**2 * along:
        return "a line"
    steps = _steps(trace)
    if _half_turns(steps) < MIN_COMPLEXITY:
        return "so plain a mark"
    return "a repeating scribble" if _variety(steps) < MIN_VARIETY else None


def _steps(trace: Trace) -> Complexes:
    spreads = trace.along_mm[-1] / trace.position_mm.std()
    return np.diff(trace.line_mm(int(np.clip(STEPS_PER_SPREAD * spreads, 8, MAX_STEPS))))


def _half_turns(steps: Complexes) -> float:
    return float(np.abs(np.angle(steps[1:] * steps[:-1].conj())).sum() / np.pi)


def _variety(steps: Complexes) -> float:
    """Compare the line with itself at shifts of up to half its length. Return the least gap."""
    shifts = range(1, len(steps) // 2 + 1)
    unlike = np.array([np.mean(np.abs(steps[k:] - steps[:-k]) ** 2) for k in shifts])
    unlike /= 2 * steps.var()
    past_own_stroke = np.maximum.accumulate(unlike) >= 1
    return float(unlike[past_own_stroke].min(initial=1.0))
