"""A simulated device wired straight to the real driver, on a simulated clock."""

import errno
import math

from paraph.drivers.capture.collector import Capture, CaptureFault
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.links import Chunk
from paraph.drivers.pad import LivePad, Pad
from paraph.drivers.reports import Description
from paraph.models.signature import Signature
from paraph.simulator.catalogue import make_device
from paraph.simulator.devices import Device, ReportDevice, SerialDevice
from paraph.simulator.faults import NO_FAULTS, Faults, disturb


class Wire:
    """A link of any kind to a device that answers at once."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._answers = b""

    def read(self, timeout_s: float) -> list[Chunk]:
        answers, self._answers = self._answers, b""
        return [Chunk(0.0, answers)] if answers else []

    def write(self, data: bytes) -> None:
        assert isinstance(self._device, SerialDevice)
        self._answers += self._device.receive(data)

    def set_baud(self, baud: int) -> None:
        """A wire has no speed."""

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
        """Nor has it anything to release."""


def connect(model: str, device: Device) -> Pad:
    found = device.description if isinstance(device, ReportDevice) else Description(model, model)
    return LivePad(Wire(device), found)


def pen_input(
    model: str, signature: Signature, start_mono: float = 0.0, faults: Faults = NO_FAULTS
) -> PenInput:
    """What the reader would post, all in one, for a signature begun at `start_mono`."""
    device = make_device(model)
    pad = connect(model, device)
    traffic = disturb(device.traffic(signature), faults)
    chunks = [Chunk(start_mono + at_s, data) for at_s, data in traffic]
    until_mono = chunks[-1].arrival_mono if chunks else start_mono
    return PenInput(pad.description.label, tuple(pad.decode(chunks)), until_mono)


def through_pad(
    model: str, signature: Signature, faults: Faults = NO_FAULTS
) -> Signature | CaptureFault:
    """The signature as captured from this model, ended by `finish`."""
    capture = Capture(0.0, pause_s=math.inf)
    capture.feed(pen_input(model, signature, 0.0, faults))
    return capture.finish()
