"""Tells taps on the screen's buttons from ink. It reads no clock: all times come with the input."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from paraph.drivers.capture.samples import PenInput, PenSample
from paraph.drivers.screen.geometry import Button, ScreenLayout

SLIP_MM = 4.0  # A pen that moves further than this from where it landed is writing.
UNSEEN_S = 0.25  # Nobody answers a screen this soon, so such a tap was meant for an earlier one.
DOT_S, DOT_MM = 1.0, 5.0  # A touch this soon after writing, and this near any ink, belongs to it.
TRAIL_STEP_MM = 1.0
MAX_TRAIL_POINTS = 5000
MAX_HOLD_S = 2.0  # A pen that lies on a button holds up the capture's time for no longer.
MAX_HELD_SAMPLES = 2000


class TapFilter:
    """Holds back a contact that begins on a button, until it is known to be a tap or a stroke."""

    def __init__(self, layout: ScreenLayout, shown_mono: float) -> None:
        self._layout, self._shown_mono = layout, shown_mono
        self._landing: PenSample | None = None  # This began the contact that is held back.
        self._held: deque[PenSample] = deque(maxlen=MAX_HELD_SAMPLES)
        self._stroke_end: PenSample | None = None  # While the pen writes, the trail is up to here.
        self._trail: deque[PenSample] = deque(maxlen=MAX_TRAIL_POINTS)

    def feed(self, pen_input: PenInput) -> Iterator[PenInput | Button]:
        """Give the input without its taps, and the button of each tap in its place."""
        passed: list[PenSample] = []
        for sample in pen_input.samples:
            landing = self._landing or sample
            if button := self._take(sample, passed):
                # The time stops at the tap, so that no pause can end the signature before it.
                yield replace(pen_input, samples=tuple(passed), until_mono=landing.arrival_mono)
                yield button
                passed = []
        until_mono = pen_input.until_mono
        if self._landing and 0 < until_mono - self._landing.arrival_mono < MAX_HOLD_S:
            until_mono = self._landing.arrival_mono
        yield replace(pen_input, samples=tuple(passed), until_mono=until_mono)

    def _take(self, sample: PenSample, passed: list[PenSample]) -> Button | None:
        if sample.down and not (self._stroke_end or self._landing) and self._may_be_tap(sample):
            self._landing = sample
        landing = self._landing
        if landing and sample.down and _apart_mm(sample, landing) <= SLIP_MM:
            self._held.append(sample)
            return None
        tapped = landing is not None and not sample.down
        # The capture sees a tap as a pen that is away, which keeps the pad's counters unbroken.
        for one in (*(map(_away, self._held) if tapped else self._held), sample):
            passed.append(one)
            self._extend_trail(one)
        self._held.clear()
        self._landing = None
        if not (landing and tapped) or sample.after_overflow:
            return None
        seen = landing.arrival_mono >= self._shown_mono + UNSEEN_S
        return self._layout.button_at(landing.x_mm, landing.y_mm) if seen else None

    def _extend_trail(self, sample: PenSample) -> None:
        """A dot leaves no trail, so repeated taps beside the ink do press in the end."""
        if not (sample.down and self._stroke_end):
            self._stroke_end = sample if sample.down else None
        elif _apart_mm(sample, self._stroke_end) > TRAIL_STEP_MM:
            self._stroke_end = sample
            self._trail.append(sample)

    def _may_be_tap(self, sample: PenSample) -> bool:
        if self._layout.button_at(sample.x_mm, sample.y_mm) is None:
            return False
        writing = self._trail and sample.arrival_mono - self._trail[-1].arrival_mono < DOT_S
        return not (writing and any(_apart_mm(sample, ink) < DOT_MM for ink in self._trail))


def _apart_mm(one: PenSample, other: PenSample) -> float:
    return math.hypot(one.x_mm - other.x_mm, one.y_mm - other.y_mm)


def _away(sample: PenSample) -> PenSample:
    return sample._replace(down=False, near=False, pressure=0.0)
