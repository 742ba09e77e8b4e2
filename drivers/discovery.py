"""Finds pads by what they are, never by the name that their node happens to have today.

Nothing here writes to a device, or opens one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from paraph.drivers.products import product_of
from paraph.drivers.profiles import PROFILES, Transport
from paraph.drivers.protocols.hid_pen import find_pens
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports.serial_port import is_pseudo_terminal

_Device = Any  # pyudev has no type hints


@dataclass(frozen=True)
class Node:
    """A device node and what the kernel knows of it. One device has several."""

    transport: Transport
    path: str
    usb_id: str = ""
    serial: str = ""
    name: str = ""
    descriptor: bytes = b""
    device: str = ""  # equal for the nodes of one physical device
    interface: int = 0


@dataclass(frozen=True)
class Candidate:
    node: Node
    model: str  # empty for a pad that cannot be used
    problem: PadError | None = None


def find_pad(settings: PadSettings) -> Candidate:
    """The one pad that the settings describe. Raises PadError."""
    if settings.path is None:
        return choose(settings, list_nodes())
    path = Path(settings.path).resolve(strict=True)
    if is_pseudo_terminal(str(path)):
        return choose(settings, [Node(Transport.SERIAL, str(path))])
    if path.is_char_device():
        device = _udev().Devices.from_device_number(_context(), "char", path.stat().st_rdev)
        if nodes := list(_nodes([device])):
            return choose(settings, [replace(nodes[0], path=str(path))])
    raise PadError(
        PadFault.UNSUPPORTED,
        f"{settings.path} is no serial port, hidraw, event or USB node; see `paraph pads`",
    )


def choose(settings: PadSettings, nodes: list[Node]) -> Candidate:
    usb_id = settings.usb_id and settings.usb_id.lower()
    nodes = [
        node
        for node in nodes
        if usb_id in (None, node.usb_id) and settings.serial in (None, node.serial)
    ]
    found = recognise(nodes, settings.model)
    if settings.model and not found and (settings.path or settings.usb_id or settings.serial):
        found = _on_trust(nodes, settings.model)
    usable = [candidate for candidate in found if not candidate.problem]
    if len(usable) > 1:
        names = ", ".join(f"{one.node.name} at {one.node.path}" for one in usable)
        raise PadError(
            PadFault.AMBIGUOUS, f"there are several pads ({names}); set usb_id or serial in [pad]"
        )
    if usable:
        return usable[0]
    for candidate in found or recognise(nodes):
        if candidate.problem:
            raise candidate.problem
    raise _absence(settings)


def _absence(settings: PadSettings) -> PadError:
    if settings.path:
        return PadError(
            PadFault.UNSUPPORTED,
            f"{settings.path} is not known to be {settings.model or 'a pad'}; "
            "set the right model in [pad], as `paraph pads` shows it",
        )
    serial_only = settings.model and PROFILES[settings.model].transport is Transport.SERIAL
    unnamed = serial_only and not (settings.usb_id or settings.serial)
    return PadError(
        PadFault.ABSENT,
        f"no {settings.model or 'known'} pad is plugged in; plug one in"
        + (", or give its port's path in [pad]" if unnamed else ""),
    )


def recognise(nodes: list[Node], model: str | None = None) -> list[Candidate]:
    """The best way to read each device that is a pad, or of this model."""
    best: dict[str, Candidate] = {}
    for node in sorted(nodes, key=lambda node: (node.transport is Transport.EVDEV, node.interface)):
        candidate = _recognise(node)
        if candidate is None or not _is_model(candidate, model):
            continue
        held = best.get(node.device or node.path)
        if held is None or (held.problem and held.model and not candidate.problem):
            best[node.device or node.path] = candidate
    return list(best.values())


def _is_model(candidate: Candidate, model: str | None) -> bool:
    return model in (None, candidate.model)


def _recognise(node: Node) -> Candidate | None:
    product = product_of(node.usb_id, node.serial)
    if product and product.refusal:
        problem = f"the {product.name} is not supported: {product.refusal}"
        return Candidate(node, "", PadError(PadFault.UNSUPPORTED, problem))
    if node.transport is Transport.EVDEV:
        return Candidate(node, "evdev")
    if product and product.model != "hid-pen":
        node = replace(node, name=product.name)
        wanted = Transport.SERIAL if product.serial_mode else PROFILES[product.model].transport
        if node.transport is wanted:
            return Candidate(node, product.model)
        if node.transport is not Transport.USB:
            return None
        problem = (
            f"the {product.name} is plugged in, but the kernel made no {wanted.name.lower()} "
            "node for it; replug it without a hub, and see `dmesg`"
        )
        return Candidate(node, product.model, PadError(PadFault.NOT_RESPONDING, problem))
    return Candidate(node, "hid-pen") if _has_pen(node.descriptor) else None


def _on_trust(nodes: list[Node], model: str) -> list[Candidate]:
    """Unknown devices that the configuration singles out and declares to be of this model."""
    transport = PROFILES[model].transport
    return [
        Candidate(node, model)
        for node in nodes
        if not ((product := product_of(node.usb_id, node.serial)) and product.refusal)
        and (
            (node.transport is transport and node.interface == 0 and model != "hid-pen")
            or (node.transport is Transport.SERIAL and _speaks_serial(model, node))
        )
    ]


def _speaks_serial(model: str, node: Node) -> bool:
    serial = PROFILES[model].transport is Transport.SERIAL
    return serial or model == "wacom-stu" or is_pseudo_terminal(node.path)


@lru_cache(maxsize=32)
def _has_pen(descriptor: bytes) -> bool:
    return bool(find_pens(descriptor))


def _udev() -> Any:
    import pyudev

    return pyudev


@cache
def _context() -> Any:
    try:
        return _udev().Context()
    except ImportError:
        raise PadError(
            PadFault.UNSUPPORTED, "finding pads needs libudev; install libudev1"
        ) from None


def list_nodes() -> list[Node]:
    devices = _context().list_devices()
    for subsystem in ("usb", "hidraw", "input", "tty"):
        devices.match_subsystem(subsystem)
    # The names spare a look at each of the dozens of virtual consoles, several times a second.
    for name in ("[0-9]*-*", "hidraw*", "event*", "ttyUSB*", "ttyACM*"):
        devices.match_sys_name(name)
    return list(_nodes(devices))


def _nodes(devices: Any) -> Iterator[Node]:
    for device in devices:
        try:
            if device.device_node and (node := _describe(device)):
                yield node
        except (KeyError, OSError):  # unplugged while it was being looked at
            continue


def _describe(device: _Device) -> Node | None:
    transport = {
        "usb": Transport.USB,
        "hidraw": Transport.HIDRAW,
        "input": Transport.EVDEV,
        "tty": Transport.SERIAL,
    }.get(device.subsystem)
    if transport is None or (transport is Transport.EVDEV and not _is_pen_input(device)):
        return None
    node = Node(transport, device.device_node, device=device.sys_path)
    if hid := device.find_parent("hid"):
        _, vendor, product = hid.properties["HID_ID"].split(":")
        raw = transport is Transport.HIDRAW
        node = replace(
            node,
            usb_id=f"{vendor[-4:]}:{product[-4:]}".lower(),
            serial=hid.properties.get("HID_UNIQ", ""),
            name=hid.properties.get("HID_NAME", ""),
            descriptor=Path(hid.sys_path, "report_descriptor").read_bytes() if raw else b"",
            device=hid.sys_path,
        )
    if usb := device if transport is Transport.USB else device.find_parent("usb", "usb_device"):
        interface = device.find_parent("usb", "usb_interface")
        node = replace(
            node,
            usb_id=f"{_attribute(usb, 'idVendor')}:{_attribute(usb, 'idProduct')}",
            serial=_attribute(usb, "serial"),
            name=_attribute(usb, "product"),
            device=usb.sys_path,
            interface=int(interface.sys_name.rpartition(".")[2]) if interface else 0,
        )
    if transport is Transport.EVDEV:
        owner = device.parent
        usb_id = f"{_attribute(owner, 'id/vendor')}:{_attribute(owner, 'id/product')}"
        node = replace(node, usb_id=usb_id, name=_attribute(owner, "name"))
    return node


def _is_pen_input(device: _Device) -> bool:
    properties = device.properties
    return (
        device.sys_name.startswith("event")
        and properties.get("ID_INPUT_TABLET") == "1"
        and properties.get("ID_INPUT_TABLET_PAD") != "1"  # the buttons beside the surface
    )


def _attribute(device: _Device, name: str) -> str:
    value: bytes = device.attributes.get(name) or b""
    return value.decode(errors="replace").strip()
