"""Turns the samples of any pad into one smooth, evenly timed trace.

Hover is dropped and each lift is bridged by a straight line, so that pads with and without hover
give the same trace. Only numpy is used, because scipy.signal would double the daemon's memory.
"""

from dataclasses import dataclass

import numpy as np

from paraph.errors import InputError
from paraph.models.signature import MAX_DURATION_S, Bools, Complexes, Floats, Signature

RATE_HZ = 100.0
MIN_CONTACT_SAMPLES = 8
MIN_CONTACT_S = 0.1
SHORTEST_PERIOD_S = 0.001  # no pad is faster; this bounds the grid whatever the timestamps say
MAX_JITTER_S = 0.025  # the root mean square deviation from an even clock
_OPTIONAL = ("pressure", "azimuth_deg", "altitude_deg")


@dataclass(frozen=True, eq=False)
class Trace:
    """The pen from first contact to last, at `rate_hz`. A channel that never varied is None."""

    rate_hz: float
    position_mm: Complexes  # x + iy
    down: Bools
    pressure: Floats | None  # 0 during a lift
    azimuth_deg: Floats | None  # unwrapped, so it may leave 0 to 360
    altitude_deg: Floats | None
    pad: str

    @property
    def along_mm(self) -> Floats:
        """The distance travelled up to each sample, including the lines that bridge lifts."""
        return np.append(0.0, np.cumsum(np.abs(np.diff(self.position_mm))))

    def line_mm(self, points: int) -> Complexes:
        """Resample the path at even steps along its length, which leaves out its timing."""
        along_mm = self.along_mm
        return np.interp(np.linspace(0, along_mm[-1], points), along_mm, self.position_mm)


def condition(
    signature: Signature, rate_hz: float = RATE_HZ, cutoff_hz: float = 15.0, max_lift_s: float = 0.3
) -> Trace:
    """Even out the clock, bridge lifts (shortened to `max_lift_s`), low-pass and resample."""
    _require_ink(signature)
    contact = np.flatnonzero(signature.down)
    lifted = np.diff(contact) > 1  # one entry for each step between samples in contact
    steps_s, period_s = even_steps(np.diff(signature.t_s[contact]), lifted, max_lift_s)
    t_s = np.concatenate([[0.0], np.cumsum(steps_s)])
    pad_grid_s = _grid(t_s[-1], max(period_s, SHORTEST_PERIOD_S))
    grid_s = _grid(t_s[-1], 1 / rate_hz)

    channels = {
        name: values[contact]
        for name, values in signature.columns().items()
        if name in ("x_mm", "y_mm") or (name in _OPTIONAL and np.ptp(values[contact]) > 0)
    }
    if "azimuth_deg" in channels:
        channels["azimuth_deg"] = np.unwrap(channels["azimuth_deg"], period=360)
    even = {name: np.interp(pad_grid_s, t_s, values) for name, values in channels.items()}
    if "pressure" in even:
        even["pressure"] *= in_contact(pad_grid_s, t_s, lifted, period_s)
    filtered = _low_pass(np.array(list(even.values())), t_s[-1], cutoff_hz, len(grid_s))
    smooth = dict(zip(even, filtered, strict=True))
    return Trace(
        rate_hz=rate_hz,
        position_mm=smooth["x_mm"] + 1j * smooth["y_mm"],
        down=in_contact(grid_s, t_s, lifted, period_s),
        pressure=smooth.get("pressure"),
        azimuth_deg=smooth.get("azimuth_deg"),
        altitude_deg=smooth.get("altitude_deg"),
        pad=signature.pad,
    )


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
    usual_s = np.median(inked_s)
    jitter_s = np.quantile(np.abs(inked_s - usual_s), 0.9)
    late_s = np.where(lifted, 0.0, steps_s - usual_s)
    made_up_for = np.convolve(late_s, np.ones(3), "same") < usual_s / 2
    gap = (late_s > max(3 * jitter_s, usual_s / 2)) & ~made_up_for
    period_s = float(steps_s[~lifted & ~gap].mean())
    if period_s < SHORTEST_PERIOD_S / 2:  # samples came in bursts with one timestamp, not with gaps
        gap[:], period_s = False, float(inked_s.mean())
    even_s = np.where(gap, steps_s, period_s)
    if inked_s.min() > 0 and np.cumsum((steps_s - even_s)[~lifted]).std() > MAX_JITTER_S:
        even_s, period_s = steps_s.copy(), float(np.quantile(inked_s, 0.1))
    even_s[lifted] = np.maximum(np.minimum(steps_s[lifted], max_lift_s), 2 * period_s)
    return even_s, period_s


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
