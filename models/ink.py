"""The samples in contact on an even clock, without what the pad or the moment added to them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paraph.errors import InputError
from paraph.models.signature import MAX_DURATION_S, Bools, Channel, Complexes, Floats, Signature

MIN_CONTACT_SAMPLES = 8
MIN_CONTACT_S = 0.1
SHORTEST_PERIOD_S = 0.001  # no pad is faster; this bounds the grid whatever the timestamps say
THINNED_PERIOD_S = 0.0105  # a little over 100 Hz's, so that a pad of just 200 Hz is halved
MAX_JITTER_S = 0.025  # the root mean square deviation from an even clock
JUMP_SPEEDS = 1.5  # no hand changes its velocity by this many brisk speeds in one sample,
JUMP_CHANGES = 4.0  # and by this many times as much as in the samples nearby
MAX_FALSE_SAMPLES = 6  # a longer run beside a jump is taken for writing
REST_S = 0.15  # a pen that only trembles for this long is resting
TREMOR_SHARE = 0.015  # tremor stays within this share of the signature's size,
TREMOR_S = 0.004  # and within what the pen covers in this time, which matters if letters are small
TAP_SHARE = 0.015  # a stroke shorter than this share of the longest one is a tap
LIFT_SPEED = 1.5  # a lift is crossed at this many mean speeds,
LIFT_SHARE = 0.1  # and lengthened by this share of the signature's size


@dataclass(frozen=True, eq=False)
class Ink:
    """Arrays have one entry per sample in contact."""

    t_s: Floats
    position_mm: Complexes  # x + iy
    stroke: Floats  # a number that changes at each lift
    channels: dict[Channel, Floats]  # only those that vary
    period_s: float

    @property
    def lifted(self) -> Bools:
        """Flag the steps between samples that cross a lift."""
        return np.not_equal(self.stroke[1:], self.stroke[:-1])

    @property
    def duration_s(self) -> float:
        return float(self.t_s[-1] - self.t_s[0])

    def only(self, kept: Bools) -> Self:
        """Keep these samples, unless too few would be left to judge."""
        if kept.all() or np.count_nonzero(kept) < MIN_CONTACT_SAMPLES:
            return self
        channels = {name: values[kept] for name, values in self.channels.items()}
        parts = self.t_s[kept], self.position_mm[kept], self.stroke[kept]
        return type(self)(*parts, channels, self.period_s)


def ink_of(signature: Signature, max_lift_s: float = 0.3) -> Ink:
    """Drop hover and false positions, even out the clock, and shorten lifts to `max_lift_s`."""
    _require_ink(signature)
    contact = np.flatnonzero(signature.down)
    lifted = np.diff(contact) > 1
    steps_s, period_s = even_steps(np.diff(signature.t_s[contact]), lifted, max_lift_s)
    columns = signature.pressure, signature.azimuth_deg, signature.altitude_deg
    held = {
        name: own[contact] for name, own in zip(Channel, columns, strict=True) if own is not None
    }
    ink = Ink(
        t_s=_running_sum(steps_s),
        position_mm=(signature.x_mm + 1j * signature.y_mm)[contact],
        stroke=_running_sum(lifted),
        channels={name: own for name, own in held.items() if np.ptp(own) > 0},
        period_s=max(period_s, SHORTEST_PERIOD_S),
    )
    # Some pads begin a stroke with the last one's end point.
    stale = lifted & (np.diff(ink.position_mm) == 0)
    return _without_false_positions(ink.only(np.append(True, ~stale)))


def _without_false_positions(ink: Ink) -> Ink:
    """Cut the strokes wherever the pen jumps, and drop the short pieces that lie off the path.

    A jump between two real pieces is a lift that the pad did not report.
    """
    lifted, jumped, at_mm = ink.lifted, _jumps(ink), ink.position_mm
    steps_mm, piece = np.abs(np.diff(at_mm)), _running_sum(jumped | lifted).astype(int)
    length_mm = np.bincount(piece[1:], steps_mm * ~(jumped | lifted))
    short = ((np.bincount(piece) <= MAX_FALSE_SAMPLES) | (length_mm == 0))[piece]
    if short.all():
        return ink
    jump_mm = np.full(piece[-1] + 1, np.inf)  # the least one at either end of each piece
    for side in piece[:-1], piece[1:]:
        np.minimum.at(jump_mm, side[jumped], steps_mm[jumped])
    off_mm = np.abs(at_mm - np.interp(ink.t_s, ink.t_s[~short], at_mm[~short]))
    reach_mm = np.abs(at_mm - at_mm[~short].mean())
    false = short & ((off_mm > 0.4 * jump_mm[piece]) | (reach_mm > 1.5 * reach_mm[~short].max()))
    unreported = jumped & ~false[1:] & ~false[:-1]
    return replace(ink, stroke=ink.stroke + _running_sum(unreported)).only(~false)


def _jumps(ink: Ink) -> Bools:
    """Flag the steps whose velocity is far from that of both their neighbours."""
    at_mm, steps_mm = ink.position_mm, np.diff(ink.position_mm)
    jumped: Bools = (steps_mm != 0) & ~ink.lifted
    if not jumped.any():
        return jumped
    velocity = steps_mm[jumped] / np.maximum(np.diff(ink.t_s)[jumped], ink.period_s)
    speed, changes = np.abs(velocity), np.abs(np.diff(np.concatenate([[0], velocity, [0]])))
    # Neither the few fastest steps nor a long rest's many slow ones may set the scale.
    fast = _quantile(speed, max(1 - 25 / len(speed), 0.7))
    brisk = _quantile(speed[speed >= fast / 10], 0.7)
    # In a flourish the velocity changes fast on both sides. Beside a jump, one side is calm.
    firsts = np.clip(np.arange(len(speed)) - 4, 0, max(len(changes) - 10, 0))
    calm = np.sort(changes.take(firsts[:, None] + np.arange(10), mode="clip"))[:, 3]
    # Jumps in a cluster leave no side calm, but no flourish crosses the signature in one step.
    centre_mm = complex(*(_quantile(own, 0.5) for own in (at_mm.real, at_mm.imag)))
    across = _quantile(np.abs(at_mm - centre_mm), 0.85) / ink.period_s
    limit = np.maximum(JUMP_SPEEDS * brisk, np.minimum(JUMP_CHANGES * calm, across))
    jumped[jumped.copy()] = np.minimum(changes[:-1], changes[1:]) - speed / 4 > limit
    return jumped


def steadied(ink: Ink) -> Ink:
    """Take out rests and stray taps, and give each lift the time that its length calls for.

    The clock then runs only while the hand writes, so a pause of any length leaves no mark.
    """
    ink = _with_true_landings(_thinned(ink))
    steps_mm, steps_s = np.abs(np.diff(ink.position_mm)), np.diff(ink.t_s)
    # The size goes by length of line, so that rests have no weight in it.
    weights = (steps_mm + 1e-12) / (steps_mm + 1e-12).sum()
    size_mm = np.sqrt(weights @ np.abs(ink.position_mm[1:] - weights @ ink.position_mm[1:]) ** 2)
    inked_mm = steps_mm[~ink.lifted]
    brisk_mm_s = inked_mm @ inked_mm / (inked_mm.sum() + 1e-12) / ink.period_s
    resting = _resting(ink, min(TREMOR_SHARE * size_mm, TREMOR_S * brisk_mm_s))
    # A pad that reports only changes shows a rest as a gap in time.
    written = ~ink.lifted & ~resting & (steps_s < REST_S) & (steps_s > 0)
    if not steps_mm[written].any():
        return ink
    speed_mm_s = steps_mm[written].sum() / steps_s[written].sum()
    ink = replace(ink, t_s=_running_sum(steps_s * written)).only(np.append(True, ~resting))
    ink = _without_stray_taps(ink)
    crossing_s, steps_s = np.abs(np.diff(ink.position_mm)) / speed_mm_s, np.diff(ink.t_s)
    steps_s = np.where(steps_s > 0, steps_s, np.clip(crossing_s, ink.period_s / 2, REST_S))
    lift_s = np.clip(crossing_s / LIFT_SPEED + LIFT_SHARE * size_mm / speed_mm_s, 0.02, 1.0)
    return replace(ink, t_s=_running_sum(np.where(ink.lifted, lift_s, steps_s)))


def _thinned(ink: Ink) -> Ink:
    """Bring a fast pad down to the corpora's rate, so that landings and rests are found alike."""
    stride = max(int(THINNED_PERIOD_S / ink.period_s), 1)
    in_stroke = np.arange(len(ink.t_s)) - np.searchsorted(ink.stroke, ink.stroke)
    thin = ink.only((in_stroke % stride == 0) | np.append(ink.lifted, True))
    return ink if thin is ink else replace(thin, period_s=stride * ink.period_s)


def _with_true_landings(ink: Ink) -> Ink:
    """Some pads begin a stroke where they last saw the pen in the air. Work back along the line."""
    at_mm, steps_mm, lifted = ink.position_mm.copy(), np.abs(np.diff(ink.position_mm)), ink.lifted
    loose = lifted[:-2] & ~lifted[1:-1] & ~lifted[2:] & (steps_mm[1:-1] > 1.3 * steps_mm[2:])
    at_mm[1:-2][loose] = (2 * at_mm[2:-1] - at_mm[3:])[loose]
    return replace(ink, position_mm=at_mm)


def _resting(ink: Ink, radius_mm: float) -> Bools:
    """Flag the steps inside any stretch of `REST_S` whose spread is under `radius_mm`.

    The pen is taken to rest before and after every signature, so that a real rest changes nothing.
    """
    steps = max(round(REST_S / ink.period_s), 2)
    held_mm = ink.position_mm.take(np.arange(-steps, len(ink.t_s) + steps), mode="clip")
    held_mm, mean = held_mm - held_mm.mean(), np.full(steps + 1, 1 / (steps + 1))
    squares, centres = (np.convolve(own, mean, "valid") for own in (np.abs(held_mm) ** 2, held_mm))
    covered = np.convolve(squares - np.abs(centres) ** 2 < radius_mm**2, np.ones(steps), "valid")
    return np.asarray((covered[1:-1] > 0) & ~ink.lifted)


def _without_stray_taps(ink: Ink) -> Ink:
    """Leave out dots before the first real stroke and after the last, which vary by attempt."""
    steps_mm = np.abs(np.diff(ink.position_mm)) * ~ink.lifted
    lengths_mm = np.bincount(ink.stroke[1:].astype(int), steps_mm)
    real = np.flatnonzero(lengths_mm >= TAP_SHARE * lengths_mm.max())
    return ink.only((ink.stroke >= real[0]) & (ink.stroke <= real[-1]))


def _running_sum(steps: Floats | Bools) -> Floats:
    return np.concatenate([[0.0], steps]).cumsum()


def _quantile(values: Floats, share: float) -> float:
    """This takes a tenth of the time of numpy's, which interpolates."""
    return float(np.sort(values)[int(share * len(values))])


def _require_ink(signature: Signature) -> None:
    if signature.duration_s > MAX_DURATION_S:
        raise InputError(
            "too_long",
            f"the signature lasts {signature.duration_s:.0f} s, over the limit of "
            f"{MAX_DURATION_S:.0f} s; sign again, or check that its times are in seconds",
        )
    inked_s = np.diff(signature.t_s)[signature.down[1:] & signature.down[:-1]]
    too_brief = len(inked_s) < MIN_CONTACT_SAMPLES or inked_s.sum() < MIN_CONTACT_S
    if too_brief or signature.ink_mm == 0:
        raise InputError("too_little_ink", "there is too little ink to judge; sign again")


def even_steps(steps_s: Floats, lifted: Bools, max_lift_s: float) -> tuple[Floats, float]:
    """Return the time steps without their jitter, and the pad's sampling period.

    Pads sample evenly, but the host's timestamps are uneven and would distort the speed. So only
    lifts and true gaps (lost samples, a resting pen) keep their own length. Timestamps that vary
    more than jitter can explain are kept, because a browser leaves out slow points.
    """
    inked_s = steps_s[~lifted]
    usual_s = _quantile(inked_s, 0.5)
    jitter_s = _quantile(np.abs(inked_s - usual_s), 0.9)
    late_s = np.where(lifted, 0.0, steps_s - usual_s)
    made_up_for = np.convolve(late_s, np.ones(3), "same") < usual_s / 2
    gap = (late_s > max(3 * jitter_s, usual_s / 2)) & ~made_up_for
    period_s = float(steps_s[~lifted & ~gap].mean())
    if period_s < SHORTEST_PERIOD_S / 2:  # samples came in bursts with one timestamp, not with gaps
        gap[:], period_s = False, float(inked_s.mean())
    even_s = np.where(gap, steps_s, period_s)
    if inked_s.min() > 0 and np.cumsum((steps_s - even_s)[~lifted]).std() > MAX_JITTER_S:
        even_s, period_s = steps_s.copy(), _quantile(inked_s, 0.1)
    even_s[lifted] = np.maximum(np.minimum(steps_s[lifted], max_lift_s), 2 * period_s)
    return even_s, period_s
