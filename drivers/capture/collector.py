"""Collects one signature from pen input. It reads no clock: all times come with the input."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from paraph.drivers.capture.earlier_ink import EarlyInkFilter
from paraph.drivers.capture.samples import PenInput, PenSample, on_one_pressure_scale
from paraph.drivers.capture.timing import Timeline, has_gap_in_the_air, rebuild_clock
from paraph.drivers.capture.worn_tip import MAX_AIR_PRESSURE, NOISE, with_true_lifts
from paraph.models.signature import MAX_DURATION_S, MAX_SAMPLES, Floats, Signature

SHORT_PAUSE_S = 0.7  # ends a signature that is plainly whole
LONG_PAUSE_S = 5.0  # ends any other; a slow signer's pause between two names is shorter
CHECK_EVERY_S = 0.2  # how often a pen that seems to rest is checked for a worn tip
MIN_INK_MM = 3.0
MIN_CONTACT_S = 0.1
MAX_LOST_SHARE = 0.05
MAX_LOST_RUN_S = 0.1
BEHIND_S = 0.15  # a reader that has been silent for this long has fallen behind
CATCH_UP_S = 0.05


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
PEN_FAULTY = CaptureFault("pen_faulty", "the pen reports contact in the air; replace the pen")


class Capture:
    """Collects ink from the first new contact after `opened_mono` until `finish` or a pause.

    A pen that is down but sends nothing counts as resting, because many pads report only changes.
    """

    def __init__(self, opened_mono: float, pause_s: float = LONG_PAUSE_S) -> None:
        self._opened_mono = opened_mono
        self._early_ink = EarlyInkFilter(opened_mono)
        self._pause_s = pause_s
        self._is_whole: Callable[[Signature], bool] | None = None
        self._pad, self._has_usual_rate = "", False
        self._samples: list[PenSample] = []
        self._hovered = False
        self._steady_from: PenSample | None = None  # the pen has done nothing new since this one
        self._seen_partial = False  # the ink has failed `_is_whole` in this pause
        self._check_mono = -math.inf
        self._read_until_mono = opened_mono
        self._finish_mono = math.inf
        self._result: Signature | CaptureFault | None = None
        self.signing = self.lifted = False
        self.lost_samples = 0

    def end_early_if(self, is_whole: Callable[[Signature], bool]) -> None:
        """Let SHORT_PAUSE_S end a signature that passes this test."""
        self._is_whole, self._seen_partial = is_whole, False

    @property
    def paused_s(self) -> float:
        """How long the pen has been off the pad, as far as the pad has been read."""
        if not (self._steady_from and self.lifted):
            return 0.0
        return max(self._read_until_mono - self._steady_from.arrival_mono, 0.0)

    def feed(self, pen_input: PenInput) -> Signature | CaptureFault | None:
        """Add pen input. Return the result if the capture has ended, or else None."""
        self._pad, self._has_usual_rate = pen_input.pad, pen_input.has_usual_rate
        self._read_until_mono = pen_input.until_mono
        for sample in pen_input.samples:
            if self._result is not None:
                break
            self._result = self._take(sample)
        if pen_input.until_mono >= self._finish_mono:
            return self.finish()
        if self._result is None and self.signing:
            self._look_for_worn_tip()
            if not self.lifted:
                self._result = TOO_LONG if self._overdue(pen_input.until_mono) else None
            elif self.paused_s >= self._pause_s or self._is_over_early():
                return self.finish()
        return self._result

    def request_finish(self, now_mono: float) -> Signature | CaptureFault | None:
        """Ask to finish. If ink may still be arriving, return None; `feed` then finishes soon.

        On a busy box, the till's `finish` can arrive before the last strokes do.
        """
        if self.signing and self.lifted and now_mono - self._read_until_mono < BEHIND_S:
            return self.finish()
        self._finish_mono = min(self._finish_mono, now_mono + CATCH_UP_S)
        return self._result

    def finish(self) -> Signature | CaptureFault:
        """End the capture now, with the samples that it has."""
        if self._result is None:
            self._result = self.so_far()
            self._samples.clear()
        return self._result

    def _take(self, sample: PenSample) -> CaptureFault | None:
        if sample.after_overflow and sample.arrival_mono >= self._opened_mono:
            # Whole strokes may be missing, even if the pen is in the air on both sides of the gap.
            self.signing, self.lifted = True, False
            return SAMPLES_LOST
        if self._early_ink.discards(sample):
            # The reader starts each capture with a sample that is discarded here. Anything
            # collected before it belongs to the previous signature.
            self._samples.clear()
            self.signing = False
            return None
        if not (self.signing or sample.down):
            self._hovered |= sample.near
            return None
        self.signing = True
        if len(self._samples) == MAX_SAMPLES:
            return PAD_FLOODING
        self._samples.append(sample)
        if not self._is_steady(sample):
            self._steady_from, self.lifted, self._seen_partial = sample, False, False
        self.lifted |= not sample.down
        return TOO_LONG if sample.down and self._overdue(sample.arrival_mono) else None

    def _is_steady(self, sample: PenSample) -> bool:
        """Say whether the pen is still lifted, or still at a pressure that may be a worn tip's."""
        first = self._steady_from
        if first is None or not sample.down:
            return first is not None and self.lifted
        if not first.down or first.pressure is None or sample.pressure is None:
            return False
        return sample.pressure < MAX_AIR_PRESSURE and abs(sample.pressure - first.pressure) <= NOISE

    def _look_for_worn_tip(self) -> None:
        """A worn tip never reports a lift, so the pause must be found in its pressure."""
        first, now_mono = self._steady_from, self._read_until_mono
        if not (first and first.down and (first.pressure or 0) < MAX_AIR_PRESSURE):
            return
        if self._samples[-1].down and now_mono >= (
            max(first.arrival_mono, self._check_mono) + CHECK_EVERY_S
        ):
            self._check_mono = now_mono
            mended = with_true_lifts(self._samples, self._hovered)
            self.lifted = mended is not None and not mended[-1].down

    def _is_over_early(self) -> bool:
        if self._is_whole is None or self._seen_partial or self.paused_s < SHORT_PAUSE_S:
            return False
        so_far = self.so_far()
        self._seen_partial = not (isinstance(so_far, Signature) and self._is_whole(so_far))
        return not self._seen_partial

    def _overdue(self, now_mono: float) -> bool:
        return now_mono - self._samples[0].arrival_mono > MAX_DURATION_S

    def so_far(self) -> Signature | CaptureFault:
        """Give what the capture would, if it ended now."""
        if (samples := with_true_lifts(self._samples, self._hovered)) is None:
            return PEN_FAULTY
        contacts = [index for index, sample in enumerate(samples) if sample.down]
        if len(contacts) < 2:
            return TOO_LITTLE_INK
        samples, last = samples[contacts[0] :], contacts[-1] - contacts[0]
        timeline = rebuild_clock(samples)  # trailing hover samples improve the fit
        self.lost_samples = int(timeline.lost.sum())
        if (
            self.lost_samples > MAX_LOST_SHARE * (len(contacts) + self.lost_samples)
            or timeline.lost.max() * timeline.period_s > MAX_LOST_RUN_S
            or has_gap_in_the_air(samples, MAX_LOST_RUN_S)
        ):
            return SAMPLES_LOST
        if timeline.t_mono[last] - timeline.t_mono[0] > MAX_DURATION_S:
            return TOO_LONG
        signature = to_signature(samples[: last + 1], timeline, self._pad)
        if signature.ink_mm < MIN_INK_MM or signature.duration_s < MIN_CONTACT_S:
            return TOO_LITTLE_INK
        # A guess at the rate would make the customer seem too fast or too slow.
        return signature if timeline.measured or self._has_usual_rate else SAMPLES_LOST


def to_signature(samples: Sequence[PenSample], timeline: Timeline, pad: str) -> Signature:
    """Build a signature on the rebuilt clock, interpolating samples lost inside strokes."""
    samples = on_one_pressure_scale(samples)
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
