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
    STATUS = 0x03
    INFORMATION = 0x08
    CAPABILITY = 0x09
    CLEAR_SCREEN = 0x20
    INKING = 0x21
    PEN_DATA_OPTION = 0x32


READY = 0
SEQUENCE_ONLY, TIME_AND_SEQUENCE = 2, 3
ENCRYPTED_REPORT_IDS = (0x10, 0x31, 0x33)
STATUS_POLL_S = 0.02
STATUS_POLLS = 100  # the pad enumerates before its firmware is ready
CAPABILITY = struct.Struct(">x3H")  # the maxima of x, y and pressure
USUAL_PER_MM = 100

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
    _await_ready(connection)
    name = connection.get_feature(Feature.INFORMATION, 17)[1:10].split(b"\0")[0]
    scale = _scale(connection.get_feature(Feature.CAPABILITY, 17))
    option = b""
    with suppress(BrokenPipeError):  # the STU-300 has no counters, and the 520 has only one
        connection.set_feature(bytes([Feature.PEN_DATA_OPTION, TIME_AND_SEQUENCE]))
    with suppress(BrokenPipeError):
        option = connection.get_feature(Feature.PEN_DATA_OPTION, 2)[1:2]
    set_inking(connection, enabled=False)
    return msgspec.structs.replace(
        found,
        name=name.decode("ascii", "replace"),
        scale=scale,
        counter_is_sequence=option == bytes([SEQUENCE_ONLY]),
    )


def set_inking(connection: FeatureConnection, enabled: bool) -> None:
    """Clear the screen, and set whether the pen draws on it."""
    connection.set_feature(bytes([Feature.INKING, 0]))
    _await_ready(connection)
    connection.set_feature(bytes([Feature.CLEAR_SCREEN, 0]))
    _await_ready(connection)
    if enabled:
        connection.set_feature(bytes([Feature.INKING, 1]))


def _await_ready(connection: FeatureConnection) -> None:
    for _ in range(STATUS_POLLS):
        if connection.get_feature(Feature.STATUS, 5)[1:2] == bytes([READY]):
            return
        connection.read(STATUS_POLL_S)
    raise PadError(PadFault.NOT_RESPONDING, "the STU stays busy; unplug it and plug it in again")


def _scale(capability: bytes) -> Scale:
    maxima = CAPABILITY.unpack_from(capability.ljust(CAPABILITY.size, b"\0"))
    if min(maxima) < 100:
        raise PadError(PadFault.NOT_RESPONDING, "the STU reports no size; unplug it and plug it in")
    lines_per_inch = int.from_bytes(capability[12:14])  # absent from the older, short report
    per_mm = lines_per_inch / 25.4 if 500 <= lines_per_inch <= 10_000 else USUAL_PER_MM
    return Scale(maxima[0], maxima[1], per_mm, per_mm, maxima[2])


def stu_decoder(pad: PadDescription) -> LayoutDecoder:
    scale = pad.effective_scale()
    layouts = BASIC, NUMBERED if pad.counter_is_sequence else TIMED, TIMED_AND_NUMBERED
    return LayoutDecoder([(layout, scale) for layout in layouts], ENCRYPTED_REPORT_IDS)
