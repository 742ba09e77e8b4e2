"""Opens and starts the configured pad, and turns system errors into advice."""

import errno
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from paraph.drivers.catalogue.discovery import find_pad
from paraph.drivers.catalogue.profiles import PROFILES, Transport
from paraph.drivers.catalogue.udev import Node
from paraph.drivers.pad import LivePad, Pad, start_on_serial
from paraph.drivers.protocols.reports import PadDescription
from paraph.drivers.recordings.files import read_recording
from paraph.drivers.screen.drawing import check_labels
from paraph.drivers.settings import RECORDING, PadSettings
from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports import Connection
from paraph.drivers.transports.hidraw import Hidraw
from paraph.drivers.transports.replay import RecordedPad
from paraph.drivers.transports.serial_port import SerialPort
from paraph.errors import InputError


def open_pad(settings: PadSettings) -> Pad:
    """Open the pad, or raise PadError. The caller must close `pad.connection`."""
    where = settings.path or "the pad"
    try:
        if settings.model == RECORDING:
            return _open_recording(Path(where))
        found = find_pad(settings)
        where = found.node.path
        return _start(found.node, found.model, settings)
    except OSError as error:
        raise explain(error, where) from error


def explain(error: OSError, where: str) -> PadError:
    if error.errno in (errno.EACCES, errno.EPERM):
        message = f"no permission to open {where}; install paraph's udev rules and replug the pad"
        return PadError(PadFault.FORBIDDEN, message)
    if error.errno in (errno.EBUSY, errno.EAGAIN):
        return PadError(PadFault.IN_USE, f"another program holds {where}; stop that program")
    if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO, errno.EIO, None):
        return PadError(PadFault.ABSENT, f"{where} is not there; plug the pad in")
    message = f"{where} does not answer ({error.strerror}); check the pad model, or replug it"
    return PadError(PadFault.NOT_RESPONDING, message)


def _open_recording(path: Path) -> Pad:
    path.stat()
    try:
        return RecordedPad(read_recording(path))
    except InputError as error:
        raise PadError(PadFault.UNSUPPORTED, error.message) from error


def _start(node: Node, model: str, settings: PadSettings) -> Pad:
    profile = PROFILES[model]
    found = PadDescription(model, node.name or model, size_mm=settings.size_mm)
    with ExitStack() as on_failure:
        if node.transport is Transport.SERIAL:
            bauds = [settings.baud] if settings.baud else profile.bauds
            # An STU needs DTR low. Older tablets need it high, as they may be powered by it.
            line = SerialPort(node.path, bauds[0], profile.odd_parity, not profile.has_serial_mode)
            on_failure.callback(line.close)
            pad = _start_at_any_speed(line, found, bauds[1:])
        else:
            connection, found = _open_node(node, msgspec.structs.replace(found, usb_id=node.usb_id))
            on_failure.callback(connection.close)
            pad = LivePad(connection, found)
        _check_labels(pad, settings)
        on_failure.pop_all()
    return pad


def _start_at_any_speed(line: SerialPort, found: PadDescription, next_bauds: Sequence[int]) -> Pad:
    for baud in next_bauds:
        with suppress(TimeoutError):
            return start_on_serial(line, found)
        line.set_baud(baud)
    return start_on_serial(line, found)


def _check_labels(pad: Pad, settings: PadSettings) -> None:
    try:
        if pad.display:
            check_labels(pad.display, settings)
    except InputError as error:
        raise PadError(PadFault.UNSUPPORTED, error.message) from error


def _open_node(node: Node, found: PadDescription) -> tuple[Connection, PadDescription]:
    if node.transport is Transport.HIDRAW:
        hidraw = Hidraw(node.path)
        return hidraw, msgspec.structs.replace(found, descriptor=hidraw.descriptor)
    if node.transport is Transport.USB:
        from paraph.drivers.transports.usb_hid import UsbHid

        return UsbHid(node.path), found
    try:
        from paraph.drivers.transports.event_node import EventNode
    except ImportError:
        raise PadError(
            PadFault.UNSUPPORTED, f"{node.name} needs python-evdev; install paraph[evdev]"
        ) from None
    event_node = EventNode(node.path)
    return event_node, msgspec.structs.replace(found, scale=event_node.scale)
