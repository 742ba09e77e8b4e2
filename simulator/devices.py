"""The device's side of each protocol, without I/O.

A SerialDevice exchanges serial bytes. A ReportDevice sends whole reports and answers feature
requests, so it can run behind uhid or a USB gadget. `Framed` puts one on a serial port.
"""

from abc import ABC, abstractmethod

from paraph.drivers.protocols.reports import PadDescription, PenReport, Scale
from paraph.drivers.transports import Chunk
from paraph.models.signature import Signature
from paraph.simulator.fitting import fit


class SimulatedDevice(ABC):
    scale: Scale
    rate_hz = 200.0

    @abstractmethod
    def encode(self, report: PenReport) -> bytes:
        """Return the bytes, if any, that the device sends for this report in its present mode."""

    def traffic(self, signature: Signature) -> list[Chunk]:
        """Encode a whole signature. Each chunk's time is in seconds from the start."""
        reports = fit(signature, self.scale, self.rate_hz)
        reports.append(reports[-1]._replace(near=False))
        chunks = (Chunk(slot / self.rate_hz, self.encode(one)) for slot, one in enumerate(reports))
        return [chunk for chunk in chunks if chunk.data]


class SerialDevice(SimulatedDevice):
    @abstractmethod
    def receive(self, data: bytes) -> bytes:
        """Take any number of bytes from the host, and return the device's answer."""


class ReportDevice(SimulatedDevice):
    description: PadDescription  # gives the USB id, name and descriptor to enumerate with

    def get_feature(self, report_id: int) -> bytes | None:
        """Return the feature report, id first, or None to refuse."""
        return None

    def set_feature(self, report: bytes) -> bool:
        """Take a feature report, id first. Return False to refuse it."""
        return False
