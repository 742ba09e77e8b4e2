"""Rebuilds the times at which a pad took its samples.

A pad samples evenly, but the host sees each sample late by an unknown delay: the USB poll, a
serial adapter's buffer, a busy processor. A delay is never negative, and a backlog is caught up,
so the least delayed samples show the pad's own clock. A delay that stays is a real gap.
The stream is cut into pieces at those gaps, and the pieces share one rate.

Arrivals alone cannot tell a 200 Hz pad polled every 4 ms from a 250 Hz pad that loses every fifth
sample, nor a lost sample from a resting pen that sends nothing. The ink can: a loss makes it jump.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paraph.drivers.capture.samples import PenSample
from paraph.models.signature import Bools, Floats, Indices

USUAL_PERIOD_S = 0.005  # assumed where everything arrived at once
CLUMP_S = 0.0005  # samples that arrive closer than this were buffered together: a clump
NOISE_MM = 0.06  # a step this short says nothing about speed
JUMP = 1.4  # a step this many times its neighbours' length spans a lost sample
LONG_JUMP = 2.5  # the same for a gap of more than three samples, which might be a rest
CONFIRMING_READS = 4  # later reads that must stay late to confirm a gap without a jump
AIR_JUMP_MM = 2.0  # a hovering pen's position is coarser than this only across a gap
JITTER_SAMPLES = 3
RATE_SPAN = 16  # samples over which the jitter of two arrivals is spread


@dataclass(frozen=True)
class Timeline:
    t_mono: Floats  # for each sample; never steps back
    period_s: float
    lost: Indices  # the number of ink samples lost in each step between two samples
    measured: bool = True  # False if the samples arrived together, so that the period is assumed


@dataclass(frozen=True)
class _Stream:
    """The first two arrays have an entry per sample, and the rest one per step between samples."""

    arrival_mono: Floats
    timely: Bools  # marks the last sample of each clump, which is the least delayed
    inked: Bools
    steps_mm: Floats
    pace: Floats  # the step's length over that of its neighbours; 1 outside strokes


def rebuild_clock(samples: Sequence[PenSample]) -> Timeline:
    """Use the pad's clock where it has a working one, else fit an even grid to the arrivals."""
    arrival_mono = np.maximum.accumulate([sample.arrival_mono for sample in samples])
    if len(samples) < 2:
        return Timeline(arrival_mono, USUAL_PERIOD_S, np.zeros(0, np.intp))
    down = np.array([sample.down for sample in samples])
    inked = down[1:] & down[:-1]
    timely = np.diff(arrival_mono, append=np.inf) > CLUMP_S
    steps_mm = np.abs(np.diff([complex(sample.x_mm, sample.y_mm) for sample in samples]))
    stream = _Stream(arrival_mono, timely, inked, steps_mm, _pace(steps_mm, inked))

    ticks = _counter_steps([sample.ticks for sample in samples])
    tick_s = None if ticks is None else samples[0].tick_s
    t_mono, period_s = _fit_arrivals(stream) if ticks is None else _fit_ticks(stream, ticks, tick_s)

    numbers = _counter_steps([sample.sequence for sample in samples])
    missing = np.maximum(np.rint(np.diff(t_mono) / period_s) - 1, 0)
    if numbers is None:
        lost = missing * (stream.pace > np.where(missing > 3, LONG_JUMP, JUMP))
    else:  # limit the loss by the time that passed, in case the counter restarted
        lost = np.clip(numbers - max(float(np.quantile(numbers, 0.1)), 1), 0, missing + 1)
        lost *= down[1:] | down[:-1]
    measured = tick_s is not None or len(_rate_spans(stream)[0]) > 0
    return Timeline(t_mono, period_s, lost.astype(np.intp), measured)


def has_gap_in_the_air(samples: Sequence[PenSample], least_s: float) -> bool:
    """Say whether samples were lost around a lift, where whole strokes may have gone with them.

    Many pads are silent while the pen is lifted. One that follows the pen through the air, and
    says when it leaves, is not: there a silence across which the pen jumps is a loss.
    """
    down, near = np.array([(sample.down, sample.near) for sample in samples]).T
    steps_mm = np.abs(np.diff([complex(sample.x_mm, sample.y_mm) for sample in samples]))
    before_mm, after_mm = np.append(0, steps_mm[:-1]), np.append(steps_mm[1:], 0)
    hovering = ~down[:-1] & np.append(False, ~down[:-2]) & (before_mm > 0) & (not near.all())
    followed = near[:-1] & near[1:] & (hovering | (down[:-1] & ~down[1:]))
    silent = np.diff([sample.arrival_mono for sample in samples]) > least_s
    jumped = steps_mm > AIR_JUMP_MM + LONG_JUMP * np.maximum(before_mm, after_mm)
    return bool((followed & silent & jumped).any())


def _counter_steps(counts: list[int | None]) -> Floats | None:
    """Return a counter's increments, or None if it is absent or does not advance."""
    if None in counts:
        return None
    steps = np.diff(np.array(counts, float))
    return steps if np.mean(steps > 0) > 0.75 else None


def _pace(steps_mm: Floats, inked: Bools) -> Floats:
    around = sliding_window_view(np.pad(steps_mm, 2, "reflect"), 5)[:, [0, 1, 3, 4]]
    return np.where(inked, steps_mm / np.maximum(np.median(around, axis=1), NOISE_MM), 1.0)


def _fit_ticks(stream: _Stream, steps: Floats, known_tick_s: float | None) -> tuple[Floats, float]:
    usual = float(np.median(steps))
    tick_s = known_tick_s or _rough_period_s(stream, np.minimum(steps / usual, 10)) / usual
    # While the pen is away the counter may restart, which looks like a leap. It may also stop or
    # wrap unseen. In each case the arrivals say how long the gap really was.
    waited_s = np.diff(stream.arrival_mono)
    leaps = steps * tick_s - waited_s > np.where(waited_s > 0.05, 0.1, 3.0)
    ticks = _running(np.where(leaps, usual, steps))
    for _ in range(2):
        cuts = leaps | _find_gaps(stream, ticks * tick_s, usual * tick_s, least_periods=10)
        tick_s = known_tick_s or _refine(stream, ticks, cuts, tick_s, usual * tick_s)
    return _place(stream, ticks * tick_s, cuts), usual * tick_s


def _fit_arrivals(stream: _Stream) -> tuple[Floats, float]:
    slots = np.arange(len(stream.arrival_mono), dtype=float)
    period_s = _rough_period_s(stream, np.ones(len(stream.inked)))
    # Heavy loss looks like a slower pad. Only with loss do long waits match jumps in the ink.
    waits = _waits_in_periods(stream)
    skipped = np.clip(np.rint(stream.pace) - 1, 0, 3)
    if _waits_make_jumps(stream, waits):
        period_s = _rough_period_s(stream, waits)
    elif _jumps_take_time(stream, skipped, period_s):
        period_s = _rough_period_s(stream, 1 + skipped)
    for _ in range(3):
        cuts = _find_gaps(stream, slots * period_s, period_s, least_periods=0.5)
        period_s = _refine(stream, slots, cuts, period_s, period_s)
    return _place(stream, slots * period_s, cuts), period_s


def _waits_in_periods(stream: _Stream) -> Floats:
    """Express each wait as a multiple of the short waits, assuming that there is no delay."""
    waits_s = np.diff(stream.arrival_mono)
    short_s = max(float(np.quantile(waits_s, 0.25)), CLUMP_S)
    waits: Floats = np.maximum(np.rint(waits_s / short_s), 1)
    return waits


def _waits_make_jumps(stream: _Stream, waits: Floats) -> bool:
    """Test whether the pen's speed is much steadier if long waits count as lost samples."""
    moving = stream.inked & (stream.steps_mm > NOISE_MM)
    pairs = moving[1:] & moving[:-1]
    changes = np.diff(np.log(np.maximum(stream.steps_mm, NOISE_MM)))[pairs]
    explained = np.diff(np.log(waits))[pairs]
    return bool(np.abs(changes - explained).sum() < 0.85 * np.abs(changes).sum())


def _jumps_take_time(stream: _Stream, skipped: Floats, period_s: float) -> bool:
    """Test whether jumps in the ink come with late clumps. Some sensors jump without loss."""
    timely = np.flatnonzero(stream.timely)
    in_stroke = np.diff(_running(~stream.inked)[timely]) == 0
    extra = np.diff(_running(skipped)[timely])[in_stroke]
    late = (np.diff(stream.arrival_mono[timely]) / period_s - np.diff(timely))[in_stroke]
    if np.count_nonzero(extra) < 5:
        return False
    spread = extra - extra.mean()
    return bool(spread @ np.clip(late, -4, 4) > 0.4 * (spread @ spread))


def _rough_period_s(stream: _Stream, periods: Floats) -> float:
    """Estimate the sampling period, given a guess at how many periods each step took."""
    slots, lifts = _running(periods), _running(~stream.inked)
    first, last = _rate_spans(stream)
    if not len(first):
        return USUAL_PERIOD_S
    waited_s = stream.arrival_mono[last] - stream.arrival_mono[first]
    periods_s = waited_s / np.maximum(slots[last] - slots[first], 1)
    # Some pads slow down or fall silent when the pen lifts.
    in_stroke = lifts[first] == lifts[last]
    if in_stroke.sum() >= 3:
        return max(float(np.median(periods_s[in_stroke])), CLUMP_S)
    return max(float(np.quantile(periods_s, 0.3)), CLUMP_S)


def _rate_spans(stream: _Stream) -> tuple[Indices, Indices]:
    """Pair each timely sample with a later one, far enough away to show the rate."""
    timely = np.flatnonzero(stream.timely[:-1])  # the last sample's delay cannot be known
    later = np.searchsorted(timely, timely + min(RATE_SPAN, len(stream.timely) // 2))
    return timely[later < len(timely)], timely[later[later < len(timely)]]


def _find_gaps(stream: _Stream, elapsed_s: Floats, period_s: float, least_periods: float) -> Bools:
    """Mark the steps after which all samples stay late. These are real gaps, not delays."""
    rises = np.diff(_least_ahead(stream.arrival_mono - elapsed_s)) / period_s
    # Jitter lets part of a gap show a few samples early.
    gaps = np.convolve(rises, np.ones(JITTER_SAMPLES + 1))[: len(rises)]
    timely = np.flatnonzero(stream.timely)
    lifts = _running(~stream.inked)
    cuts = np.zeros(len(rises), bool)
    for step in np.flatnonzero((rises > least_periods / 2) & (gaps > least_periods)):
        # The delay appears at the start of a clump, but the gap may be anywhere inside the
        # clump, or just after it if the kernel's queue overflowed.
        clump = np.searchsorted(timely, step + 1)
        end = timely[clump]
        alone = end == step + 1
        pace = stream.pace[step : end + (not alone)]
        confirming = np.count_nonzero(
            lifts[timely[clump : clump + CONFIRMING_READS]] == lifts[step]
        )
        lifted = step + np.flatnonzero(~stream.inked[step:end])
        if len(lifted):
            cuts[lifted[0]] = True
        elif confirming < (2 if alone else CONFIRMING_READS):
            # Too few reads follow to rule out a mere delay, so require a long jump.
            cuts[step + pace.argmax()] |= pace.max() > max(LONG_JUMP, gaps[step] / 3)
        elif pace.max() > JUMP:
            likeliest = np.argsort(-pace)[: max(round(rises[step]), 1)]
            cuts[step + likeliest[pace[likeliest] > JUMP]] = True
        elif confirming == CONFIRMING_READS:
            cuts[step] |= gaps[step] > (0.75 if alone else 3)
    return cuts


def _refine(stream: _Stream, counts: Floats, cuts: Bools, count_s: float, period_s: float) -> float:
    """Fit seconds per count by least squares over prompt arrivals, with an offset per piece."""
    pieces = _running(cuts).astype(np.intp)
    # Skip a clump that ends a piece, because no later sample shows how late it is.
    reliable = stream.timely & (np.append(~cuts, False) | np.roll(stream.timely, 1))
    for _ in range(2):
        delay_s = stream.arrival_mono - _least_nearby(
            stream.arrival_mono - counts * count_s, pieces
        )
        prompt = reliable & (delay_s - counts * count_s < 1.2 * period_s)
        piece, count = pieces[prompt], counts[prompt]
        centres = np.bincount(piece, count) / np.maximum(np.bincount(piece), 1)
        spread = count - centres[piece]
        # Keep the rough estimate if the arrivals span too little time to improve it.
        if (spread @ spread) * (count_s / period_s) ** 2 < RATE_SPAN**2:
            break
        waited_s = stream.arrival_mono[prompt] - stream.arrival_mono[0]
        count_s = float(np.clip(spread @ waited_s / (spread @ spread), count_s / 2, count_s * 2))
    return count_s


def _least_nearby(lag_s: Floats, pieces: Indices) -> Floats:
    """Take the least lag in short blocks of each piece, so that a wrong rate has little effect."""
    starts = np.diff(pieces, prepend=-1) > 0
    starts[:: 4 * RATE_SPAN] = True
    least_s: Floats = np.minimum.reduceat(lag_s, np.flatnonzero(starts))[np.cumsum(starts) - 1]
    return least_s


def _place(stream: _Stream, elapsed_s: Floats, cuts: Bools) -> Floats:
    """Shift each piece in time so that its least delayed sample has no delay."""
    starts = np.flatnonzero(np.concatenate([[True], cuts]))
    lengths = np.diff(starts, append=len(elapsed_s))
    lag_s = stream.arrival_mono - elapsed_s
    for early in range(JITTER_SAMPLES):  # these may really belong before the gap
        lag_s[starts[lengths > RATE_SPAN] + early] = np.inf
    shifts_s = _least_ahead(np.minimum.reduceat(lag_s, starts))
    t_mono: Floats = elapsed_s + np.repeat(shifts_s, lengths)
    return t_mono


def _least_ahead(values: Floats) -> Floats:
    return np.minimum.accumulate(values[::-1])[::-1]


def _running(steps: Floats | Bools) -> Floats:
    return np.concatenate([[0.0], np.cumsum(steps)])
