"""Linux input events. Only changes are sent, so the decoder keeps the pen's state."""

import math
import struct
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from paraph.drivers.protocols.hid_pen import credible_size_mm, scale_from_ranges
from paraph.drivers.protocols.reports import PadDescription, PenReport, Scale
from paraph.drivers.status import PadError, PadFault

EVENT = struct.Struct("<HHi")  # type, code, value: an input_event without its time

EV_SYN, EV_KEY, EV_ABS = 0, 1, 3
SYN_REPORT, SYN_DROPPED = (EV_SYN, 0), (EV_SYN, 3)
ABS_X, ABS_Y, ABS_PRESSURE = (EV_ABS, 0), (EV_ABS, 1), (EV_ABS, 0x18)
ABS_TILT_X, ABS_TILT_Y = (EV_ABS, 0x1A), (EV_ABS, 0x1B)
BTN_TOOL_PEN, BTN_TOUCH = (EV_KEY, 0x140), (EV_KEY, 0x14A)
PEN_TOOLS = [(EV_KEY, code) for code in range(0x140, 0x145)]  # pen, rubber, brush, pencil, airbrush
AXES = (ABS_X, ABS_Y, ABS_PRESSURE, ABS_TILT_X, ABS_TILT_Y)


class Axis(NamedTuple):
    low: int
    high: int
    resolution: int  # counts per mm, or per radian; 0 if unknown


def scale_of(axes: Mapping[tuple[int, int], Axis]) -> Scale:
    x, y, pressure, tilt = (axes.get(code, Axis(0, 0, 0)) for code in AXES[:4])
    counts = x.high - x.low, y.high - y.low
    if min(counts) < 16:
        raise PadError(PadFault.UNSUPPORTED, "the input device has no absolute x and y; pick a pen")
    width_mm = counts[0] / (x.resolution or math.inf)
    size_mm = credible_size_mm(width_mm, counts[1] / (y.resolution or math.inf))
    span_deg = math.degrees((tilt.high - tilt.low) / (tilt.resolution or math.inf))
    scale = scale_from_ranges(x[:2], y[:2], size_mm, tilt[:2], span_deg)
    return msgspec.structs.replace(scale, max_pressure=pressure.high)


def pack(events: Mapping[tuple[int, int], int]) -> bytes:
    """Encode the events as one frame, ending with SYN_REPORT."""
    return b"".join(EVENT.pack(*code, value) for code, value in [*events.items(), (SYN_REPORT, 0)])


class EventDecoder:
    def __init__(self, pad: PadDescription) -> None:
        self._scale = pad.effective_scale()
        self._state = dict.fromkeys([ABS_X, ABS_Y, BTN_TOUCH, *PEN_TOOLS], 0)
        self._skipping = self._overflowed = False
        self.bad_reads = 0

    def feed(self, data: bytes) -> list[PenReport]:
        reports = []
        for event_type, event_code, value in EVENT.iter_unpack(data[: len(data) // 8 * 8]):
            code = event_type, event_code
            if code == SYN_DROPPED:
                self._skipping = self._overflowed = True
            elif self._skipping:  # the rest of a frame whose start is lost
                self._skipping = code != SYN_REPORT
            elif code == SYN_REPORT:
                reports.append(self._report())
                self._overflowed = False
            elif code in self._state or code in AXES:
                self._state[code] = value
        return reports

    def _report(self) -> PenReport:
        state = self._state
        down = bool(state[BTN_TOUCH])
        tilted = ABS_TILT_X in state or ABS_TILT_Y in state
        return PenReport(
            self._scale,
            state[ABS_X],
            state[ABS_Y],
            down,
            state.get(ABS_PRESSURE, 0 if self._scale.max_pressure else None),
            (state.get(ABS_TILT_X, 0), state.get(ABS_TILT_Y, 0)) if tilted else None,
            near=down or any(state[tool] for tool in PEN_TOOLS),
            after_overflow=self._overflowed,
        )
