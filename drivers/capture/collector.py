"""Collects one signature from pen input. It reads no clock: all times come with the input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.drivers.capture.samples import PenInput, PenSample
from paraph.drivers.capture.timing import Timeline, rebuild_clock
from paraph.drivers.settings import DEFAULT_PAUSE_S
from paraph.models.signature import MAX_DURATION_S, MAX_SAMPLES, Floats, Signature

MIN_INK_MM = 3.0
MIN_CONTACT_S = 0.1
MAX_LOST_SHARE = 0.05
MAX_LOST_RUN_S = 0.1
BEHIND_S = 0.15  # a reader that has been silent for this long has fallen behind
CATCH_UP_S = 0.05
BRIEF_LIFT_S = 0.5  # a pen that lands again this soon is still on the same signature
TREMOR_MM = 1.0  # a pen that stays within this is resting
GLITCH_MM = 5.0  # no hand goes this far and back within two samples


@dataclass(frozen=True)
class CaptureFault:
    """The reason why a capture gave no signature. It says nothing about who signed."""

    code: str
    message: str


TOO_LITTLE_INK = CaptureFault("too_little_ink", "too little was written; sign again")
TOO_LONG = CaptureFault("too_long", f"the signature took over {MAX_DURATION_S:g} s; sign again")
SAMPLES_LOST = CaptureFault(
    "samples_lost", "part of the signature never arrived; sign again, and check the pad's cable"
)
PAD_FLOODING = CaptureFault("pad_flooding", "the pad sends more than any pen could; replug it")
PAD_LOST = CaptureFault("pad_lost", "the pad went away during the signature; check its cable")


class _EarlyInkFilter:
    """Discards a signature begun before the capture, until the pen stops or leaves the pad.

    Otherwise its last strokes would be judged as a signature and cost the customer an attempt.
    """

    def __init__(self, opened_mono: float) -> None:
        self._opened_mono = opened_mono
        self._in_stroke = False
        self._until_mono = -math.inf
        self._moved_from_mm: complex | None = None

    def discards(self, sample: PenSample) -> bool:
        if not self._in_stroke and sample.arrival_mono >= max(self._opened_mono, self._until_mono):
            return False
        self._in_stroke = sample.down
        at_mm = complex(sample.x_mm, sample.y_mm)
        if not sample.near:
            self._moved_from_mm, self._until_mono = None, -math.inf
        elif not sample.down:
            self._moved_from_mm = None
        elif self._moved_from_mm is None:
            self._moved_from_mm = at_mm
        elif abs(at_mm - self._moved_from_mm) > TREMOR_MM:
            self._moved_from_mm = at_mm
            self._until_mono = max(sample.arrival_mono, self._opened_mono) + BRIEF_LIFT_S
        return True


class Capture:
    """Collects ink from the first new contact after `opened_mono` until `finish` or a pause.

    A pen that is down but sends nothing counts as resting, because many pads report only changes.
    """

    def __init__(self, opened_mono: float, pause_s: float = DEFAULT_PAUSE_S) -> None:
        self._early_ink = _EarlyInkFilter(opened_mono)
        self._pause_s = pause_s
        self._pad = ""
        self._samples: list[PenSample] = []
        self._lifted_mono: float | None = None
        self._read_until_mono = opened_mono
        self._finish_mono = math.inf
        self._result: Signature | CaptureFault | None = None
        self.signing = False
        self.lost_samples = 0

    def feed(self, pen_input: PenInput) -> Signature | CaptureFault | None:
        """Add pen input. Return the result if the capture has ended, or else None."""
        self._pad, self._read_until_mono = pen_input.pad, pen_input.until_mono
        for sample in pen_input.samples:
            if self._result is not None:
                break
            self._result = self._take(sample)
        if pen_input.until_mono >= self._finish_mono:
            return self.finish()
        if self._result is None and self.signing:
            if self._lifted_mono is None:
                self._result = TOO_LONG if self._overdue(pen_input.until_mono) else None
            elif pen_input.until_mono - self._lifted_mono >= self._pause_s:
                return self.finish()
        return self._result

    def request_finish(self, now_mono: float) -> Signature | CaptureFault | None:
        """Ask to finish. If ink may still be arriving, return None; `feed` then finishes soon.

        On a busy box, the till's `finish` can arrive before the last strokes do.
        """
        lifted = self.signing and self._lifted_mono is not None
        if lifted and now_mono - self._read_until_mono < BEHIND_S:
            return self.finish()
        self._finish_mono = min(self._finish_mono, now_mono + CATCH_UP_S)
        return self._result

    def finish(self) -> Signature | CaptureFault:
        """End the capture now, with the samples that it has."""
        if self._result is None:
            self._result = self._assemble()
            self._samples.clear()
        return self._result

    def _take(self, sample: PenSample) -> CaptureFault | None:
        if self._early_ink.discards(sample):
            # The reader starts each capture with a sample that is discarded here. Anything
            # collected before it belongs to the previous signature.
            self._samples.clear()
            self.signing = False
            return None
        if not (self.signing or sample.down):
            return None
        self.signing = True
        if sample.after_overflow:
            return SAMPLES_LOST
        if len(self._samples) == MAX_SAMPLES:
            return PAD_FLOODING
        self._samples.append(sample)
        if sample.down:
            self._lifted_mono = None
            return TOO_LONG if self._overdue(sample.arrival_mono) else None
        if self._lifted_mono is None:
            self._lifted_mono = sample.arrival_mono
        return None

    def _overdue(self, now_mono: float) -> bool:
        return now_mono - self._samples[0].arrival_mono > MAX_DURATION_S

    def _assemble(self) -> Signature | CaptureFault:
        samples = _without_glitches(self._samples)
        contacts = [index for index, sample in enumerate(samples) if sample.down]
        if len(contacts) < 2:
            return TOO_LITTLE_INK
        timeline = rebuild_clock(samples)  # trailing hover samples improve the fit
        self.lost_samples = int(timeline.lost.sum())
        if (
            self.lost_samples > MAX_LOST_SHARE * (len(contacts) + self.lost_samples)
            or timeline.lost.max() * timeline.period_s > MAX_LOST_RUN_S
        ):
            return SAMPLES_LOST
        if timeline.t_mono[contacts[-1]] - timeline.t_mono[contacts[0]] > MAX_DURATION_S:
            return TOO_LONG
        signature = to_signature(samples[: contacts[-1] + 1], timeline, self._pad)
        if signature.ink_mm < MIN_INK_MM or signature.duration_s < MIN_CONTACT_S:
            return TOO_LITTLE_INK
        return signature


def _without_glitches(samples: list[PenSample]) -> list[PenSample]:
    """Drop lone far-off points: most serial protocols have no checksum to catch a damaged byte."""
    if len(samples) < 3:
        return samples
    at_mm = np.pad([complex(sample.x_mm, sample.y_mm) for sample in samples], 1, "reflect")
    steps_mm = np.abs(np.diff(at_mm))
    detour_mm = np.minimum(steps_mm[:-1], steps_mm[1:]) - 2 * np.abs(at_mm[2:] - at_mm[:-2])
    glitches = detour_mm > GLITCH_MM
    return [
        sample
        for sample, glitch in zip(samples, glitches, strict=True)
        # Never drop a pen-up sample, or two strokes would join.
        if not (glitch and sample.down)
    ]


def to_signature(samples: Sequence[PenSample], timeline: Timeline, pad: str) -> Signature:
    """Build a signature on the rebuilt clock, interpolating samples lost inside strokes."""
    t_s = timeline.t_mono[: len(samples)] - timeline.t_mono[0]
    down = np.array([sample.down for sample in samples])
    slots = np.where(down[1:] & down[:-1], np.rint(np.diff(t_s) / timeline.period_s), 1)
    places = np.concatenate([[0], np.cumsum(np.maximum(slots, 1))])
    if places[-1] >= MAX_SAMPLES:
        places = np.arange(len(samples))
    grid = np.arange(places[-1] + 1)

    def filled(values: Floats) -> Floats:
        return np.interp(grid, places, values)

    def channel(name: str, period: float | None = None) -> Floats | None:
        values = np.array([getattr(sample, name) for sample in samples], float)
        if np.isnan(values[down]).any():
            return None
        values = np.nan_to_num(values)
        return filled(np.unwrap(values, period=period)) % period if period else filled(values)

    return Signature(
        t_s=filled(t_s),
        x_mm=filled(np.array([sample.x_mm for sample in samples])),
        y_mm=filled(np.array([sample.y_mm for sample in samples])),
        down=filled(down.astype(float)) > 0.5,
        pressure=channel("pressure"),
        azimuth_deg=channel("azimuth_deg", 360),
        altitude_deg=channel("altitude_deg"),
        pad=pad,
    )
