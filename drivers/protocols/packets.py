"""The framing that the serial pads share: only a packet's first byte has bit 7 set."""

import re
from abc import ABC, abstractmethod

from paraph.drivers.reports import PenReport, Scale

MARGIN = 0.1  # of the area; real pads report a little beyond their edges


class PacketDecoder(ABC):
    def __init__(self, scale: Scale, packet_bytes: int) -> None:
        self._scale = scale
        self._packet = re.compile(rb"[\x80-\xff][\x00-\x7f]{%d}" % (packet_bytes - 1))
        self._unfinished = re.compile(rb"[\x80-\xff][\x00-\x7f]{0,%d}\Z" % (packet_bytes - 2))
        self._packet_bytes = packet_bytes
        self._pending = b""
        self.misfits = 0

    def feed(self, data: bytes) -> list[PenReport]:
        stream = self._pending + data
        packets = self._packet.findall(stream)
        unfinished = self._unfinished.search(stream[1 - self._packet_bytes :])
        self._pending = unfinished.group() if unfinished else b""
        reports = [report for report in map(self._decode, packets) if report]
        reports = [report for report in reports if not report.near or self._on_pad(report)]
        if reports:
            self.misfits = 0
        elif len(stream) > len(packets) * self._packet_bytes + len(self._pending):
            self.misfits += 1  # what a line at the wrong speed looks like
        return reports

    def _on_pad(self, report: PenReport) -> bool:
        limit = 1 + MARGIN
        return report.x <= self._scale.max_x * limit and report.y <= self._scale.max_y * limit

    @abstractmethod
    def _decode(self, packet: bytes) -> PenReport | None:
        """None for a packet that says nothing of where the pen is."""
