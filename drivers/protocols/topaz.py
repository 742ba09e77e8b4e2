"""Topaz pads: five-byte packets, with no start-up and no clock.

An HSB puts a byte of unknown meaning before each packet, which is skipped like any stray byte.
"""

from paraph.drivers.protocols.framing import PacketDecoder
from paraph.drivers.protocols.reports import PadDescription, PenReport, pen_left

POSITION_TYPES = (0, 1, 4)
PRESSURE_TYPE = 7
NOWHERE = 0xFFF


class TopazDecoder(PacketDecoder):
    def __init__(self, pad: PadDescription) -> None:
        super().__init__(pad, packet_bytes=5)
        self._pressure: int | None = None  # stays None on the models that send none

    def _decode(self, packet: bytes) -> PenReport | None:
        packet_type, down = packet[0] >> 2 & 7, bool(packet[0] & 1)
        if packet_type == PRESSURE_TYPE:
            self._pressure = (packet[4] & 7) << 7 | packet[3]
        if packet_type not in POSITION_TYPES:
            return None
        x = (packet[2] & 0x1F) << 7 | packet[1]
        y = (packet[4] & 0x1F) << 7 | packet[3]
        if x == y == NOWHERE:
            return None if down else pen_left(self._scale)
        return PenReport(self._scale, x, y, down, self._pressure)
