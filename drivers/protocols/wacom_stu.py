"""Wacom's STU signature pads, unencrypted: their feature reports and their pen reports."""

import struct
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum

import msgspec

from paraph.drivers.protocols.layout import Layout, LayoutDecoder, big_endian, flag
from paraph.drivers.protocols.reports import PadDescription, Scale
from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports import FeatureConnection


class Feature(IntEnum):
    """Colours, backlight and the like are left out: they go to memory that wears out."""

    STATUS = 0x03
    RESET = 0x04
    INFORMATION = 0x08
    CAPABILITY = 0x09
    END_CAPTURE = 0x16
    CLEAR_SCREEN = 0x20
    INKING = 0x21
    IMAGE_START = 0x25
    IMAGE_DATA = 0x26
    IMAGE_END = 0x27
    INK_AREA = 0x2A
    PEN_DATA_OPTION = 0x32
    OPERATING_MODE = 0x93
    REPORT_SIZES = 0xFF


class State(IntEnum):
    READY = 0
    RECEIVING_IMAGE = 1  # or clearing the screen
    ENCRYPTING = 2
    CALCULATING = 3
    RESETTING = 0xFF


SHOW, ABANDON = 0, 1
SOFT_RESET = 0
NORMAL_MODE = 0
SEQUENCE_ONLY, TIME_AND_SEQUENCE = 2, 3
ENCRYPTED_REPORT_IDS = (0x10, 0x31, 0x33)
STATUS_POLL_S = 0.02
STATUS_POLLS = 100  # the pad enumerates before its firmware is ready
CAPABILITY = struct.Struct(">x3H")  # the maxima of x, y and pressure
USUAL_PER_MM = 100
TICK_S = 0.001  # Wacom states this for the report that has both counters.

BASIC = Layout(
    0x01,
    range(7, 65),
    x=big_endian(3),
    y=big_endian(5),
    pressure=big_endian(1, 12),
    tip=flag(1, 4),
    in_range=flag(1, 7),
)
TIMED = replace(BASIC, report_id=0x30, lengths=range(9, 65), ticks=big_endian(7))
NUMBERED = replace(TIMED, ticks=None, sequence=big_endian(7))
TIMED_AND_NUMBERED = replace(TIMED, report_id=0x34, lengths=range(11, 65), sequence=big_endian(9))


def start(connection: FeatureConnection, found: PadDescription) -> PadDescription:
    _recover(connection)
    name = connection.get_feature(Feature.INFORMATION, 17)[1:10].split(b"\0")[0]
    scale = _scale(connection.get_feature(Feature.CAPABILITY, 17))
    if name.startswith(b"STU-540"):
        _leave_slide_show(connection)
    option = b""
    with suppress(BrokenPipeError):  # the STU-300 has no counters, and the 520 has only one
        send(connection, Feature.PEN_DATA_OPTION, TIME_AND_SEQUENCE)
    with suppress(BrokenPipeError):
        option = connection.get_feature(Feature.PEN_DATA_OPTION, 2)[1:2]
    return msgspec.structs.replace(
        found,
        name=name.decode("ascii", "replace"),
        scale=scale,
        counter_is_sequence=option == bytes([SEQUENCE_ONLY]),
    )


def send(connection: FeatureConnection, feature: Feature, value: int) -> None:
    connection.set_feature(bytes([feature, value]))


def await_state(connection: FeatureConnection, wanted: State, checked: bool = False) -> None:
    """With `checked`, the last command must have worked. Over USB, only the status tells."""
    for _ in range(STATUS_POLLS):
        state, result = _status(connection)
        if checked and result:
            message = f"the STU refused a command with code {result:#04x}; replug it"
            raise PadError(PadFault.NOT_RESPONDING, message)
        if state == wanted:
            return
        connection.read(STATUS_POLL_S)
    raise PadError(PadFault.NOT_RESPONDING, "the STU stays busy; unplug it and plug it in again")


def _status(connection: FeatureConnection) -> tuple[int, int]:
    status = connection.get_feature(Feature.STATUS, 5)
    return (status[1], status[2]) if len(status) > 2 else (State.RESETTING, 0)


def _recover(connection: FeatureConnection) -> None:
    """End an upload or an encrypted capture that a program left behind."""
    state, _ = _status(connection)
    with suppress(BrokenPipeError):  # The pad may have left that state by itself meanwhile.
        if state == State.RECEIVING_IMAGE:
            send(connection, Feature.IMAGE_END, ABANDON)
        elif state == State.ENCRYPTING:
            send(connection, Feature.END_CAPTURE, 0)
    try:
        await_state(connection, State.READY)
    except PadError:
        send(connection, Feature.RESET, SOFT_RESET)
        await_state(connection, State.READY)


def _leave_slide_show(connection: FeatureConnection) -> None:
    """A slide show or a key pad sends no pen data. A mode that is right is not written again."""
    with suppress(BrokenPipeError):
        if any(connection.get_feature(Feature.OPERATING_MODE, 13)[1:2]):
            connection.set_feature(bytes([Feature.OPERATING_MODE, NORMAL_MODE]) + bytes(11))
            await_state(connection, State.READY)


def _scale(capability: bytes) -> Scale:
    maxima = CAPABILITY.unpack_from(capability.ljust(CAPABILITY.size, b"\0"))
    if min(maxima) < 100:
        raise PadError(PadFault.NOT_RESPONDING, "the STU reports no size; unplug it and plug it in")
    lines_per_inch = int.from_bytes(capability[12:14])  # absent from the older, short report
    per_mm = lines_per_inch / 25.4 if 500 <= lines_per_inch <= 10_000 else USUAL_PER_MM
    return Scale(maxima[0], maxima[1], per_mm, per_mm, maxima[2])


def stu_decoder(pad: PadDescription) -> LayoutDecoder:
    scale = pad.effective_scale()
    in_ms = msgspec.structs.replace(scale, tick_s=TICK_S)
    short = NUMBERED if pad.counter_is_sequence else TIMED
    layouts = (BASIC, scale), (short, scale), (TIMED_AND_NUMBERED, in_ms)
    return LayoutDecoder(layouts, ENCRYPTED_REPORT_IDS)
