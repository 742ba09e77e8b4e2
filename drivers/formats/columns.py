"""Checks and conversions that several formats use to build a `Signature` from columns."""

import numpy as np

from paraph.errors import InputError
from paraph.models.signature import MAX_DURATION_S, MAX_SAMPLES, Bools, Floats, Signature

MAX_VALUE = 1e19  # larger than any time stamp, even in nanoseconds since 1970
MAX_WIDTH_MM = 2000.0  # wider than any pad or screen
MAX_STEP_BACK_S = 0.05  # recorders' clocks step back by up to 25 ms in the corpora
# No pad samples faster than this, or 1000 times slower, so seconds and ms can be told apart.
SHORTEST_STEP_S = 0.00025
SLOWEST_CLOCK_STEP_S = 1000 * SHORTEST_STEP_S
LONGEST_STEP_S = 0.1  # pads report at 50 Hz or more, so a longer silence is a lift
SHORTEST_LIFT_S = 0.025  # 99 % of the lifts in the corpora take longer


def check_count(count: int) -> None:
    """Refuse an empty or oversized file before any work is spent on it."""
    if count == 0:
        raise InputError("bad_file", "it holds no samples")
    if count > MAX_SAMPLES:
        raise InputError("too_long", f"it holds more than the limit of {MAX_SAMPLES} samples")


def check_values(values: Floats) -> None:
    if not (np.isfinite(values).all() and np.abs(values).max() < MAX_VALUE):
        raise InputError("bad_file", "it holds a value that is not finite, or far too large")


def check_size(x_mm: Floats, y_mm: Floats) -> None:
    width_mm = max(np.ptp(x_mm), np.ptp(y_mm))
    if width_mm > MAX_WIDTH_MM:
        raise InputError(
            "bad_units",
            f"the ink would be {width_mm:.0f} mm across; scale x and y from counts to millimetres",
        )


def check_clock(t_s: Floats, max_step_back_s: float = MAX_STEP_BACK_S) -> None:
    """Let a clock jitter, but refuse samples that are out of order, or impossibly fast."""
    steps_s = np.diff(t_s)
    back = steps_s < 0
    if (steps_s < -max_step_back_s).any() or back.sum() > max(1, len(steps_s) / 10):
        raise InputError(
            "bad_file",
            f"time steps back at sample {steps_s.argmin() + 2}; put the samples in order of time",
        )
    if len(steps_s) and not steps_s.any():
        raise InputError("bad_units", "time never advances; check the column and the unit of time")
    if np.ptp(t_s) < SHORTEST_STEP_S * len(steps_s):
        raise InputError(
            "bad_units",
            f"its {len(t_s)} samples would take only {np.ptp(t_s):.2g} s; check the unit of time",
        )


def usual_step_s(t_s: Floats) -> float:
    """Return the clock's usual step, which reveals a wrong unit even in a short signature."""
    steps_s = np.diff(t_s)
    forward_s = steps_s[steps_s > 0]
    if not len(forward_s):
        return 0.0
    # Samples stamped on arrival come in clumps, whose median step is tiny in any unit.
    return float(forward_s.mean() if forward_s.sum() > MAX_DURATION_S else np.median(forward_s))


def elapsed(times: Floats) -> Floats:
    """Return the time since the first sample, treating a step backwards as no step."""
    lost = np.cumsum(np.minimum(np.diff(times, prepend=times[0]), 0.0))
    return np.maximum.accumulate(times - times[0] - lost)


def gaps(t_s: Floats) -> Bools:
    """Mark the steps that are so long that the pen must have been lifted."""
    steps_s = np.diff(t_s)
    usual_s = float(np.median(steps_s)) if len(steps_s) else 0.0
    return steps_s > max(LONGEST_STEP_S, 3 * usual_s)


def with_unmarked_lifts(signature: Signature) -> Signature:
    """Find the lifts of a file that has no column for them.

    A file with samples in the air shows its short lifts by those. In any other, only time does.
    """
    lifted = gaps(signature.t_s)
    if signature.down.all() and not lifted.all():
        lifted[~lifted] = _short_lifts(np.diff(signature.t_s)[~lifted])
    return with_lifts(signature, lifted)


def _short_lifts(steps_s: Floats) -> Bools:
    """Mark the silences that the clock's own unevenness cannot explain."""
    ordinary_s = steps_s[steps_s <= max(SHORTEST_LIFT_S, 3 * float(np.median(steps_s)))]
    # A browser leaves out slow points, so its longer ordinary steps must set the measure.
    longest_s = max(SHORTEST_LIFT_S, 3 * float(np.quantile(ordinary_s, 0.98)))
    # A host that stalls stamps the samples late, in a burst. They account for the silence.
    period_s = steps_s.mean()
    paced = np.append(np.flatnonzero(steps_s >= period_s / 2), len(steps_s))
    after = np.arange(1, len(steps_s) + 1)
    burst = paced[np.searchsorted(paced, after)] - after
    silences_s: Floats = steps_s - burst * period_s
    return silences_s > longest_s


def with_lifts(signature: Signature, lifted: Bools) -> Signature:
    """Insert a pen-up sample in the middle of each step of ink that `lifted` marks.

    Some formats hold samples in contact only, and `Signature` needs one between two strokes.
    """
    before = np.flatnonzero(lifted & signature.down[:-1] & signature.down[1:])
    columns = signature.columns()
    added = {name: values[before] for name, values in columns.items()}
    added["t_s"] = (signature.t_s[before] + signature.t_s[before + 1]) / 2
    for name in {"down", "pressure"} & added.keys():
        added[name] = np.zeros_like(added[name])
    merged = {name: np.insert(values, before + 1, added[name]) for name, values in columns.items()}
    return Signature(**merged, pad=signature.pad)
