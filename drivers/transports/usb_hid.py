"""A USB HID interface through pyusb, for pads that the kernel's HID driver cannot handle."""

import errno
import time
from contextlib import suppress
from pathlib import Path

import usb.core
import usb.util

from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports import Chunk

GET_REPORT, SET_REPORT = (0xA1, 0x01), (0x21, 0x09)  # bmRequestType and bRequest
FEATURE = 0x0300
CONTROL_TIMEOUT_MS = 1000
MAX_UNPOLLED_S = 0.3  # a shorter gap is left to the capture, which can often bridge it
INTERFACE = 0  # the pen's interface; a touch sensor has a later one


class UsbHid:
    def __init__(self, path: str) -> None:
        """`path` is the device's node, /dev/bus/usb/BUS/ADDRESS."""
        node = Path(path)
        self._polled_mono = time.monotonic()
        try:
            self._device = usb.core.find(bus=int(node.parent.name), address=int(node.name))
        except usb.core.NoBackendError:
            raise PadError(
                PadFault.UNSUPPORTED, "this pad needs libusb; install libusb-1.0-0"
            ) from None
        if self._device is None:
            raise OSError(errno.ENODEV, "libusb does not list it")
        try:
            self._claim()
        except (OSError, PadError):
            usb.util.dispose_resources(self._device)
            raise

    def _claim(self) -> None:
        self._endpoint = usb.util.find_descriptor(
            self._device[0][INTERFACE, 0],
            custom_match=lambda endpoint: (
                usb.util.endpoint_direction(endpoint.bEndpointAddress) == usb.util.ENDPOINT_IN
                and usb.util.endpoint_type(endpoint.bmAttributes) == usb.util.ENDPOINT_TYPE_INTR
            ),
        )
        if self._endpoint is None:
            raise PadError(PadFault.WRONG_MODE, "the pad offers no HID reports; set it to HID mode")
        if self._device.is_kernel_driver_active(INTERFACE):
            self._device.detach_kernel_driver(INTERFACE)
        usb.util.claim_interface(self._device, INTERFACE)

    def read(self, timeout_s: float) -> list[Chunk]:
        timeout_ms = max(round(timeout_s * 1000), 1)  # 0 would wait for ever
        try:
            report = self._endpoint.read(self._endpoint.wMaxPacketSize, timeout_ms)
        except usb.core.USBTimeoutError:
            self._polled_mono = time.monotonic()
            return []
        before_mono, self._polled_mono = self._polled_mono, time.monotonic()
        # Nothing queues reports here. If the pad had one waiting after a stall, it dropped others.
        stalled = self._polled_mono - before_mono > timeout_s + MAX_UNPOLLED_S
        return [Chunk(self._polled_mono, data) for data in [b""] * stalled + [bytes(report)]]

    def get_feature(self, report_id: int, length: int) -> bytes:
        return bytes(self._control(GET_REPORT, report_id, length))

    def set_feature(self, report: bytes) -> None:
        self._control(SET_REPORT, report[0], report)

    def _control(self, request: tuple[int, int], report_id: int, data: bytes | int) -> bytes:
        try:
            answer: bytes = self._device.ctrl_transfer(
                request[0], request[1], FEATURE | report_id, INTERFACE, data, CONTROL_TIMEOUT_MS
            )
        except usb.core.USBError as error:  # re-raised to get the OSError subclass for its errno
            raise OSError(error.errno, error.strerror) from error
        return answer

    def close(self) -> None:
        # Always reattach the kernel's driver, because an earlier run may have crashed without it.
        with suppress(OSError):
            usb.util.release_interface(self._device, INTERFACE)
            self._device.attach_kernel_driver(INTERFACE)
        usb.util.dispose_resources(self._device)
