"""The simulated device for each pad model."""

from collections.abc import Callable

from paraph.drivers.catalogue.profiles import PROFILES, Protocol, check_model
from paraph.simulator.devices import Device, ReportDevice, SerialDevice
from paraph.simulator.report_devices import (
    EventPen,
    Intuos,
    Stu,
    fixed_layout_device,
    hid_pen_device,
)
from paraph.simulator.serial_devices import Framed, Topaz, WacomIV, WacomV

_DEVICES: dict[Protocol, Callable[[], Device]] = {
    Protocol.HID_PEN: hid_pen_device,
    Protocol.STU: Stu,
    Protocol.INTUOS: Intuos,
    Protocol.WACOM_IV: WacomIV,
    Protocol.WACOM_V: WacomV,
    Protocol.INPUT_EVENTS: EventPen,
}


def make_device(model: str) -> Device:
    """A device as it is just after being plugged in: a SerialDevice or a ReportDevice."""
    profile = PROFILES[check_model(model)]
    if profile.protocol is Protocol.FIXED_LAYOUT:
        return fixed_layout_device(model)
    if profile.protocol is Protocol.TOPAZ and profile.scale:
        return Topaz(profile.scale, profile.baud)
    return _DEVICES[profile.protocol]()


def on_line(device: Device) -> SerialDevice:
    if isinstance(device, ReportDevice):
        return Framed(device)
    assert isinstance(device, SerialDevice)
    return device
