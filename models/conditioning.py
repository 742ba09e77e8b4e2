"""Turns the samples of any pad into one smooth, evenly timed trace.

Hover is dropped and each lift is bridged by a straight line, so that pads with and without hover
give the same trace. Only numpy is used, because scipy.signal would double the daemon's memory.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paraph.models.ink import Ink, ink_of
from paraph.models.signature import Bools, Channel, Complexes, Floats, Signature

RATE_HZ = 100.0
CUTOFF_HZ = 15.0


@dataclass(frozen=True, eq=False)
class Trace:
    """The pen from first contact to last, at `rate_hz`."""

    rate_hz: float
    position_mm: Complexes  # x + iy
    down: Bools
    channels: dict[Channel, Floats]  # pressure is 0 in a lift, and azimuth may leave 0 to 360

    @cached_property
    def along_mm(self) -> Floats:
        """The distance travelled up to each sample, including the lines that bridge lifts."""
        return np.append(0.0, np.cumsum(np.abs(np.diff(self.position_mm))))

    def line_mm(self, points: int) -> Complexes:
        """Resample the path at even steps along its length, which leaves out its timing."""
        return np.interp(np.linspace(0, self.along_mm[-1], points), self.along_mm, self.position_mm)


def condition(signature: Signature, max_lift_s: float = 0.3) -> Trace:
    """Return the signature with its own timing, but with lifts shortened to `max_lift_s`."""
    return trace_of(ink_of(signature, max_lift_s))


def trace_of(
    ink: Ink, rate_hz: float = RATE_HZ, cutoff_hz: float = CUTOFF_HZ, curved: bool = False
) -> Trace:
    """Bridge the lifts, by straight lines unless `curved`. Then low-pass and resample."""
    t_s, lifted = ink.t_s - ink.t_s[0], ink.lifted
    pad_grid_s, grid_s = _grid(t_s[-1], ink.period_s), _grid(t_s[-1], 1 / rate_hz)
    rows = [ink.position_mm.real, ink.position_mm.imag]
    for name, own in ink.channels.items():
        rows.append(np.unwrap(own, period=360) if name is Channel.AZIMUTH else own)
    even = np.array([np.interp(pad_grid_s, t_s, row) for row in rows])
    if curved:  # a cubic leaves and lands at the pen's velocity, so a lift adds no jerk
        steps_s = np.diff(t_s) + 1e-9
        weights = (~lifted + 1e-6) / steps_s
        velocity = np.diff(ink.position_mm) / steps_s
        slope = np.convolve(velocity * weights, [1, 1]) / np.convolve(weights, [1, 1])
        step = np.searchsorted(t_s[1:-1], pad_grid_s)
        gone = (pad_grid_s - t_s[step]) / steps_s[step]
        bulge = (1 - gone) * (slope[:-1] - velocity)[step] - gone * (slope[1:] - velocity)[step]
        bulge *= steps_s[step] * gone * (1 - gone)
        even[:2] += bulge.real, bulge.imag
    if Channel.PRESSURE in ink.channels:  # it is always the first channel
        even[2] *= in_contact(pad_grid_s, t_s, lifted, ink.period_s)
    x_mm, y_mm, *smooth = _low_pass(even, t_s[-1], cutoff_hz, len(grid_s))
    down = in_contact(grid_s, t_s, lifted, ink.period_s)
    return Trace(rate_hz, x_mm + 1j * y_mm, down, dict(zip(ink.channels, smooth, strict=True)))


def in_contact(at_s: Floats, t_s: Floats, lifted: Bools, period_s: float) -> Bools:
    """Return whether the pen is down at each of `at_s`. Strokes extend half a period each way."""
    lift_edges_s = np.column_stack([t_s[:-1] + period_s / 2, t_s[1:] - period_s / 2])[lifted]
    return np.equal(np.searchsorted(lift_edges_s.ravel(), at_s) % 2, 0)


def _grid(duration_s: float, period_s: float) -> Floats:
    return np.linspace(0.0, duration_s, max(round(duration_s / period_s), 2) + 1)


def _low_pass(rows: Floats, duration_s: float, cutoff_hz: float, count: int) -> Floats:
    """Apply a third-order Butterworth filter both ways, and resample to `count` points."""
    start, rise, length = rows[:, :1], rows[:, -1:] - rows[:, :1], rows.shape[1]
    rest = rows - start - rise * np.linspace(0, 1, length)
    spectrum = np.fft.rfft(np.hstack([rest, -rest[:, -2:0:-1]]))  # odd symmetry stops ringing
    frequency_hz = np.arange(length) / (2 * duration_s)
    spectrum *= (count - 1) / (length - 1) / (1 + (frequency_hz / cutoff_hz) ** 6)
    filtered: Floats = np.fft.irfft(spectrum, 2 * (count - 1))[:, :count]
    return filtered + start + rise * np.linspace(0, 1, count)
