"""Finds the lifts of a pen that goes on reporting contact in the air.

A stuck or worn tip reads one steady, low pressure wherever it is off the pad. A hand cannot hold a
light pressure that steady while it writes, and a sound pen hovers before it leaves the pad's range.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paraph.drivers.capture.samples import PenSample
from paraph.models.signature import Bools, Complexes, Floats, runs_of

STEADY_SAMPLES = 10
PROVING_SAMPLES = 24  # A coarse sensor can hold one value for STEADY_SAMPLES, but not for these.
NOISE = 0.03  # The pressure of a pen in the air stays within this share of the full scale.
EXACT = 0.001  # No hand keeps the pressure within this share while it moves.
MAX_AIR_PRESSURE = 0.3
MAX_AIR_SHARE = 0.5  # Above this share of the writing's pressure, ink and air look alike.
MOVING_MM = 1.5  # A pen that goes this far in a steady stretch is not resting.
MIN_LIFT_SAMPLES = 3  # A stroke's pressure passes through the air's level in fewer.
HOVER_SAMPLES = 48  # A pen that keeps within a third of NOISE for this long is not writing.


class HoverWatch:
    """Tells, sample by sample, a worn pen that is held over the pad from one that writes."""

    def __init__(self) -> None:
        self._pressures: deque[float] = deque(maxlen=HOVER_SAMPLES)

    def only_hovers(self, sample: PenSample) -> bool:
        if not sample.down or sample.pressure is None or sample.pressure >= MAX_AIR_PRESSURE:
            self._pressures.clear()
            return False
        self._pressures.append(sample.pressure)
        steady = max(self._pressures) - min(self._pressures) <= NOISE / 3
        return steady and len(self._pressures) == HOVER_SAMPLES


def with_true_lifts(samples: Sequence[PenSample], hovered: bool) -> Sequence[PenSample] | None:
    """Mark the samples that were taken in the air. Return None if the pen hides which they are.

    The samples begin with the first contact. `hovered` says that the pad reported hover before it.
    """
    down = np.array([sample.down for sample in samples])
    if np.count_nonzero(down) < STEADY_SAMPLES:
        return samples
    pressure = np.array([sample.pressure or 0.0 for sample in samples])
    at_mm = np.array([complex(sample.x_mm, sample.y_mm) for sample in samples])
    end = np.flatnonzero(down)[-1] + 1
    tail = slice(max(end - STEADY_SAMPLES, 0), end)
    hovers = np.array([sample.near for sample in samples]) & ~down
    varies = np.ptp(pressure[down]) > NOISE
    starts_alike = varies and np.ptp([*pressure[:STEADY_SAMPLES], *pressure[tail]]) <= NOISE
    # A pad without hover shows each sound lift as leaving, so there the start must agree too.
    ends_in_the_air = (
        (hovered or starts_alike)
        and down[tail].all()
        and np.ptp(pressure[tail]) <= NOISE
        and not hovers[end:].any()
    )
    held = _steady_stretches(at_mm, down, pressure, PROVING_SAMPLES, EXACT)
    stuck_to_the_end = ends_in_the_air and end < len(samples) and not hovers.any()
    if stuck_to_the_end:
        air, proven = pressure[tail], True
    elif len(held) and np.ptp(held) <= 2 * EXACT and held.max() < pressure.max() - NOISE / 2:
        air, proven = held[0], True
    else:
        noise = NOISE if ends_in_the_air else EXACT
        steady = _steady_stretches(at_mm, down, pressure, STEADY_SAMPLES, noise)
        if not len(steady):
            return samples
        air, proven = steady[0], False

    writing = down & ~_at_the_level_of(air, pressure, down)
    if not stuck_to_the_end and _is_coarse(pressure[writing]):
        return samples
    limit = MAX_AIR_SHARE * np.median(pressure[writing]) if writing.any() else 0.0
    if np.median(air) >= min(limit, MAX_AIR_PRESSURE):
        return None if proven else samples
    return [
        sample if kept == sample.down else sample._replace(down=False)
        for sample, kept in zip(samples, writing, strict=True)
    ]


def _steady_stretches(
    at_mm: Complexes, down: Bools, pressure: Floats, length: int, noise: float
) -> Floats:
    """Find where the pen moves at a steady, light pressure. Give each stretch's, lightest first."""
    if len(down) < length:
        return np.zeros((0, length))
    pressures = sliding_window_view(pressure, length)
    highest = pressures.max(axis=1)
    steady = (
        sliding_window_view(down, length).all(axis=1)
        & (np.abs(at_mm[length - 1 :] - at_mm[: 1 - length]) > MOVING_MM)
        & (highest - pressures.min(axis=1) <= noise)
        & (highest < MAX_AIR_PRESSURE)
    )
    stretches: Floats = pressures[steady][highest[steady].argsort()]
    return stretches


def _at_the_level_of(air: Floats, pressure: Floats, down: Bools) -> Bools:
    margin = max(float(np.ptp(air)), EXACT)
    level: Bools = down & (pressure >= air.min() - margin) & (pressure <= air.max() + margin)
    lifted = np.pad(~down, 1, constant_values=True)
    for run in runs_of(level):
        beside_a_lift = lifted[run.start] or lifted[run.stop + 1]
        level[run] = beside_a_lift or run.stop - run.start >= MIN_LIFT_SAMPLES
    return level


def _is_coarse(pressure: Floats) -> bool:
    """A sensor with few levels holds each of them in sound writing too."""
    if len(pressure) < STEADY_SAMPLES or np.ptp(np.quantile(pressure, [0.1, 0.9])) <= EXACT:
        return False
    return bool(np.mean(np.diff(pressure) == 0) > 0.5)
