"""Wacom's serial protocols IV and V: the start-up exchange that they share, and their packets."""

import re

from paraph.drivers.protocols.framing import PacketDecoder
from paraph.drivers.protocols.layout import CONTACT_PRESSURE
from paraph.drivers.protocols.reports import PadDescription, PenReport, Scale, pen_left
from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports import SerialConnection

RESET_BAUD = 9600
FAST_BAUD = 19200  # at 9600 the line carries only half of an Intuos's samples
RESET_S = 0.25
ANSWER_S = 0.25
MAX_READS = 200  # the most reads to wait for one answer, in case the pad keeps streaming
PROTOCOL_V_FAMILIES = ("GD", "XD")

_MODEL = re.compile(rb"~#([A-Z]{2}-?[ -~]*?V\d+\.\d+[-.\d]*)")
_SIZE = re.compile(rb"~C(\d{3,6}),(\d{3,6})")
_RESOLUTION = re.compile(rb"~R[^,\r]*,[^,\r]*,[^,\r]*,(\d{3,4}),(\d{3,4})")

# Maximum x, maximum y and lines per inch of the families that ignore the size query.
_SILENT_FAMILIES = {"ET": (5103, 3711, 1016), "CT": (5040, 3780, 1000)}
_ANY_IV = (0xFFFF, 0xFFFF, 1270)
_ANY_V = (45720, 31680, 2540)


def start(connection: SerialConnection, found: PadDescription) -> PadDescription:
    """Reset the tablet, learn what it is, and set it streaming."""
    name = _identify(connection)
    family = name[:2]
    protocol_v = family in PROTOCOL_V_FAMILIES
    max_x, max_y, lpi = _SILENT_FAMILIES.get(family, _ANY_V if protocol_v else _ANY_IV)
    x_lpi = y_lpi = lpi
    if family not in _SILENT_FAMILIES:
        max_x, max_y = _numbers(_ask(connection, "~C", _SIZE)) or (max_x, max_y)
        if not protocol_v:
            x_lpi, y_lpi = _numbers(_ask(connection, "~R", _RESOLUTION)) or (lpi, lpi)
    if protocol_v:
        _send(connection, "BA19", 0.1)
        connection.set_baud(FAST_BAUD)
        commands = "MT1 ID1 IT0"
    else:
        commands = "PH1" if family == "CT" else "MU1 OC1 ~M0 ~M1 IT0 IN0 SR ZF1"
    for command in commands.split():
        _send(connection, command)
    connection.write(b"ST\r")
    max_pressure = 1023 if protocol_v else _max_pressure_iv(name)
    scale = Scale(max_x, max_y, x_lpi / 25.4, y_lpi / 25.4, max_pressure)
    model = "wacom-v" if protocol_v else "wacom-iv"
    return PadDescription(model, name, scale=scale, size_mm=found.size_mm)


def _identify(connection: SerialConnection) -> str:
    # A tablet that has just been plugged in listens at 9600 baud, so that is tried first.
    for bauds in ([RESET_BAUD], [38400, FAST_BAUD, RESET_BAUD]):
        for baud in bauds:
            connection.set_baud(baud)
            connection.write(b"\r")
            _send(connection, "$", RESET_S)
            _send(connection, "#", 0.075)  # "$" can leave a Digitizer II in ASCII mode
        _send(connection, "SP", 0.03)
        if answer := _ask(connection, "~#", _MODEL):
            return answer[1].decode()
    raise PadError(
        PadFault.NOT_RESPONDING,
        "no Wacom tablet answers on the port; check its power, its cable and the pad model",
    )


def _max_pressure_iv(name: str) -> int:
    if name.startswith("ET") or (name.startswith("PL") and not re.match("PL-?[23]", name)):
        return 511
    return 127 if re.match(r"UD.*V(0\.|1\.[012](?!\d))", name) else 255


def _numbers(answer: re.Match[bytes] | None) -> tuple[int, int] | None:
    """Return an answer's two numbers, or None if they are missing or too small to be true."""
    pair = (int(answer[1]), int(answer[2])) if answer else (0, 0)
    return pair if min(pair) >= 100 else None


def _send(connection: SerialConnection, command: str, wait_s: float = 0.01) -> None:
    """Send a command, then wait until the tablet has been silent for `wait_s`."""
    connection.write(command.encode() + b"\r")
    for _ in range(10):
        if not connection.read(wait_s):
            break


def _ask(
    connection: SerialConnection, query: str, pattern: re.Pattern[bytes]
) -> re.Match[bytes] | None:
    connection.write(query.encode() + b"\r")
    received, answer = b"", None
    for _ in range(MAX_READS):
        # The closing CR can be missing, and then only a silence ends the answer.
        chunks = connection.read(0.05 if answer else ANSWER_S)
        received = (received + b"".join(chunk.data for chunk in chunks))[-512:]
        answer = pattern.search(received)
        if not chunks or (answer and answer.end() < len(received)):
            break
    return answer


def _signed_7(value: int) -> int:
    return (value ^ 0x40) - 0x40


class WacomIVDecoder(PacketDecoder):
    """Decodes seven-byte packets. Tilt stays off, as it would cost a fifth of the samples."""

    def __init__(self, pad: PadDescription) -> None:
        super().__init__(pad, packet_bytes=7)

    def _decode(self, packet: bytes) -> PenReport | None:
        near, stylus = bool(packet[0] & 0x40), packet[0] & 0x20
        if not stylus:
            return None if near else pen_left(self._scale)
        x = (packet[0] & 3) << 14 | packet[1] << 7 | packet[2]
        y = (packet[3] & 3) << 14 | packet[4] << 7 | packet[5]
        nine_bits = (packet[6] ^ 0x40) << 2 | packet[3] >> 1 & 2 | packet[0] >> 2 & 1
        pressure = nine_bits >> max(9 - self._scale.max_pressure.bit_length(), 0)
        return PenReport(self._scale, x, y, near and bool(packet[3] & 8), pressure, near=near)


class WacomVDecoder(PacketDecoder):
    """Decodes nine-byte packets. Two tools can be in range at once, each on its own channel."""

    def __init__(self, pad: PadDescription) -> None:
        super().__init__(pad, packet_bytes=9)
        self._pen_channel = 0

    def _decode(self, packet: bytes) -> PenReport | None:
        channel = packet[0] & 1
        if packet[0] & 0xFE == 0x80:
            return pen_left(self._scale) if channel == self._pen_channel else None
        if packet[0] & 0xB8 != 0xA0:
            return None
        self._pen_channel = channel
        x = packet[1] << 9 | packet[2] << 2 | packet[3] >> 5
        y = (packet[3] & 0x1F) << 11 | packet[4] << 4 | packet[5] >> 3
        pressure = (packet[5] & 7) << 7 | packet[6]
        tilt = _signed_7(packet[7]), _signed_7(packet[8])
        near = bool(packet[0] & 0x40)
        down = near and pressure > CONTACT_PRESSURE
        return PenReport(self._scale, x, y, down, pressure, tilt, near=near)
