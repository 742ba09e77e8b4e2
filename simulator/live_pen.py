"""Turns pen positions that come at any rate, such as a mouse's, into a pad's even reports."""

import math
from typing import NamedTuple

from paraph.drivers.protocols.layout import CONTACT_PRESSURE
from paraph.drivers.protocols.reports import PenReport
from paraph.simulator.devices import SimulatedDevice

MAX_STEP_S = 0.1  # After a longer silence, the pen is taken to have rested or been away.
HOVER_REPORTS = 3  # A real pen hovers before it lands.


class PenPosition(NamedTuple):
    at_s: float  # on any clock that does not step back
    x: float  # from 0 at the left edge to 1 at the right
    y: float  # from 0 at the top edge to 1 at the bottom
    pressure: float  # from 0, in the air, to 1


class LivePen:
    def __init__(self, device: SimulatedDevice) -> None:
        self._device = device
        self._last = PenPosition(-math.inf, 0, 0, 0)
        self._reported_s = -math.inf

    def move(self, to: PenPosition) -> list[bytes]:
        """Return what the device sends while the pen goes there."""
        last, period_s = self._last, 1 / self._device.rate_hz
        self._last, sent = to, []
        if not 0 <= to.at_s - last.at_s <= MAX_STEP_S:
            sent += self._reappear(last, to)
            last = to._replace(at_s=self._reported_s, pressure=last.pressure)
        while (at_s := self._reported_s + period_s) < to.at_s:
            part = (at_s - last.at_s) / max(to.at_s - last.at_s, 1e-9)
            between = PenPosition(*(a + part * (b - a) for a, b in zip(last, to, strict=True)))
            in_stroke = last.pressure and to.pressure
            sent.append(
                self._encode(between if in_stroke else between._replace(pressure=last.pressure))
            )
            self._reported_s = at_s
        if bool(to.pressure) != bool(last.pressure):  # No landing or lift is too brief to report.
            sent.append(self._encode(to))
            self._reported_s += period_s
        return [data for data in sent if data]

    def _reappear(self, last: PenPosition, to: PenPosition) -> list[bytes]:
        """Bring the device's clock up to the report before `to`."""
        period_s, hover = 1 / self._device.rate_hz, [to._replace(pressure=0)] * HOVER_REPORTS
        sent = [] if last.pressure else [self._encode(last, near=False)]
        approach = [] if last.pressure else hover
        silent_s = to.at_s - self._reported_s - (len(sent) + len(approach) + 1) * period_s
        if 0 < silent_s < math.inf:
            self._device.wait(silent_s)
        self._reported_s = to.at_s - period_s
        return sent + [self._encode(one) for one in approach]

    def _encode(self, at: PenPosition, near: bool = True) -> bytes:
        scale = self._device.scale
        x, y, force = (min(max(share, 0), 1) for share in at[1:])
        pressure = max(round(force * scale.max_pressure), CONTACT_PRESSURE + 1) if force else 0
        x = scale.min_x + x * (scale.max_x - scale.min_x)
        y = scale.min_y + y * (scale.max_y - scale.min_y)
        return self._device.encode(
            PenReport(scale, round(x), round(y), bool(force), pressure, near=near)
        )
