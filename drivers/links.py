"""What a protocol may ask of a transport. Every call raises OSError once the device has gone."""

from typing import NamedTuple, Protocol


class Chunk(NamedTuple):
    """One report, or whatever a serial line had ready."""

    arrival_mono: float
    data: bytes


class Link(Protocol):
    def read(self, timeout_s: float) -> list[Chunk]:
        """What has arrived, as soon as there is any; nothing if the time runs out."""

    def close(self) -> None: ...


class SerialLink(Link, Protocol):
    def write(self, data: bytes) -> None: ...

    def set_baud(self, baud: int) -> None: ...


class FeatureLink(Link, Protocol):
    """HID feature reports, each starting with its id. BrokenPipeError is the device's refusal."""

    def get_feature(self, report_id: int, length: int) -> bytes: ...

    def set_feature(self, report: bytes) -> None: ...
