"""A HID device through the kernel's hidraw node, which passes reports on unfiltered."""

import fcntl
import os
import select
import struct
import time
from contextlib import suppress

from paraph.drivers.protocols.hid_descriptor import MAX_DESCRIPTOR_BYTES
from paraph.drivers.transports import HIDRAW_QUEUE_REPORTS, Chunk

HIDIOCGRDESCSIZE = 0x80044801
HIDIOCGRDESC = 0x90044802
HIDIOCSFEATURE = 0xC0004806  # the report's length is added from bit 16 up
HIDIOCGFEATURE = 0xC0004807
MAX_REPORT_BYTES = 4096


class Hidraw:
    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            size = fcntl.ioctl(self._fd, HIDIOCGRDESCSIZE, bytes(4))
            request = bytearray(size + bytes(MAX_DESCRIPTOR_BYTES))
            fcntl.ioctl(self._fd, HIDIOCGRDESC, request)
        except OSError:
            self.close()
            raise
        self.descriptor = bytes(request[4 : 4 + struct.unpack("i", size)[0]])

    def read(self, timeout_s: float) -> list[Chunk]:
        reports: list[bytes] = []
        if select.select([self._fd], [], [], timeout_s)[0]:
            with suppress(BlockingIOError):
                while len(reports) <= HIDRAW_QUEUE_REPORTS:
                    reports.append(os.read(self._fd, MAX_REPORT_BYTES))
        arrival_mono = time.monotonic()
        return [Chunk(arrival_mono, report) for report in reports]

    def get_feature(self, report_id: int, length: int) -> bytes:
        report = bytearray([report_id]) + bytes(length - 1)
        return bytes(report[: fcntl.ioctl(self._fd, HIDIOCGFEATURE | length << 16, report)])

    def set_feature(self, report: bytes) -> None:
        fcntl.ioctl(self._fd, HIDIOCSFEATURE | len(report) << 16, bytearray(report))

    def close(self) -> None:
        os.close(self._fd)
