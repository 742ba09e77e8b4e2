"""The device's side of each protocol, without I/O.

A SerialDevice exchanges serial bytes. A ReportDevice sends whole reports and answers feature
requests, so it can run behind uhid or a USB gadget. `Framed` puts one on a serial port.
"""

import math
from abc import ABC, abstractmethod

from paraph.drivers.protocols.reports import PadDescription, PenReport, Scale
from paraph.drivers.transports import Chunk
from paraph.models.signature import Signature
from paraph.simulator.faults import NO_FAULTS, Faults, disturb
from paraph.simulator.fitting import fit
from paraph.simulator.pen_faults import with_pen_faults


class SimulatedDevice(ABC):
    scale: Scale
    rate_hz = 200.0
    queue_reports = math.inf  # how many reports the host keeps for a reader that has stalled
    pressure_limit = 0  # the highest count that a report can hold, if that is above the scale's

    @abstractmethod
    def encode(self, report: PenReport) -> bytes:
        """Return the bytes, if any, that the device sends for this report in its present mode."""

    def wait(self, seconds: float) -> None:  # noqa: B027
        """Let time pass in which the device sends nothing."""

    def sent(self, data: bytes) -> None:  # noqa: B027
        """Note that bytes which were encoded earlier leave now. A pad with a screen inks them."""

    def traffic(self, signature: Signature, faults: Faults = NO_FAULTS) -> list[Chunk]:
        """Encode a whole signature. Each chunk's time is in seconds from the start."""
        reports = with_pen_faults(
            fit(signature, self.scale, self.rate_hz),
            faults,
            self.rate_hz,
            pressure_limit=max(self.pressure_limit, self.scale.max_pressure),
        )
        sent = [
            Chunk(slot / self.rate_hz, data)
            for slot, report in enumerate(reports)
            if report and (data := self.encode(report))
        ]
        return disturb(sent, faults, self.queue_reports)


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
