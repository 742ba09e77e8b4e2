"""Keeps ink that belongs to an earlier signature out of the next one."""

import math

from paraph.drivers.capture.samples import PenInput, PenSample
from paraph.drivers.capture.worn_tip import HoverWatch

BRIEF_LIFT_S = 0.5  # a pen that lands again this soon is still on the same signature
QUIET_S = 6.0  # a pen that lands again this soon may still be adding to an ended signature
QUIET_AFTER_END_S = 3.0  # the same for a writer whose pause was long enough to end the capture
TREMOR_MM = 1.0  # a pen that stays within this is resting


class EarlyInkFilter:
    """Discards a signature begun before the capture, until the pen stops or leaves the pad.

    Otherwise its last strokes would be judged as a signature and cost the customer an attempt.
    """

    def __init__(self, opened_mono: float) -> None:
        self._opened_mono = opened_mono
        self._hover = HoverWatch()
        self._in_stroke = False
        self._until_mono = -math.inf
        self._moved_from_mm: complex | None = None

    def discards(self, sample: PenSample) -> bool:
        if not self._in_stroke and sample.arrival_mono >= max(self._opened_mono, self._until_mono):
            return False
        hovers = self._hover.only_hovers(sample)
        self._in_stroke = sample.down and not hovers
        at_mm = complex(sample.x_mm, sample.y_mm)
        if hovers or not sample.near:
            self._moved_from_mm, self._until_mono = None, -math.inf
        elif not sample.down:
            self._moved_from_mm = None
        elif self._moved_from_mm is None:
            self._moved_from_mm = at_mm
        elif abs(at_mm - self._moved_from_mm) > TREMOR_MM:
            self._moved_from_mm = at_mm
            self._until_mono = max(sample.arrival_mono, self._opened_mono) + BRIEF_LIFT_S
        return True


class Continuation:
    """Follows a signature whose capture has ended, for as long as its writer may go on with it.

    Only a pause tells its last strokes from the next customer's first, so the next capture must
    not open before `over_mono`. A pen that lies still on the pad holds nothing up.
    """

    def __init__(self, last_ink_mono: float, ended_mono: float) -> None:
        self._hover = HoverWatch()
        self._drawn_to_mm = complex(math.inf)
        self.over_mono = max(last_ink_mono + QUIET_S, ended_mono + QUIET_AFTER_END_S)

    def feed(self, pen_input: PenInput) -> None:
        for sample in pen_input.samples:
            at_mm = complex(sample.x_mm, sample.y_mm)
            touches = not self._hover.only_hovers(sample) and sample.down
            drawn = touches and abs(at_mm - self._drawn_to_mm) > TREMOR_MM
            if (drawn or sample.after_overflow) and sample.arrival_mono < self.over_mono:
                self._drawn_to_mm = at_mm
                self.over_mono = max(self.over_mono, sample.arrival_mono + QUIET_S)
