"""The ten-byte USB reports of the Intuos 1 to 5 and of the Cintiqs of their time."""

from paraph.drivers.protocols.layout import CONTACT_PRESSURE, MOUSE_REPORT_ID
from paraph.drivers.protocols.reports import PadDescription, PenReport, pen_left

PEN_REPORT_IDS = (0x02, 0x10)
REPORT_BYTES = 10
COARSE_PER_MM = 100  # the Intuos 1 and 2; later ones add a low bit to x and y


class IntuosDecoder:
    def __init__(self, pad: PadDescription) -> None:
        self._scale = pad.effective_scale()
        self._fine = pad.scale is not None and pad.scale.x_per_mm > COARSE_PER_MM
        self._pen_channel = 0
        self.bad_reads = 0

    def feed(self, data: bytes) -> list[PenReport]:
        if len(data) != REPORT_BYTES or data[0] not in PEN_REPORT_IDS:
            self.bad_reads += 0 < len(data) < REPORT_BYTES and data[0] in (MOUSE_REPORT_ID, 0x02)
            return []
        self.bad_reads = 0
        kind = data[1]
        channel = 0 if self._fine else kind & 1
        if kind & 0xFE in (0x80, 0x20):  # the pen has left, or is too far away for a position
            return [pen_left(self._scale)] if channel == self._pen_channel else []
        if kind & 0xFC == 0xC0 or kind >> 1 & 0x0F > 3:  # a tool's id, a puck, a wheel, rotation
            return []
        self._pen_channel = channel
        x, y = data[2] << 8 | data[3], data[4] << 8 | data[5]
        if self._fine:
            x, y = x << 1 | data[9] >> 1 & 1, y << 1 | data[9] & 1
        pressure = data[6] << 2 | data[7] >> 6
        if self._scale.max_pressure > 1023:
            pressure = pressure << 1 | kind & 1
        tilt = ((data[7] & 0x3F) << 1 | data[8] >> 7) - 64, (data[8] & 0x7F) - 64
        return [PenReport(self._scale, x, y, pressure > CONTACT_PRESSURE, pressure, tilt)]
