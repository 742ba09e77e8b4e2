"""Tells a whole signature from a part of one, given the customer's references.

It never says who signed. Whether the customer may be done goes by the amount of ink alone, because
the answer's timing shows it to whoever holds the pen. The limits are lenient both ways: ink that
is neither plainly whole nor plainly a part goes to the verifier after a long pause.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.errors import InputError
from paraph.models.quality import check_sample
from paraph.models.signature import Complexes, Signature

STEP_S = 0.025
MAX_STEPS = 400  # Longer signatures are thinned for matching, which bounds its time.
RESTING, JUMPING = 0.03, 4.0  # These are shares of a brisk step. Neither kind of step is writing.

# An amount is 1 for the median reference. It is the geometric mean of the line's length and its
# time, because a small signature is short in only one of them, and a quick one in the other.
WHOLE_AMOUNT = 0.8  # This is enough with the usual number of strokes.
WHOLE_AMOUNT_IN_FEW_STROKES = 0.95
SHORT_AMOUNT = 0.7
SCRAP_AMOUNT = 0.2

TURNS = np.exp(2j * np.pi * np.arange(18) / 18)
PACE_COST = 0.3  # A match pays this for each step that it skips or repeats.
ODD_COST = 0.05  # Each step pays this if the ink is turned far, and if it lacks the beginning.
MAX_PART_COST = 0.48  # A part of another person's signature seldom comes this close.
MAX_PART_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class UsualInk:
    """How much a customer writes, and along which path."""

    steps_mm: tuple[Complexes, ...]  # Each reference has an entry here, and in `strokes`.
    strokes: tuple[int, ...]

    @classmethod
    def of(cls, references: Sequence[Signature]) -> "UsualInk":
        return cls(
            steps_mm=tuple(map(_steps_mm, references)),
            strokes=tuple(len(reference.strokes()) for reference in references),
        )

    def is_plainly_whole(self, signature: Signature) -> bool:
        strokes, amount = len(signature.strokes()), self._amount(_steps_mm(signature))
        if strokes >= np.median(self.strokes):
            return amount >= WHOLE_AMOUNT
        return strokes >= min(self.strokes) and amount >= WHOLE_AMOUNT_IN_FEW_STROKES

    def is_short(self, signature: Signature) -> bool:
        """Say whether there is far less ink than usual, whatever its shape."""
        return self._amount(_steps_mm(signature)) < SHORT_AMOUNT

    def is_part(self, signature: Signature) -> bool:
        """Say whether the ink is a scrap, or follows only a stretch of the references.

        Another person's short signature is neither.
        """
        amount = self._amount(_steps_mm(signature))
        if amount >= WHOLE_AMOUNT:
            return False
        return amount < SCRAP_AMOUNT or _is_trivial(signature) or self.has_stretch_like(signature)

    def has_stretch_like(self, signature: Signature) -> bool:
        steps_mm = _steps_mm(signature)
        if not 0 < self._amount(steps_mm) < WHOLE_AMOUNT:
            return False
        cost, share = _best_stretch(steps_mm, self.steps_mm)
        return cost < MAX_PART_COST and share < MAX_PART_SHARE

    def _amount(self, steps_mm: Complexes) -> float:
        own, *usual = (len(each) * np.abs(each).sum() for each in (steps_mm, *self.steps_mm))
        return float(np.sqrt(own / max(np.median(usual), np.finfo(float).tiny)))


def _steps_mm(signature: Signature) -> Complexes:
    """Return the pen's movement in each STEP_S of writing. Lifts and rests take no time here."""
    at_mm, strokes = signature.x_mm + 1j * signature.y_mm, [np.zeros(0, complex)]
    for stroke in signature.strokes():
        t_s = signature.t_s[stroke]
        grid_s = np.linspace(t_s[0], t_s[-1], round((t_s[-1] - t_s[0]) / STEP_S) + 1)
        strokes.append(np.diff(np.interp(grid_s, t_s, at_mm[stroke])))
    steps_mm = np.concatenate(strokes)
    if not steps_mm.any():
        return steps_mm[:0]
    lengths_mm = np.abs(steps_mm)
    brisk_mm = np.quantile(lengths_mm[lengths_mm > 0], 0.9)
    written: Complexes = steps_mm[
        (lengths_mm > RESTING * brisk_mm) & (lengths_mm < JUMPING * brisk_mm)
    ]
    return written


def _is_trivial(signature: Signature) -> bool:
    """A mark that nobody could enrol is nobody's signature."""
    try:
        check_sample(signature)
    except InputError:
        return True
    return False


def _best_stretch(steps_mm: Complexes, references: Sequence[Complexes]) -> tuple[float, float]:
    """Warp the ink onto the stretch of each reference that it fits best, at any rotation.

    Return the least mean cost of a step, and the median share of a reference that is covered.
    """
    stride = -(-max(map(len, references)) // MAX_STEPS)
    motions = [_motion(each[::stride]) for each in references if len(each)]
    lengths = np.array([len(motion) for motion in motions])
    padded = np.full((len(motions), lengths.max()), 1e3, complex)
    for row, motion in zip(padded, motions, strict=True):
        row[: len(motion)] = motion
    turned = TURNS[:, None, None] * padded  # The shape is (turns, references, steps).
    own, starts = _motion(steps_mm[::stride]), np.arange(lengths.max())
    late, turned_far = starts > lengths[:, None] / 10, TURNS.real[:, None, None] < 0.9
    # Complex numbers sort by their real part, so the imaginary one can carry a path's start.
    totals = ODD_COST * len(own) * (1.0 * late + turned_far) + 1j * starts
    for step in own:
        best = totals + PACE_COST
        np.minimum(best[..., 1:], totals[..., :-1], out=best[..., 1:])
        np.minimum(best[..., 2:], totals[..., :-2] + PACE_COST, out=best[..., 2:])
        totals = best + np.abs(turned - step)
    by_end = totals.min(axis=0)
    paths, ends = by_end.min(axis=1), by_end.argmin(axis=1)
    return float(paths.real.min() / len(own)), float(np.median((ends - paths.imag) / lengths))


def _motion(steps_mm: Complexes) -> Complexes:
    """Keep each step's direction and the root of its relative speed, so that size drops out."""
    relative = steps_mm / np.abs(steps_mm).mean()
    motion: Complexes = relative / np.sqrt(np.abs(relative))
    return motion
