"""Puts pictures on an STU's screen. Nothing here is stored in the pad's non-volatile memory."""

import struct
import zlib
from collections.abc import Callable

from paraph.drivers.protocols.framing import FramedConnection
from paraph.drivers.protocols.reports import PadDescription
from paraph.drivers.protocols.wacom_stu import ABANDON, SHOW, Feature, State, await_state, send
from paraph.drivers.screen.geometry import Box, Display
from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports import FeatureConnection

MONO, MONO_ZLIB = 0, 1
TAKES_ZLIB = 0x01
USB_BLOCK_BYTES = 256
BLOCK_HEADER = struct.Struct("<BH")  # the report's id, and how many of its bytes count
MAX_BLOCK_BYTES = 4096
SCREEN_SIDES_PX = range(64, 2049)
WITHOUT_INK_AREA = ("STU-300", "STU-500")


class StuScreen:
    def __init__(self, connection: FeatureConnection, pad: PadDescription) -> None:
        self._connection = connection
        capability = connection.get_feature(Feature.CAPABILITY, 17).ljust(17, b"\0")
        width, height = struct.unpack_from(">2H", capability, 7)
        if width not in SCREEN_SIDES_PX or height not in SCREEN_SIDES_PX:
            raise PadError(PadFault.NOT_RESPONDING, "the STU reports no screen; replug it")
        self.display = Display((width, height), pad.effective_scale().size_mm)
        self._has_ink_area = not pad.name.startswith(WITHOUT_INK_AREA)
        # The 530 has the flag too, but only the 540 is known to take black and white this way.
        self._compresses = pad.name.startswith("STU-540") and bool(capability[14] & TAKES_ZLIB)
        self._block_bytes = _block_bytes(connection)

    def blank(self, inking: bool) -> None:
        """Clear the screen, and set whether the pen draws on it."""
        self._stop_inking()
        send(self._connection, Feature.CLEAR_SCREEN, 0)
        await_state(self._connection, State.READY, checked=True)
        if inking:
            self._start_inking(Box(0, 0, *self.display.size_px))

    def show(self, bitmap: bytes, ink_area: Box, still_wanted: Callable[[], bool]) -> bool:
        """Upload a whole screen, one bit a pixel. Return True once the pad says that it shows it.

        This takes seconds on a serial port, so `still_wanted` is asked before each block.
        """
        connection = self._connection
        data = zlib.compress(bitmap) if self._compresses else bitmap
        self._stop_inking()
        send(connection, Feature.IMAGE_START, MONO_ZLIB if self._compresses else MONO)
        await_state(connection, State.RECEIVING_IMAGE, checked=True)
        room = self._block_bytes - BLOCK_HEADER.size
        for start in range(0, len(data), room):
            if not still_wanted():
                send(connection, Feature.IMAGE_END, ABANDON)
                return False
            block = data[start : start + room]
            header = BLOCK_HEADER.pack(Feature.IMAGE_DATA, len(block))
            connection.set_feature(header + block.ljust(room, b"\0"))
        send(connection, Feature.IMAGE_END, SHOW)
        await_state(connection, State.READY, checked=True)
        self._start_inking(ink_area)
        return True

    def _stop_inking(self) -> None:
        send(self._connection, Feature.INKING, 0)
        await_state(self._connection, State.READY)

    def _start_inking(self, area: Box) -> None:
        if self._has_ink_area:
            self._connection.set_feature(struct.pack("<B4H", Feature.INK_AREA, *area))
        send(self._connection, Feature.INKING, 1)


def _block_bytes(connection: FeatureConnection) -> int:
    """On a serial port, the pad has a table of its reports' lengths."""
    if not isinstance(connection, FramedConnection):
        return USB_BLOCK_BYTES
    try:
        table = connection.get_feature(Feature.REPORT_SIZES, 512)
    except BrokenPipeError:
        return USB_BLOCK_BYTES
    declared = int.from_bytes(table[2 * Feature.IMAGE_DATA :][:2])
    return declared if BLOCK_HEADER.size < declared <= MAX_BLOCK_BYTES else USB_BLOCK_BYTES
