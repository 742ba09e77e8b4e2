"""The simulator's devices, put behind the kernel's own drivers."""

import os
import select
import struct
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from paraph.simulator.catalogue import make_device
from tests.rig import wait_for
from tests.vm.guest.system import qemu, run


class KernelPad:
    """A subclass connects `_port`, on which the host's requests come, and answers them."""

    def __init__(self, model):
        self.model = model
        self._server = None

    def __enter__(self):
        self.plug()
        return self

    def __exit__(self, *_):
        self.unplug()

    def plug(self):
        self.device = make_device(self.model)
        self._unplugging = threading.Event()
        self._port = self._connect()
        self._server = threading.Thread(target=self._serve, daemon=True)
        self._server.start()

    def unplug(self):
        if self._server:
            self._unplugging.set()
            self._server.join()
            self._server = None
            self._disconnect()

    def play(self, signature, share=1.0):
        traffic = self.device.traffic(signature)
        self.send(traffic[: round(len(traffic) * share)])

    def send(self, traffic):
        # A real pad does not wait for the box's one processor.
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
        start_mono = time.monotonic() - traffic[0].arrival_mono
        for at_s, data in traffic:
            time.sleep(max(start_mono + at_s - time.monotonic(), 0))
            self.device.sent(data)
            self._send(data)
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))

    def _serve(self):
        while not self._unplugging.is_set():
            if select.select([self._port], [], [], 0.2)[0]:
                self._answer()

    def _send(self, data):
        os.write(self._port, data)

    def _answer(self):
        self._send(self.device.receive(os.read(self._port, 4096)))

    def _disconnect(self):
        os.close(self._port)


class UhidPad(KernelPad):
    """A HID device on no bus, which gets a hidraw and an event node. See linux/uhid.h."""

    GET, GET_REPLY, CREATE, INPUT, SET, SET_REPLY = range(9, 15)
    BUS_USB = 3

    def _connect(self):
        found = self.device.description
        ids = (int(part, 16) for part in found.usb_id.split(":"))
        fields = found.name.encode(), len(found.descriptor), self.BUS_USB, *ids
        port = os.open("/dev/uhid", os.O_RDWR)
        os.write(port, struct.pack("<I256sHHII8x", self.CREATE, *fields) + found.descriptor)
        return port

    def _send(self, data):
        os.write(self._port, struct.pack("<IH", self.INPUT, len(data)) + data)

    def _answer(self):
        event = os.read(self._port, 8192)
        kind, ticket, report_id, length = struct.unpack_from("<IIBxH", event)
        if kind == self.GET:
            report = self.device.get_feature(report_id) or b""
            head = struct.pack("<IIHH", self.GET_REPLY, ticket, not report, len(report))
            os.write(self._port, head + report)
        elif kind == self.SET:
            refused = not self.device.set_feature(event[12 : 12 + length])
            os.write(self._port, struct.pack("<IIH", self.SET_REPLY, ticket, refused))


class TouchScreen(UhidPad):
    """One finger with a tip and a position, as a till's own screen has."""

    DESCRIPTOR = bytes.fromhex(
        "050d 0904 a101 0922 a102 0942 1500 2501 7501 9501 8102 9507 8103"
        "0501 0930 0931 26ff0f 7510 9502 8102 c0 c0"
    )

    def _connect(self):
        self.device.description = replace(self.device.description, descriptor=self.DESCRIPTOR)
        return super()._connect()


class Gadget:
    """A USB device with one function, on a controller whose cable leads back to this kernel."""

    FOLDER = Path("/sys/kernel/config/usb_gadget/pad")

    def __init__(self, usb_id, function):
        run("modprobe -a dummy_hcd libcomposite")
        self._function = self.FOLDER / "functions" / function
        self._link = self.FOLDER / "configs/c.1" / function
        self._link.parent.mkdir(parents=True)
        self._function.mkdir()
        self._link.symlink_to(self._function)
        for name, value in zip(("idVendor", "idProduct"), usb_id.split(":"), strict=True):
            (self.FOLDER / name).write_text(f"0x{value}")

    def plug(self):
        (self.FOLDER / "UDC").write_text("dummy_udc.0")

    def unplug(self):
        (self.FOLDER / "UDC").write_text("\n")

    def remove(self):
        self._link.unlink()
        for folder in (self._link.parent, self._function, self.FOLDER):
            folder.rmdir()


class SerialGadgetPad(KernelPad):
    """A serial pad behind an adapter that the kernel's cdc_acm drives."""

    USB_ID = "1209:0004"

    def _connect(self):
        self._gadget = Gadget(self.USB_ID, "acm.pad")
        port = os.open("/dev/ttyGS0", os.O_RDWR | os.O_NOCTTY)
        tty.setraw(port)
        self._gadget.plug()
        return port

    def _disconnect(self):
        self._gadget.unplug()
        super()._disconnect()
        self._gadget.remove()


class FtdiPad(KernelPad):
    """A Topaz BSB: QEMU's FTDI adapter, with the serial number that tells it from any other."""

    def _connect(self):
        plug_adapter("adapter", serial="TOPAZBSB1")
        return os.open("/dev/virtio-ports/adapter", os.O_RDWR)

    def _disconnect(self):
        unplug_adapter()
        super()._disconnect()


def plug_adapter(chardev, **properties):
    properties["always-plugged"] = True
    qemu("device_add", driver="usb-serial", id="ftdi", chardev=chardev, **properties)
    run("udevadm wait --timeout 60 /dev/ttyUSB0")


def unplug_adapter():
    qemu("device_del", id="ftdi")
    wait_for(lambda: not Path("/dev/ttyUSB0").exists(), "the adapter to go")


class UsbPad(KernelPad):
    """A USB HID device that answers each control request live. See linux/usb/functionfs.h."""

    FOLDER = Path("/run/pad")
    SETUP_EVENT = 4
    GET_REPORT, GET_DESCRIPTOR, SET_REPORT = (0xA1, 1), (0x81, 6), (0x21, 9)

    def _connect(self):
        self._gadget = Gadget(self.device.description.usb_id, "ffs.pad")
        run(f"mount --mkdir -t functionfs pad {self.FOLDER}")
        port = os.open(self.FOLDER / "ep0", os.O_RDWR)
        interface = bytes([9, 4, 0, 0, 1, 3, 0, 0, 0])
        report_bytes = len(self.device.description.descriptor)
        hid = struct.pack("<2BH3BH", 9, 0x21, 0x0111, 0, 1, 0x22, report_bytes)
        interrupt_in = struct.pack("<4BHB", 7, 5, 0x81, 3, 64, 4)
        both_speeds = (interface + hid + interrupt_in) * 2
        os.write(port, struct.pack("<5I", 3, 20 + len(both_speeds), 0b11, 3, 3) + both_speeds)
        os.write(port, struct.pack("<4I", 2, 16, 0, 0))  # no strings
        self._endpoint = os.open(self.FOLDER / "ep1", os.O_RDWR)
        self._gadget.plug()
        return port

    def _send(self, data):
        os.write(self._endpoint, data)

    def _answer(self):
        *request, report_id, length, event = struct.unpack("<3B3xHB3x", os.read(self._port, 12))
        if event != self.SETUP_EVENT:
            return
        # Moving data against the request's direction stalls it, and raises. So does a request
        # that the host has given up.
        with suppress(OSError):
            if not request[0] & 0x80:
                data = os.read(self._port, length)
                if tuple(request) == self.SET_REPORT:
                    self.device.set_feature(data)
            elif tuple(request) == self.GET_DESCRIPTOR:
                os.write(self._port, self.device.description.descriptor[:length])
            elif tuple(request) == self.GET_REPORT and (
                report := self.device.get_feature(report_id)
            ):
                os.write(self._port, report[:length])
            else:
                os.read(self._port, 0)

    def _disconnect(self):
        self._gadget.unplug()
        os.close(self._endpoint)
        super()._disconnect()
        run(f"umount {self.FOLDER}")
        self._gadget.remove()
