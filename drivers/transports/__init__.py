"""The interfaces that transports implement. Every call raises OSError once the device is gone."""

from typing import NamedTuple, Protocol


class Chunk(NamedTuple):
    """One HID report, or the bytes that a serial port had ready."""

    arrival_mono: float
    data: bytes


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
