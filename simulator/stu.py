"""A simulated Wacom STU, which keeps to the documented states and has its screen as a picture."""

import struct
import zlib
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from PIL import Image, ImageDraw

from paraph.drivers.protocols import stu_screen, wacom_stu
from paraph.drivers.protocols.reports import PadDescription, PenReport, Scale
from paraph.drivers.protocols.wacom_stu import Feature, State
from paraph.drivers.screen.geometry import Box, Display
from paraph.drivers.screen.text import BLACK, WHITE
from paraph.errors import InputError
from paraph.simulator.devices import ReportDevice
from paraph.simulator.report_devices import fill_report, vendor_descriptor

SLIDE_SHOW = 2
INK_PX = 3
SERIAL_540_BLOCK_BYTES = 2560
LAYOUTS = (wacom_stu.BASIC, wacom_stu.TIMED, wacom_stu.NUMBERED, wacom_stu.TIMED_AND_NUMBERED)


class StuModel(NamedTuple):
    usb_id: str
    screen_px: tuple[int, int]
    scale: Scale
    best_option: int  # the highest pen data option
    encodings: int  # 0 for a model whose capability report ends before this


STU_MODELS = {
    "300": StuModel("056a:00a2", (396, 100), Scale(9900, 2500, 100, 100, 511), 0, 0),
    "430": StuModel("056a:00a4", (320, 200), Scale(9600, 6000, 100, 100, 1023), 3, 0x02),
    "500": StuModel("056a:00a1", (640, 480), Scale(10240, 7680, 100, 100, 511), 0, 0),
    "520": StuModel("056a:00a3", (800, 480), Scale(10400, 6000, 100, 100, 511), 1, 0x06),
    "530": StuModel("056a:00a5", (800, 480), Scale(10800, 6480, 100, 100, 1023), 3, 0x0F),
    "540": StuModel("056a:00a8", (800, 480), Scale(10800, 6480, 100, 100, 1023), 3, 0x0F),
}


class Result(IntEnum):
    OK = 0
    BAD_ID = 1
    WRONG_STATE = 2
    BAD_PARAMETER = 4
    IMAGE_TOO_LONG = 0x11
    ZLIB_ERROR = 0x12
    BAD_IMAGE = 0x15


class Command(NamedTuple):
    length: int
    states: tuple[State, ...]  # It is refused in any other.
    run: Callable[[bytes], Result | None]


class Stu(ReportDevice):
    """`screen` is what a customer would see. It knows no command that writes a lasting setting.

    Set `state` or `operating_mode` to have a pad as another program left it.
    """

    pressure_limit = 4095
    state: State
    _busy_polls: int
    _pen_at: tuple[float, float] | None

    def __init__(self, number: str = "540") -> None:
        if number not in STU_MODELS:
            raise InputError("unknown_pad", f"{number!r} is no STU; use {', '.join(STU_MODELS)}")
        self._model = model = STU_MODELS[number]
        self.scale, self.display = model.scale, Display(model.screen_px, model.scale.size_mm)
        self._name, self._is_540 = f"STU-{number}", number == "540"
        self._commands = self._known_commands()
        self._on_serial = False
        lengths = {report_id: command.length for report_id, command in self._commands.items()}
        lengths |= {Feature.STATUS: 5, Feature.INFORMATION: 17, Feature.CAPABILITY: 17}
        inputs = {layout.report_id: layout.lengths.start for layout in LAYOUTS}
        descriptor = vendor_descriptor(inputs, lengths)
        self.description = PadDescription("wacom-stu", self._name, model.usb_id, descriptor)
        self.operating_mode = wacom_stu.NORMAL_MODE
        self.refusals: list[tuple[int, Result]] = []  # the latest, each with its report's id
        self._result = Result.OK
        self._sequence, self._time_ms = 0, 0.0
        self._reset(b"")

    def use_serial_port(self) -> None:
        self._on_serial = True
        if self._is_540:
            block = self._commands[Feature.IMAGE_DATA]
            self._commands[Feature.IMAGE_DATA] = block._replace(length=SERIAL_540_BLOCK_BYTES)

    @property
    def screen(self) -> Image.Image:
        return self._screen.copy()

    def get_feature(self, report_id: int) -> bytes | None:
        body = self._status() if report_id == Feature.STATUS else self._readable().get(report_id)
        return None if body is None else bytes([report_id]) + body

    def set_feature(self, report: bytes) -> bool:
        command = self._commands.get(report[0])
        if command is None:
            self._result = Result.BAD_ID
        elif len(report) != command.length:
            self._result = Result.BAD_PARAMETER
        elif self.state not in command.states:
            self._result = Result.WRONG_STATE
        else:
            self._result = command.run(report[1:]) or Result.OK
        if self._result:
            self.refusals = [*self.refusals[-99:], (report[0], self._result)]
        return not self._result

    def encode(self, report: PenReport) -> bytes:
        self._sequence += 1
        self.wait(1 / self.rate_hz)
        if self.operating_mode == SLIDE_SHOW:
            return b""
        if self.state is State.ENCRYPTING:
            return bytes([wacom_stu.ENCRYPTED_REPORT_IDS[0]]) + bytes(16)
        layout = LAYOUTS[self._option]
        length = layout.lengths.start
        return fill_report(layout, length, report, round(self._time_ms), self._sequence)

    def wait(self, seconds: float) -> None:
        self._time_ms += seconds * 1000

    def sent(self, data: bytes) -> None:
        layout = next((one for one in LAYOUTS if data[:1] == bytes([one.report_id])), None)
        if layout is None or len(data) != layout.lengths.start:
            return
        report, (width, height) = layout.read(data, self.scale), self.display.size_px
        at = report.x * width / self.scale.max_x, report.y * height / self.scale.max_y
        draws = self.inking and report.down and self._ink_area.holds(*at)
        before, self._pen_at = self._pen_at, at if draws else None
        if draws:
            draw = ImageDraw.Draw(self._screen)
            draw.line([before or at, at], BLACK, INK_PX)
            draw.circle(at, INK_PX // 2, BLACK)
            self.inked = True

    def _known_commands(self) -> dict[int, Command]:
        ready, receiving = (State.READY,), (State.RECEIVING_IMAGE,)
        started = tuple(state for state in State if state is not State.RESETTING)
        commands: dict[int, Command] = {
            Feature.RESET: Command(2, tuple(State), self._reset),
            Feature.END_CAPTURE: Command(2, (State.ENCRYPTING,), self._end_capture),
            Feature.CLEAR_SCREEN: Command(2, ready, self._clear),
            Feature.INKING: Command(2, started, self._set_inking),
            Feature.IMAGE_START: Command(2, ready, self._start_image),
            Feature.IMAGE_DATA: Command(stu_screen.USB_BLOCK_BYTES, receiving, self._add_block),
            Feature.IMAGE_END: Command(2, receiving, self._end_image),
        }
        if self._model.encodings:
            commands[Feature.INK_AREA] = Command(9, started, self._set_ink_area)
        if self._model.best_option:
            commands[Feature.PEN_DATA_OPTION] = Command(2, started, self._set_option)
        if self._is_540:
            commands[Feature.OPERATING_MODE] = Command(13, ready, self._set_operating_mode)
        return commands

    def _readable(self) -> dict[int, bytes]:
        scale, encodings = self.scale, self._model.encodings
        limits = scale.max_x, scale.max_y, scale.max_pressure, *self.display.size_px
        capability = struct.pack(">5HBHB2x", *limits, 200, 2540, encodings)
        bodies: dict[int, bytes] = {
            Feature.INFORMATION: struct.pack("9sBB5x", self._name.encode(), 1, 8),
            Feature.CAPABILITY: capability if encodings else capability[:10],
            Feature.INKING: bytes([self.inking]),
        }
        if self._model.best_option:
            bodies[Feature.PEN_DATA_OPTION] = bytes([self._option])
        if self._is_540:
            bodies[Feature.OPERATING_MODE] = bytes([self.operating_mode]) + bytes(11)
        if self._on_serial:
            lengths = (self._commands[n].length if n in self._commands else 0 for n in range(256))
            bodies[Feature.REPORT_SIZES] = struct.pack(">256H", *lengths)[1:]
        return bodies

    def _status(self) -> bytes:
        """Slow work ends after a number of polls, so that a host which does not poll is refused."""
        status = bytes([self.state, self._result, 0, 0])
        self._busy_polls -= 1
        if self._busy_polls == 0:
            self.state = State.READY
        return status

    def _become(self, state: State, for_polls: int = 0) -> None:
        self.state, self._busy_polls = state, for_polls

    def _reset(self, _: bytes) -> None:
        self._paint(Image.new("1", self.display.size_px, WHITE))
        self.inking, self._option = True, 0
        self._ink_area = Box(0, 0, *self.display.size_px)
        self._image, self._encoding = bytearray(), stu_screen.MONO
        self._become(State.RESETTING, for_polls=2)

    def _paint(self, picture: Image.Image) -> None:
        self._screen, self.inked = picture, False
        self._pen_at = None

    def _end_capture(self, _: bytes) -> None:
        self._become(State.READY)

    def _clear(self, _: bytes) -> None:
        self._paint(Image.new("1", self.display.size_px, WHITE))
        self._become(State.RECEIVING_IMAGE, for_polls=1)

    def _set_inking(self, body: bytes) -> None:
        self.inking = bool(body[0])

    def _set_option(self, body: bytes) -> None:
        self._option = min(body[0], self._model.best_option)

    def _set_operating_mode(self, body: bytes) -> None:
        self.operating_mode = body[0]

    def _set_ink_area(self, body: bytes) -> Result | None:
        area, (width, height) = Box(*struct.unpack("<4H", body)), self.display.size_px
        if not (area.left < area.right <= width and area.top < area.bottom <= height):
            return Result.BAD_IMAGE
        self._ink_area = area
        return None

    def _start_image(self, body: bytes) -> Result | None:
        if body[0] != stu_screen.MONO and not (self._is_540 and body[0] == stu_screen.MONO_ZLIB):
            return Result.BAD_IMAGE
        self._image, self._encoding = bytearray(), body[0]
        self._become(State.RECEIVING_IMAGE)
        return None

    def _add_block(self, body: bytes) -> Result | None:
        count = int.from_bytes(body[:2], "little")
        if count > len(body) - 2:
            return Result.BAD_PARAMETER
        if len(self._image) + count > self._screen_bytes:
            return Result.IMAGE_TOO_LONG
        self._image += body[2 : 2 + count]
        return None

    def _end_image(self, body: bytes) -> Result | None:
        self._become(State.READY)
        if body[0] == wacom_stu.ABANDON:
            return None
        bitmap = bytes(self._image)
        try:
            bitmap = zlib.decompress(bitmap) if self._encoding == stu_screen.MONO_ZLIB else bitmap
        except zlib.error:
            return Result.ZLIB_ERROR
        if len(bitmap) != self._screen_bytes:
            return Result.BAD_IMAGE
        self._paint(Image.frombytes("1", self.display.size_px, bitmap))
        return None

    @property
    def _screen_bytes(self) -> int:
        width, height = self.display.size_px
        return (width + 7) // 8 * height
