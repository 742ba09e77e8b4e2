"""The pad models, as data. A model is a way of talking; drivers/products.py lists who talks it."""

from dataclasses import dataclass
from enum import Enum, auto

from paraph.drivers.protocols.layout import Field, Layout, big_endian, exactly, flag
from paraph.drivers.reports import Scale
from paraph.errors import InputError


class Transport(Enum):
    SERIAL = auto()
    HIDRAW = auto()
    USB = auto()
    EVDEV = auto()


class Protocol(Enum):
    HID_PEN = auto()
    FIXED_LAYOUT = auto()
    STU = auto()
    INTUOS = auto()
    WACOM_IV = auto()
    WACOM_V = auto()
    TOPAZ = auto()
    INPUT_EVENTS = auto()


@dataclass(frozen=True)
class Profile:
    protocol: Protocol
    transport: Transport
    scale: Scale | None = None  # where neither the pad nor the table of products gives one
    layout: Layout | None = None
    mode_switch: bytes = b""  # a feature report, without which the pad acts as a mouse
    baud: int = 128_000  # for a USB model, the speed of an STU in serial mode
    odd_parity: bool = False


WACOM_MODE_2 = b"\x02\x02"


def _topaz(baud: int, x: tuple[int, int], y: tuple[int, int], dpi: int = 410) -> Profile:
    scale = Scale(x[1], y[1], dpi / 25.4, dpi / 25.4, 1023, min_x=x[0], min_y=y[0])
    return Profile(Protocol.TOPAZ, Transport.SERIAL, scale, baud=baud, odd_parity=True)


PROFILES = {
    "hid-pen": Profile(Protocol.HID_PEN, Transport.HIDRAW),
    "evdev": Profile(Protocol.INPUT_EVENTS, Transport.EVDEV),
    "wacom-stu": Profile(Protocol.STU, Transport.USB, Scale(10800, 6480, 100, 100, 1023)),
    "wacom-intuos": Profile(
        Protocol.INTUOS,
        Transport.USB,
        Scale(20320, 16240, 100, 100, 1023),
        mode_switch=WACOM_MODE_2,
    ),
    "wacom-iv": Profile(
        Protocol.WACOM_IV, Transport.SERIAL, Scale(15240, 15240, 50, 50, 255), baud=9600
    ),
    "wacom-v": Profile(
        Protocol.WACOM_V, Transport.SERIAL, Scale(45720, 31680, 100, 100, 1023), baud=9600
    ),
    # The 1x5 and 4x5 SigLite and SignatureGem differ only in how much of this area they use.
    "topaz": _topaz(19200, (400, 2650), (350, 2100)),
    "topaz-lcd-4x5": _topaz(38400, (500, 2600), (500, 2100)),
    "topaz-color": _topaz(115_200, (300, 2370), (350, 1950)),
    "topaz-clipgem": _topaz(9600, (485, 2800), (170, 3200), dpi=275),
    "wacom-dtu-1031": Profile(
        Protocol.FIXED_LAYOUT,
        Transport.HIDRAW,
        Scale(22096, 13960, 100, 100, 511),
        Layout(
            0x11,
            exactly(11),
            x=big_endian(3),
            y=big_endian(5),
            pressure=big_endian(1, 10),
            in_range=flag(1, 7),
            ticks=big_endian(7),
            sequence=big_endian(9),
        ),
        WACOM_MODE_2,
    ),
    "wacom-dtu-2231": Profile(
        Protocol.FIXED_LAYOUT,
        Transport.HIDRAW,
        Scale(47864, 27011, 100, 100, 511),
        Layout(
            0x02,
            exactly(8),
            x=Field(2, 16),
            y=Field(4, 16),
            pressure=Field(6, 9),
            tip=flag(1, 0),
            in_range=flag(1, 5),
        ),
        WACOM_MODE_2,
    ),
    "wacom-bamboo": Profile(
        Protocol.FIXED_LAYOUT,
        Transport.HIDRAW,
        Scale(14720, 9200, 100, 100, 1023),
        Layout(
            0x02,
            range(9, 11),
            x=Field(2, 16),
            y=Field(4, 16),
            pressure=Field(6, 16),
            tip=flag(1, 0),
            in_range=flag(1, 6),
        ),
        WACOM_MODE_2,
    ),
    "signotec-delta": Profile(
        Protocol.FIXED_LAYOUT,
        Transport.HIDRAW,
        Scale(43392, 27120, 200, 200, 2047),
        Layout(
            0x02,
            exactly(10),
            x=Field(1, 16),
            y=Field(3, 16),
            pressure=Field(6, 16),
            tip=flag(5, 2),
            in_range=flag(5, 1),
        ),
    ),
}


def check_model(model: str) -> str:
    if model not in PROFILES:
        raise InputError("unknown_pad", f"{model!r} is no pad model; use {', '.join(PROFILES)}")
    return model
