"""The device's side of each protocol, without I/O.

A SerialDevice takes and gives bytes of a line. A ReportDevice gives whole reports and answers
feature requests, so it can stand behind uhid or a USB gadget; `Framed` puts one on a line.
"""

from abc import ABC, abstractmethod

from paraph.drivers.links import Chunk
from paraph.drivers.reports import Description, PenReport, Scale
from paraph.models.signature import Signature
from paraph.simulator.fitting import fit


class Device(ABC):
    scale: Scale
    rate_hz = 200.0

    @abstractmethod
    def encode(self, report: PenReport) -> bytes:
        """What the device sends for one look at the pen, in its present mode. May be nothing."""

    def traffic(self, signature: Signature) -> list[Chunk]:
        """A whole signature, each chunk with its time in seconds from the start."""
        reports = fit(signature, self.scale, self.rate_hz)
        reports.append(reports[-1]._replace(near=False))
        chunks = (Chunk(slot / self.rate_hz, self.encode(one)) for slot, one in enumerate(reports))
        return [chunk for chunk in chunks if chunk.data]


class SerialDevice(Device):
    @abstractmethod
    def receive(self, data: bytes) -> bytes:
        """Take any stretch of what the host writes, and give the answer."""


class ReportDevice(Device):
    description: Description  # its usb_id, name and descriptor are what it enumerates with

    def get_feature(self, report_id: int) -> bytes | None:
        """The report with its id first, or None to refuse."""
        return None

    def set_feature(self, report: bytes) -> bool:
        """Whether the report, with its id first, is accepted."""
        return False
