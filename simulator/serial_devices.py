"""Simulated pads on a serial line."""

import msgspec

from paraph.drivers.protocols import framing, topaz
from paraph.drivers.protocols.reports import PenReport, Scale
from paraph.simulator.devices import ReportDevice, SerialDevice

MAX_COMMAND_BYTES = 64


class _WacomSerial(SerialDevice):
    model_text: str

    def __init__(self) -> None:
        self.streaming = True  # as after power-on
        self._received = b""

    def receive(self, data: bytes) -> bytes:
        *commands, rest = (self._received + data).split(b"\r")
        if rest == b"~#":  # the one query that needs no CR
            commands, rest = [*commands, rest], b""
        self._received = rest[-MAX_COMMAND_BYTES:]
        return "".join(self._execute(command.strip()) for command in commands).encode()

    def _execute(self, command: bytes) -> str:
        if command in (b"SP", b"ST", b"$", b"#"):
            self.streaming = command != b"SP"
        lpi = round(self.scale.x_per_mm * 25.4)
        return {
            b"~#": f"~#{self.model_text}\r",
            b"~C": f"~C{self.scale.max_x:05},{self.scale.max_y:05}\r",
            b"~R": f"~RE202C900,002,02,{lpi},{lpi}\r",
        }.get(command, "")


class WacomIV(_WacomSerial):
    """A Wacom ArtZ II, which speaks protocol IV."""

    model_text = "UD-0608-R00 V1.4-4"
    scale = Scale(10240, 7680, 50, 50, 255)
    rate_hz = 100.0  # 9600 baud carry 137 packets a second at most

    def encode(self, report: PenReport) -> bytes:
        x, y, pressure = report.x, report.y, report.pressure or 0
        packet = [
            0xA0 | report.near << 6 | report.down << 3 | x >> 14,
            x >> 7,
            x,
            report.down << 3 | (pressure & 1) << 2 | y >> 14,
            y >> 7,
            y,
            pressure >> 1 ^ 0x40,
        ]
        return _packet(packet) if self.streaming else b""


class WacomV(_WacomSerial):
    """A serial Wacom Intuos, which speaks protocol V."""

    model_text = "GD-0608-R00,V1.2-7"
    scale = Scale(20320, 16240, 100, 100, 1023)
    _PEN_ENTERS = bytes([0xC2, 0x41, 0x08, 0x12, 0x34, 0x56, 0x78, 0, 0])  # tool 0x822
    _PEN_LEAVES = bytes([0x80]) + bytes(8)

    def __init__(self) -> None:
        super().__init__()
        self._near = False

    def encode(self, report: PenReport) -> bytes:
        entering, self._near = not self._near, report.near
        if not self.streaming:
            return b""
        if not report.near:
            return self._PEN_LEAVES
        x, y, pressure = report.x, report.y, report.pressure or 0
        position = [x >> 9, x >> 2, x << 5 | y >> 11, y >> 4, y << 3 | pressure >> 7, pressure]
        sample = _packet([0xE0, *position, *(report.tilt or (0, 0))])
        return self._PEN_ENTERS + sample if entering else sample


class Topaz(SerialDevice):
    def __init__(self, scale: Scale, baud: int, sends_pressure: bool = True) -> None:
        self.scale = scale
        self.rate_hz = 200.0 if baud > 19200 else 100.0 if baud > 9600 else 80.0
        self._sends_pressure = sends_pressure

    def receive(self, data: bytes) -> bytes:
        return b""

    def encode(self, report: PenReport) -> bytes:
        x, y = (report.x, report.y) if report.near else (topaz.NOWHERE, topaz.NOWHERE)
        position = _packet([0xE4 | report.down, x, x >> 7, y, y >> 7])
        if not self._sends_pressure:
            return position
        header, pressure = 0xE0 | topaz.PRESSURE_TYPE << 2 | report.down, report.pressure or 0
        return _packet([header, 0, 0, pressure, pressure >> 7]) + position


def _packet(values: list[int]) -> bytes:
    return bytes([values[0], *(value & 0x7F for value in values[1:])])


class Framed(SerialDevice):
    """Puts any USB device on a serial port, using the framing of an STU's serial mode."""

    def __init__(self, device: ReportDevice) -> None:
        self.device = device
        self.scale, self.rate_hz = device.scale, device.rate_hz
        self.queue_reports, self.pressure_limit = device.queue_reports, device.pressure_limit
        self._deframer, self._sent = framing.Deframer(), framing.Deframer()

    def encode(self, report: PenReport) -> bytes:
        encoded = self.device.encode(report)
        return framing.frame(encoded) if encoded else b""

    def wait(self, seconds: float) -> None:
        self.device.wait(seconds)

    def sent(self, data: bytes) -> None:
        for report in self._sent.feed(data):
            self.device.sent(report)

    def receive(self, data: bytes) -> bytes:
        return b"".join(map(self._answer, self._deframer.feed(data)))

    def _answer(self, request: bytes) -> bytes:
        if request == bytes([framing.GET_FEATURE, framing.IDENTITY]):
            return framing.frame(request[1:] + msgspec.msgpack.encode(self.device.description))
        if request[0] != framing.GET_FEATURE:
            refused = not self.device.set_feature(request)
        elif len(request) == 2 and (report := self.device.get_feature(request[1])):
            return framing.frame(report)
        else:
            refused = True
        return framing.frame(bytes([framing.RESULT, refused]), checked=False)
