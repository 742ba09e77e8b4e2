"""The simulated device for each pad model."""

from collections.abc import Callable

from paraph.drivers.catalogue.profiles import PROFILES, check_model
from paraph.drivers.protocols.topaz import TopazDecoder
from paraph.simulator import report_devices
from paraph.simulator.devices import ReportDevice, SerialDevice, SimulatedDevice
from paraph.simulator.serial_devices import Framed, Topaz, WacomIV, WacomV
from paraph.simulator.stu import Stu

_DEVICES: dict[str, Callable[[], SimulatedDevice]] = {
    "hid-pen": report_devices.hid_pen_device,
    "evdev": report_devices.EventPen,
    "wacom-stu": Stu,
    "wacom-intuos": report_devices.Intuos,
    "topaz-hsb": report_devices.TopazHsb,
    "epad": report_devices.EPad,
    "wacom-iv": WacomIV,
    "wacom-v": WacomV,
}


def make_device(model: str) -> SimulatedDevice:
    """Make a SerialDevice or a ReportDevice, in the state it has just after being plugged in."""
    model = check_model(model)
    profile = PROFILES[model]
    if model in _DEVICES:
        return _DEVICES[model]()
    if profile.decoder is TopazDecoder and profile.scale:
        return Topaz(profile.scale, profile.bauds[0])
    return report_devices.fixed_layout_device(model)


def as_serial_device(device: SimulatedDevice) -> SerialDevice:
    if isinstance(device, Stu):
        device.use_serial_port()
    if isinstance(device, ReportDevice):
        return Framed(device)
    assert isinstance(device, SerialDevice)
    return device
