"""A serial port or pseudo-terminal, through pyserial."""

import errno
import os
import select
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from paraph.drivers.transports import Chunk

READ_BYTES = 4096
FASTEST_LINE_BYTES_PER_S = 200_000  # fifteen times any pad's rate; limits a flood's CPU use


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Turn pyserial's errors for a vanished port or an unsupported speed into OSError."""
    try:
        yield
    except termios.error as error:
        raise OSError(*error.args) from error
    except ValueError as error:
        raise OSError(errno.EINVAL, str(error)) from error


def is_pseudo_terminal(path: str) -> bool:
    return os.path.realpath(path).startswith("/dev/pts/")


class SerialPort:
    def __init__(self, path: str, baud: int, odd_parity: bool, dtr: bool) -> None:
        self._port = serial.Serial(baudrate=baud, timeout=0, write_timeout=1, exclusive=True)
        self._port.port = path
        self._port.dtr = dtr
        if odd_parity and not is_pseudo_terminal(path):  # a pseudo-terminal may refuse parity
            self._port.parity = serial.PARITY_ODD
        with _as_os_error():
            self._port.open()
        # An FTDI adapter holds bytes back for 16 ms unless told not to; others lack the setting.
        with suppress(ValueError):
            self._port.set_low_latency_mode(True)
        self._earliest_read_mono = 0.0

    def read(self, timeout_s: float) -> list[Chunk]:
        if (too_soon_s := self._earliest_read_mono - time.monotonic()) > 0:
            time.sleep(too_soon_s)
        if not select.select([self._port], [], [], timeout_s)[0]:
            return []
        data = os.read(self._port.fileno(), READ_BYTES)
        if not data:
            raise OSError(errno.ENODEV, "the port has closed")
        arrival_mono = time.monotonic()
        self._earliest_read_mono = arrival_mono + len(data) / FASTEST_LINE_BYTES_PER_S
        return [Chunk(arrival_mono, data)]

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def set_baud(self, baud: int) -> None:
        with _as_os_error():
            self._port.baudrate = baud

    def close(self) -> None:
        self._port.close()
