"""Reports over a serial line, framed as an STU frames them in its serial mode.

The simulator's pseudo-terminal carries the reports of the other USB pads in the same frames.
"""

import errno
import re

from paraph.drivers.links import Chunk, SerialLink

GET_FEATURE = 0x80
RESULT = 0x81
IDENTITY = 0x00  # no HID feature has this id; the simulator answers with what USB would tell
ANSWER_S = 1.0
MAX_READS = 500  # while waiting for one answer
MAX_BACKLOG = 1000

_FRAME = re.compile(rb"[\x80-\xff][\x00-\x7f]*")


def _crc_16_arc(data: bytes) -> bytes:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc.to_bytes(2, "little")


def frame(report: bytes, checked: bool = True) -> bytes:
    payload = report + _crc_16_arc(report) if checked else report
    count = -(-len(payload) * 8 // 7)
    bits = int.from_bytes(payload) << (count * 7 - len(payload) * 8)
    groups = (bits >> 7 * place & 0x7F for place in reversed(range(count)))
    return bytes([0x80 | checked << 6 | count >> 7, count & 0x7F, *groups])


class Deframer:
    """Drops what is cut short or fails its check, and holds less than one frame."""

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


class FramedLink:
    """A FeatureLink over a serial one. Pen reports can arrive in the middle of an exchange."""

    def __init__(self, line: SerialLink) -> None:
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
