"""The device nodes that could be a pad, as udev describes them. Nothing here opens one."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pyudev

from paraph.drivers.catalogue.profiles import Transport
from paraph.drivers.status import PadError, PadFault

USB_BUS = "0003"
_TRANSPORTS = {
    "usb": Transport.USB,
    "hidraw": Transport.HIDRAW,
    "input": Transport.EVDEV,
    "tty": Transport.SERIAL,
}


@dataclass(frozen=True)
class Node:
    """A file under /dev. One physical device usually has several."""

    transport: Transport
    path: str
    usb_id: str = ""
    serial: str = ""
    name: str = ""
    descriptor: bytes = b""
    device: str = ""  # equal for the nodes of one physical device
    interface: int = 0
    is_touch: bool = False  # the event node of a touchscreen or a touchpad


def list_nodes() -> list[Node]:
    devices = _context().list_devices()
    for subsystem in _TRANSPORTS:
        devices.match_subsystem(subsystem)
    # Filtering by name skips dozens of virtual consoles. This runs several times a second.
    for name in ("[0-9]*-*", "hidraw*", "event*", "ttyUSB*", "ttyACM*"):
        devices.match_sys_name(name)
    return list(_described(devices))


def node_at(path: Path) -> Node | None:
    """Describe the node at `path`. Return None if it is of a kind that no pad uses."""
    with suppress(pyudev.DeviceNotFoundError):
        if path.is_char_device():
            device = pyudev.Devices.from_device_number(_context(), "char", path.stat().st_rdev)
            if device.subsystem in _TRANSPORTS:
                return replace(_describe(device), path=str(path))
    return None


@cache
def _context() -> pyudev.Context:
    try:
        return pyudev.Context()
    except ImportError:
        message = "finding pads needs libudev; install libudev1"
        raise PadError(PadFault.UNSUPPORTED, message) from None


def _described(devices: pyudev.Enumerator) -> Iterator[Node]:
    for device in devices:
        if device.device_node and (device.subsystem != "input" or _is_pen_input(device)):
            with suppress(KeyError, OSError):  # unplugged while it was being looked at
                yield _describe(device)


def _describe(device: pyudev.Device) -> Node:
    transport = _TRANSPORTS[device.subsystem]
    node = Node(transport, device.device_node, device=device.sys_path)
    bus = USB_BUS
    if (hid := device.find_parent("hid")) is not None:
        bus, vendor, product = hid.properties["HID_ID"].split(":")
        raw = transport is Transport.HIDRAW
        node = replace(
            node,
            usb_id=f"{vendor[-4:]}:{product[-4:]}".lower(),
            serial=hid.properties.get("HID_UNIQ", ""),
            name=hid.properties.get("HID_NAME", ""),
            descriptor=Path(hid.sys_path, "report_descriptor").read_bytes() if raw else b"",
            device=hid.sys_path,
        )
    usb = device if transport is Transport.USB else device.find_parent("usb", "usb_device")
    if usb is not None and bus == USB_BUS:  # a Bluetooth pen's USB parent is just the adapter
        interface = device.find_parent("usb", "usb_interface")
        node = replace(
            node,
            usb_id=f"{_attribute(usb, 'idVendor')}:{_attribute(usb, 'idProduct')}",
            serial=_attribute(usb, "serial"),
            name=_attribute(usb, "product"),
            device=usb.sys_path,
            interface=0 if interface is None else int(interface.sys_name.rpartition(".")[2]),
        )
    if transport is Transport.EVDEV and (owner := device.parent) is not None:
        usb_id = f"{_attribute(owner, 'id/vendor')}:{_attribute(owner, 'id/product')}"
        kinds = (device.properties.get(f"ID_INPUT_{kind}") for kind in ("TOUCHSCREEN", "TOUCHPAD"))
        is_touch = "1" in kinds and not _is_pen_input(device)
        node = replace(node, usb_id=usb_id, name=_attribute(owner, "name"), is_touch=is_touch)
    return node


def _is_pen_input(device: pyudev.Device) -> bool:
    is_tablet = device.properties.get("ID_INPUT_TABLET") == "1"
    is_button_pad = device.properties.get("ID_INPUT_TABLET_PAD") == "1"
    return bool(is_tablet and not is_button_pad)


def _attribute(device: pyudev.Device, name: str) -> str:
    value: bytes = device.attributes.get(name) or b""
    return value.decode(errors="replace").strip()
