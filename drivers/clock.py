"""Rebuilds the times at which a pad took its samples.

A pad samples evenly, but the host sees each sample late by an unknown delay: the USB poll, a
serial adapter's buffer, a busy processor. A delay is never negative, and a backlog is caught up,
so the samples that came soonest trace the pad's own clock. What is never caught up is a real gap.
The stream is cut into pieces at those gaps, and the pieces share one rate.

Arrivals alone cannot tell a 200 Hz pad polled every 4 ms from a 250 Hz pad that loses every fifth
sample, nor a lost sample from a resting pen that sends nothing. The ink can: a loss makes it jump.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paraph.drivers.samples import PenSample
from paraph.models.signature import Bools, Floats, Indices

USUAL_PERIOD_S = 0.005  # assumed where everything arrived at once
CLUMP_S = 0.0005  # samples closer than this were waiting together
NOISE_MM = 0.06  # a step this short says nothing about speed
JUMP = 1.4  # a step this many times its neighbours' length spans a lost sample
LONG_JUMP = 2.5  # the same for a gap of more than three samples, which might be a rest
WITNESSES = 4  # later arrivals that must stay late before a gap without a jump is believed
RATE_SPAN = 16  # samples over which the jitter of two arrivals is spread


@dataclass(frozen=True)
class Timeline:
    t_mono: Floats  # for each sample; never steps back
    period_s: float
    lost: Indices  # for each step between two samples, how many of ink went missing in it


@dataclass(frozen=True)
class _Stream:
    """Arrays for each sample, then for each step from one sample to the next."""

    arrival_mono: Floats
    timely: Bools  # the last of its clump, and so the least delayed
    inked: Bools
    pace: Floats  # the step's length over that of its neighbours; 1 outside strokes


def rebuild_clock(samples: Sequence[PenSample]) -> Timeline:
    """Use the pad's clock where it has a working one, else fit an even grid to the arrivals."""
    arrival_mono = np.maximum.accumulate([sample.arrival_mono for sample in samples])
    if len(samples) < 2:
        return Timeline(arrival_mono, USUAL_PERIOD_S, np.zeros(0, np.intp))
    down = np.array([sample.down for sample in samples])
    inked = down[1:] & down[:-1]
    timely = np.diff(arrival_mono, append=np.inf) > CLUMP_S
    stream = _Stream(arrival_mono, timely, inked, _pace(samples, inked))

    ticks = _counter_steps([sample.ticks for sample in samples])
    t_mono, period_s = _fit_arrivals(stream) if ticks is None else _fit_ticks(stream, ticks)

    numbers = _counter_steps([sample.sequence for sample in samples])
    missing = np.maximum(np.rint(np.diff(t_mono) / period_s) - 1, 0)
    if numbers is None:
        lost = missing * (stream.pace > np.where(missing > 3, LONG_JUMP, JUMP))
    else:  # bounded by the time that passed, in case the count restarted
        lost = np.clip(numbers - np.median(numbers), 0, missing + 1) * (down[1:] | down[:-1])
    return Timeline(t_mono, period_s, lost.astype(np.intp))


def _counter_steps(counts: list[int | None]) -> Floats | None:
    """None for a counter that is absent, or is declared but does not count."""
    if None in counts:
        return None
    steps = np.diff(np.array(counts, float))
    return steps if np.mean(steps > 0) > 0.75 else None


def _pace(samples: Sequence[PenSample], inked: Bools) -> Floats:
    steps_mm = np.abs(np.diff([complex(sample.x_mm, sample.y_mm) for sample in samples]))
    around = sliding_window_view(np.pad(steps_mm, 2, "reflect"), 5)[:, [0, 1, 3, 4]]
    return np.where(inked, steps_mm / np.maximum(np.median(around, axis=1), NOISE_MM), 1.0)


def _fit_ticks(stream: _Stream, steps: Floats) -> tuple[Floats, float]:
    usual = float(np.median(steps))
    tick_s = _rough_period_s(stream, np.minimum(steps / usual, 10)) / usual
    waited_s = np.diff(stream.arrival_mono)
    # While the pen is away the counter may wrap unseen, stop or restart.
    tolerance_s = np.where(waited_s > 0.05, 0.1, 3.0)
    cuts = (np.abs(steps * tick_s - waited_s) > tolerance_s) & ~(stream.inked & (steps < 2 * usual))
    ticks = _running(np.where(cuts, usual, steps))
    tick_s = _refine(stream, ticks, cuts, tick_s, usual * tick_s)
    return _place(stream, ticks * tick_s, cuts), usual * tick_s


def _fit_arrivals(stream: _Stream) -> tuple[Floats, float]:
    slots = np.arange(len(stream.arrival_mono), dtype=float)
    period_s = _rough_period_s(stream, np.clip(np.rint(stream.pace), 1, 4))
    for _ in range(3):
        cuts = _find_gaps(stream, period_s)
        period_s = _refine(stream, slots, cuts, period_s, period_s)
    return _place(stream, slots * period_s, cuts), period_s


def _rough_period_s(stream: _Stream, periods: Floats) -> float:
    """`periods` guesses how many periods each step took."""
    slots, lifts = _running(periods), _running(~stream.inked)
    timely = np.flatnonzero(stream.timely)
    later = np.searchsorted(timely, timely + min(RATE_SPAN, len(slots) // 2))
    first, last = timely[later < len(timely)], timely[later[later < len(timely)]]
    if not len(first):
        return USUAL_PERIOD_S
    waited_s = stream.arrival_mono[last] - stream.arrival_mono[first]
    periods_s = waited_s / np.maximum(slots[last] - slots[first], 1)
    # Some pads slow down or fall silent when the pen lifts.
    in_stroke = lifts[first] == lifts[last]
    if in_stroke.sum() >= 5:
        return max(float(np.median(periods_s[in_stroke])), CLUMP_S)
    return max(float(np.quantile(periods_s, 0.3)), CLUMP_S)


def _find_gaps(stream: _Stream, period_s: float) -> Bools:
    """The steps in which time passed that was never caught up."""
    steps = len(stream.inked)
    lag_s = _least_ahead(stream.arrival_mono - period_s * np.arange(steps + 1))
    rises = np.diff(lag_s) / period_s
    timely = np.flatnonzero(stream.timely)
    lifts = _running(~stream.inked)
    cuts = np.zeros(steps, bool)
    for step in np.flatnonzero(rises > 0.5):
        # The gap shows before a clump, but lies anywhere within it or, when the pad's own
        # queue overflowed, just after it.
        clump = np.searchsorted(timely, step + 1)
        end = timely[clump]
        start = max(step - 1, 0)
        pace = np.where(cuts[start : end + 1], 0, stream.pace[start : end + 1])
        lifted = step + np.flatnonzero(~stream.inked[step:end])
        if len(lifted):
            cuts[lifted[0]] = True
            cuts[start : end + 1] |= pace > LONG_JUMP
        elif pace.max() > JUMP:
            likeliest = np.argsort(-pace)[: max(round(rises[step]), 1)]
            cuts[start + likeliest[pace[likeliest] > JUMP]] = True
        elif clump + WITNESSES < len(timely) and lifts[timely[clump + WITNESSES]] == lifts[step]:
            cuts[step] |= rises[step] > (0.75 if end == step + 1 else 3)
    return cuts


def _refine(stream: _Stream, counts: Floats, cuts: Bools, count_s: float, period_s: float) -> float:
    """Seconds per count by least squares over the prompt arrivals, with an offset for each piece."""
    pieces = _running(cuts).astype(np.intp)
    for _ in range(2):
        delay_s = stream.arrival_mono - _least_nearby(
            stream.arrival_mono - counts * count_s, pieces
        )
        prompt = stream.timely & (delay_s - counts * count_s < 1.2 * period_s)
        piece, count = pieces[prompt], counts[prompt]
        centres = np.bincount(piece, count) / np.maximum(np.bincount(piece), 1)
        spread = count - centres[piece]
        # Two arrivals close together would say less than the rough guess does.
        if (spread @ spread) * (count_s / period_s) ** 2 < RATE_SPAN**2:
            break
        waited_s = stream.arrival_mono[prompt] - stream.arrival_mono[0]
        count_s = float(np.clip(spread @ waited_s / (spread @ spread), count_s / 2, count_s * 2))
    return count_s


def _least_nearby(lag_s: Floats, pieces: Indices) -> Floats:
    """The least lag within short blocks of each piece, which a wrong rate cannot tilt far."""
    starts = np.diff(pieces, prepend=-1) > 0
    starts[:: 4 * RATE_SPAN] = True
    least_s: Floats = np.minimum.reduceat(lag_s, np.flatnonzero(starts))[np.cumsum(starts) - 1]
    return least_s


def _place(stream: _Stream, elapsed_s: Floats, cuts: Bools) -> Floats:
    """Shift each piece to the latest time at which none of it arrives before it was taken."""
    starts = np.concatenate([[True], cuts])
    lag_s = np.minimum.reduceat(stream.arrival_mono - elapsed_s, np.flatnonzero(starts))
    t_mono: Floats = elapsed_s + _least_ahead(lag_s)[np.cumsum(starts) - 1]
    return t_mono


def _least_ahead(values: Floats) -> Floats:
    return np.minimum.accumulate(values[::-1])[::-1]


def _running(steps: Floats | Bools) -> Floats:
    return np.concatenate([[0.0], np.cumsum(steps)])
