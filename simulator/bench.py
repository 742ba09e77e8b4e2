"""Connects a simulated device directly to the real driver, on a simulated clock."""

import errno
import math

from paraph.drivers.capture.collector import Capture, CaptureFault
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.catalogue.profiles import check_model
from paraph.drivers.pad import LivePad, Pad
from paraph.drivers.protocols.reports import PadDescription
from paraph.drivers.transports import Chunk
from paraph.models.signature import Signature
from paraph.simulator.catalogue import make_device
from paraph.simulator.devices import ReportDevice, SerialDevice, SimulatedDevice
from paraph.simulator.faults import NO_FAULTS, Faults


class LoopbackConnection:
    """A serial or feature connection to a simulated device, which answers at once."""

    def __init__(self, device: SimulatedDevice) -> None:
        self._device = device
        self._answers = b""

    def read(self, timeout_s: float) -> list[Chunk]:
        answers, self._answers = self._answers, b""
        return [Chunk(0.0, answers)] if answers else []

    def write(self, data: bytes) -> None:
        assert isinstance(self._device, SerialDevice)
        self._answers += self._device.receive(data)

    def set_baud(self, baud: int) -> None:
        pass

    def get_feature(self, report_id: int, length: int) -> bytes:
        assert isinstance(self._device, ReportDevice)
        if (report := self._device.get_feature(report_id)) is None:
            raise BrokenPipeError(errno.EPIPE, "refused")
        return report[:length]

    def set_feature(self, report: bytes) -> None:
        assert isinstance(self._device, ReportDevice)
        if not self._device.set_feature(report):
            raise BrokenPipeError(errno.EPIPE, "refused")

    def close(self) -> None:
        pass


def connect(model: str, device: SimulatedDevice) -> Pad:
    model = check_model(model)
    found = device.description if isinstance(device, ReportDevice) else PadDescription(model, model)
    return LivePad(LoopbackConnection(device), found)


def pen_input(
    model: str, signature: Signature, start_mono: float = 0.0, faults: Faults = NO_FAULTS
) -> PenInput:
    """Return the pen input of a whole signature that starts at `start_mono`."""
    device = make_device(model)
    pad = connect(model, device)
    traffic = device.traffic(signature, faults)
    chunks = [Chunk(start_mono + at_s, data) for at_s, data in traffic]
    until_mono = chunks[-1].arrival_mono if chunks else start_mono
    return pad.pen_input(pad.decode(chunks), until_mono)


def through_pad(
    model: str, signature: Signature, faults: Faults = NO_FAULTS
) -> Signature | CaptureFault:
    """Play a signature on a simulated pad of this model, and return what is captured."""
    capture = Capture(0.0, pause_s=math.inf)
    capture.feed(pen_input(model, signature, 0.0, faults))
    return capture.finish()
