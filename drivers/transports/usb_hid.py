"""A USB HID interface through pyusb, for pads that the kernel's driver takes and then fails on."""

import errno
import time
from contextlib import suppress
from pathlib import Path

import usb.core
import usb.util

from paraph.drivers.links import Chunk
from paraph.drivers.status import PadError, PadFault

GET_REPORT, SET_REPORT = (0xA1, 0x01), (0x21, 0x09)
FEATURE = 0x0300
CONTROL_TIMEOUT_MS = 1000
INTERFACE = 0  # the pen's; touch, where there is any, comes after it


class UsbHid:
    """pyusb's errors are OSErrors, but not of the subclass for their errno."""

    def __init__(self, path: str) -> None:
        """`path` is the device's node, /dev/bus/usb/BUS/ADDRESS."""
        node = Path(path)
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
            return []
        return [Chunk(time.monotonic(), bytes(report))]

    def get_feature(self, report_id: int, length: int) -> bytes:
        return bytes(self._control(GET_REPORT, report_id, length))

    def set_feature(self, report: bytes) -> None:
        self._control(SET_REPORT, report[0], report)

    def _control(self, request: tuple[int, int], report_id: int, data: bytes | int) -> bytes:
        try:
            answer: bytes = self._device.ctrl_transfer(
                *request, FEATURE | report_id, INTERFACE, data, CONTROL_TIMEOUT_MS
            )
        except usb.core.USBError as error:
            raise OSError(error.errno, error.strerror) from error
        return answer

    def close(self) -> None:
        # A driver that was detached stays so, also by a run of ours that crashed.
        with suppress(OSError):
            usb.util.release_interface(self._device, INTERFACE)
            self._device.attach_kernel_driver(INTERFACE)
        usb.util.dispose_resources(self._device)
