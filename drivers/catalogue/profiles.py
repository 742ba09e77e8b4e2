"""The pad models. Each profile says how to reach, start and decode one family of products."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from paraph.drivers.catalogue.products import product_of
from paraph.drivers.protocols import epad, hid_pen, wacom_serial, wacom_stu
from paraph.drivers.protocols.input_events import EventDecoder
from paraph.drivers.protocols.layout import (
    MOUSE_REPORT_ID,
    Field,
    Layout,
    LayoutDecoder,
    big_endian,
    flag,
)
from paraph.drivers.protocols.reports import Decoder, PadDescription, Scale
from paraph.drivers.protocols.stu_screen import StuScreen
from paraph.drivers.protocols.topaz import TopazDecoder
from paraph.drivers.protocols.wacom_intuos import IntuosDecoder
from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports import FeatureConnection
from paraph.errors import InputError

WACOM_MODE_2 = b"\x02\x02"


class Transport(Enum):
    SERIAL = auto()
    HIDRAW = auto()
    USB = auto()
    EVDEV = auto()


@dataclass(frozen=True)
class Profile:
    """`start` and `screen` are given the kind of connection that the transport makes."""

    transport: Transport
    decoder: Callable[[PadDescription], Decoder]
    start: Callable[[Any, PadDescription], PadDescription] = lambda _, found: found
    scale: Scale | None = None  # used if neither the pad nor the table of products gives one
    screen: Callable[[Any, PadDescription], StuScreen] | None = None
    layout: Layout | None = None
    mode_switch: bytes = b""  # a feature report, without which the pad acts as a mouse
    has_serial_mode: bool = False  # a USB pad that can also be set to use a serial port
    restart_resets_decoder: bool = False  # set if the pad's answer proves that the port works again
    has_usual_rate: bool = False  # every product of this model takes 200 samples a second
    # The speeds to try in turn. The default is an STU's, by USB and then by RS-232.
    bauds: tuple[int, ...] = (128_000, 115_200)
    odd_parity: bool = False


def _start_hid(connection: FeatureConnection, found: PadDescription) -> PadDescription:
    if report := PROFILES[found.model].mode_switch or hid_pen.mode_switch(found.descriptor):
        hid_pen.switch_mode(connection, report)
    return found


def _start_hid_pen(connection: FeatureConnection, found: PadDescription) -> PadDescription:
    if not hid_pen.find_pens(found.descriptor):
        message = f"{found.name} describes no pen; if the kernel drives it, use the model evdev"
        raise PadError(PadFault.UNSUPPORTED, message)
    return _start_hid(connection, found)


def _hid_pen_decoder(pad: PadDescription) -> Decoder:
    product = product_of(pad.usb_id)
    return hid_pen.hid_decoder(pad.descriptor, pad.size_mm, product.size_mm if product else None)


def _fixed_layout(scale: Scale, layout: Layout, switch: bytes = WACOM_MODE_2) -> Profile:
    def decoder(pad: PadDescription) -> Decoder:
        return LayoutDecoder([(layout, pad.effective_scale())], [MOUSE_REPORT_ID])

    return Profile(Transport.HIDRAW, decoder, _start_hid, scale, layout=layout, mode_switch=switch)


def _wacom_serial(decoder: Callable[[PadDescription], Decoder], scale: Scale) -> Profile:
    return Profile(
        Transport.SERIAL,
        decoder,
        wacom_serial.start,
        scale,
        restart_resets_decoder=True,
        bauds=(9600,),
    )


def _topaz_scale(x: tuple[int, int], y: tuple[int, int], dpi: int = 410) -> Scale:
    return Scale(x[1], y[1], dpi / 25.4, dpi / 25.4, 1023, min_x=x[0], min_y=y[0])


def _topaz(baud: int, x: tuple[int, int], y: tuple[int, int], dpi: int = 410) -> Profile:
    scale = _topaz_scale(x, y, dpi)
    return Profile(Transport.SERIAL, TopazDecoder, scale=scale, bauds=(baud,), odd_parity=True)


_DTU_1031 = Layout(
    report_id=0x11,
    lengths=range(11, 12),
    x=big_endian(3),
    y=big_endian(5),
    pressure=big_endian(1, 10),
    in_range=flag(1, 7),
    ticks=big_endian(7),
    sequence=big_endian(9),
)
_DTU_2231 = Layout(
    0x02,
    range(8, 9),
    x=Field(2),
    y=Field(4),
    pressure=Field(6, 9),
    tip=flag(1, 0),
    in_range=flag(1, 5),
)
_BAMBOO = replace(_DTU_2231, lengths=range(9, 11), pressure=Field(6), in_range=flag(1, 6))
_DELTA = Layout(
    0x02,
    range(10, 11),
    x=Field(1),
    y=Field(3),
    pressure=Field(6),
    tip=flag(5, 2),
    in_range=flag(5, 1),
)

PROFILES: dict[str, Profile] = {
    "hid-pen": Profile(Transport.HIDRAW, _hid_pen_decoder, _start_hid_pen),
    "evdev": Profile(Transport.EVDEV, EventDecoder),
    "wacom-stu": Profile(
        Transport.USB,
        wacom_stu.stu_decoder,
        wacom_stu.start,
        Scale(10800, 6480, 100, 100, 1023),
        screen=StuScreen,
        has_serial_mode=True,
        has_usual_rate=True,
    ),
    "wacom-intuos": Profile(
        Transport.USB,
        IntuosDecoder,
        _start_hid,
        Scale(20320, 16240, 100, 100, 1023),
        mode_switch=WACOM_MODE_2,
    ),
    "wacom-iv": _wacom_serial(wacom_serial.WacomIVDecoder, Scale(15240, 15240, 50, 50, 255)),
    "wacom-v": replace(
        _wacom_serial(wacom_serial.WacomVDecoder, Scale(45720, 31680, 100, 100, 1023)),
        has_usual_rate=True,
    ),
    # The 1x5 and 4x5 SigLite and SignatureGem differ only in how much of this area they use.
    "topaz": _topaz(19200, x=(400, 2650), y=(350, 2100)),
    "topaz-lcd-4x5": _topaz(38400, x=(500, 2600), y=(500, 2100)),
    "topaz-color": _topaz(115_200, x=(300, 2370), y=(350, 1950)),
    "topaz-se": _topaz(115_200, x=(620, 2490), y=(625, 2000)),
    # One USB id serves pads of every size, so this area takes in all of theirs.
    "topaz-hsb": Profile(
        Transport.HIDRAW, TopazDecoder, scale=_topaz_scale(x=(300, 2650), y=(350, 2100))
    ),
    "topaz-clipgem": _topaz(9600, x=(485, 2800), y=(170, 3200), dpi=275),
    "wacom-dtu-1031": _fixed_layout(Scale(22096, 13960, 100, 100, 511), _DTU_1031),
    "wacom-dtu-2231": _fixed_layout(Scale(47864, 27011, 100, 100, 511), _DTU_2231),
    "wacom-bamboo": _fixed_layout(Scale(14720, 9200, 100, 100, 1023), _BAMBOO),
    "signotec-delta": _fixed_layout(Scale(43392, 27120, 200, 200, 2047), _DELTA, switch=b""),
    "epad": Profile(Transport.HIDRAW, epad.EPadDecoder, scale=epad.SCALE),
}


def check_model(model: str) -> str:
    """Return the model's own name, in whatever letter case it was typed."""
    if model.lower() not in PROFILES:
        raise InputError("unknown_pad", f"{model!r} is no pad model; use {', '.join(PROFILES)}")
    return model.lower()
