"""The two framings used on serial lines. In both, only the first byte has bit 7 set.

`PacketDecoder` splits the fixed-length packets of Wacom's and Topaz's serial pads. The rest is the
framing of an STU in serial mode, which the simulator also uses for the other USB pads.
"""

import errno
import re
from abc import ABC, abstractmethod

from paraph.drivers.protocols.reports import PadDescription, PenReport
from paraph.drivers.transports import Chunk, SerialConnection

GET_FEATURE = 0x80
RESULT = 0x81
IDENTITY = 0x00  # an unused feature id, which the simulator answers with its PadDescription
ANSWER_S = 1.0
MAX_READS = 1000  # the most reads to wait for one answer, which may come byte by byte
MAX_BACKLOG = 1000
MARGIN = 0.1  # real pads report positions up to this share beyond their edges

_FRAME = re.compile(rb"[\x80-\xff][\x00-\x7f]*")


class PacketDecoder(ABC):
    def __init__(self, pad: PadDescription, packet_bytes: int) -> None:
        self._scale = pad.effective_scale()
        self._packet = re.compile(rb"[\x80-\xff][\x00-\x7f]{%d}" % (packet_bytes - 1))
        self._unfinished = re.compile(rb"[\x80-\xff][\x00-\x7f]{0,%d}\Z" % (packet_bytes - 2))
        self._packet_bytes = packet_bytes
        self._pending = b""
        self.bad_reads = 0

    def feed(self, data: bytes) -> list[PenReport]:
        stream = self._pending + data
        packets = self._packet.findall(stream)
        unfinished = self._unfinished.search(stream[1 - self._packet_bytes :])
        self._pending = unfinished.group() if unfinished else b""
        reports = [report for report in map(self._decode, packets) if report]
        reports = [report for report in reports if not report.near or self._on_pad(report)]
        if reports:
            self.bad_reads = 0
        elif len(stream) > len(packets) * self._packet_bytes + len(self._pending):
            self.bad_reads += 1  # stray bytes suggest that the port's speed is wrong
        return reports

    def _on_pad(self, report: PenReport) -> bool:
        limit = 1 + MARGIN
        return report.x <= self._scale.max_x * limit and report.y <= self._scale.max_y * limit

    @abstractmethod
    def _decode(self, packet: bytes) -> PenReport | None:
        """Decode one packet. Return None if it says nothing about the pen's position."""


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _crc_16_arc(data: bytes) -> bytes:
    crc = 0
    for byte in data:
        crc = crc >> 8 ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
    return crc.to_bytes(2, "little")


def frame(report: bytes, checked: bool = True) -> bytes:
    payload = report + _crc_16_arc(report) if checked else report
    count = -(-len(payload) * 8 // 7)
    bits = int.from_bytes(payload) << (count * 7 - len(payload) * 8)
    groups = (bits >> 7 * place & 0x7F for place in reversed(range(count)))
    return bytes([0x80 | checked << 6 | count >> 7, count & 0x7F, *groups])


class Deframer:
    """Extracts reports from serial bytes, dropping frames that are cut short or fail the CRC."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> list[bytes]:
        frames = _FRAME.findall(self._pending + data)
        self._pending = b""
        reports = []
        for one in frames:
            count = (one[0] & 0x3F) << 7 | int.from_bytes(one[1:2])
            whole = len(one) >= count + 2
            self._pending = b"" if whole else one
            if whole and (report := _unpack(one[2 : count + 2], bool(one[0] & 0x40))):
                reports.append(report)
        return reports


def _unpack(groups: bytes, checked: bool) -> bytes:
    bits = 0
    for group in groups:
        bits = bits << 7 | group
    length, padding = divmod(len(groups) * 7, 8)
    payload = (bits >> padding).to_bytes(length)
    if not checked:
        return payload
    return payload[:-2] if payload[-2:] == _crc_16_arc(payload[:-2]) else b""


class FramedConnection:
    """A FeatureConnection on a serial port. It keeps pen reports that arrive during an exchange."""

    def __init__(self, line: SerialConnection) -> None:
        self._line = line
        self._deframer = Deframer()
        self._backlog: list[Chunk] = []

    def read(self, timeout_s: float) -> list[Chunk]:
        backlog, self._backlog = self._backlog, []
        return backlog or self._reports(self._line.read(timeout_s))

    def get_feature(self, report_id: int, length: int) -> bytes:
        return self._exchange(bytes([GET_FEATURE, report_id]), report_id)[:length]

    def set_feature(self, report: bytes) -> None:
        self._exchange(report, RESULT)

    def close(self) -> None:
        self._line.close()

    def _reports(self, chunks: list[Chunk]) -> list[Chunk]:
        return [
            Chunk(chunk.arrival_mono, report)
            for chunk in chunks
            for report in self._deframer.feed(chunk.data)
        ]

    def _exchange(self, request: bytes, answer_id: int) -> bytes:
        self._line.write(frame(request))
        for _ in range(MAX_READS):
            if not (chunks := self._line.read(ANSWER_S)):
                break
            answer = None
            for chunk in self._reports(chunks):
                if chunk.data[0] == RESULT and any(chunk.data[1:2]):
                    raise BrokenPipeError(errno.EPIPE, "the pad refused a command")
                if chunk.data[0] == answer_id:
                    answer = chunk.data
                elif len(self._backlog) < MAX_BACKLOG:
                    self._backlog.append(chunk)
            if answer is not None:
                return answer
        raise TimeoutError(errno.ETIMEDOUT, "the pad does not answer")
