"""The interfaces that transports implement. Every call raises OSError once the device is gone."""

from typing import NamedTuple, Protocol

# hidraw's ring has 64 places and keeps one free. When it is full, Linux drops each new report and
# leaves no sign of it: see hidraw_report_event in drivers/hid/hidraw.c.
HIDRAW_QUEUE_REPORTS = 63


class Chunk(NamedTuple):
    """One HID report, or the bytes that a serial port had ready."""

    arrival_mono: float
    data: bytes  # empty where a transport knows that reports were dropped


class Connection(Protocol):
    def read(self, timeout_s: float) -> list[Chunk]:
        """Wait for data and return it. Return an empty list if the time runs out."""

    def close(self) -> None: ...


class SerialConnection(Connection, Protocol):
    def write(self, data: bytes) -> None: ...

    def set_baud(self, baud: int) -> None: ...


class FeatureConnection(Connection, Protocol):
    """Exchanges HID feature reports, id first. A device's refusal raises BrokenPipeError."""

    def get_feature(self, report_id: int, length: int) -> bytes: ...

    def set_feature(self, report: bytes) -> None: ...
