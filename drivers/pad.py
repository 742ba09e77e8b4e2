"""Joins a model's protocol to a link: the start-up that it needs, and its decoder."""

from collections import deque
from contextlib import suppress
from typing import cast

import msgspec

from paraph.drivers.capture.samples import PenSample
from paraph.drivers.catalogue.products import product_of
from paraph.drivers.catalogue.profiles import PROFILES, Protocol, Transport
from paraph.drivers.links import Chunk, FeatureLink, Link, SerialLink
from paraph.drivers.protocols import framing, hid_pen, wacom_serial, wacom_stu
from paraph.drivers.protocols.input_events import EventDecoder
from paraph.drivers.protocols.layout import MOUSE_REPORT_ID, LayoutDecoder
from paraph.drivers.protocols.topaz import TopazDecoder
from paraph.drivers.protocols.wacom_intuos import IntuosDecoder
from paraph.drivers.reports import Decoder, Description, Sampler
from paraph.drivers.status import PadError, PadFault

WRONG_MODE_MISFITS = 30
MODE_SWITCH_TRIES = 3
RECENT_SAMPLES = 256  # a second of any pad
_WACOM_SERIAL = (Protocol.WACOM_IV, Protocol.WACOM_V)


def decoder_for(description: Description) -> Decoder:
    profile = PROFILES[description.model]
    product = product_of(description.usb_id)
    if profile.protocol is Protocol.HID_PEN:
        known_mm = product.size_mm if product else None
        return hid_pen.hid_decoder(description.descriptor, description.size_mm, known_mm)
    native = description.scale or (product.scale if product else None) or profile.scale
    if native is None:
        raise PadError(PadFault.UNSUPPORTED, f"the axes of this {description.model} are unknown")
    scale = native.resized(description.size_mm)
    if profile.layout:
        return LayoutDecoder([(profile.layout, scale)], [MOUSE_REPORT_ID])
    if profile.protocol is Protocol.STU:
        return wacom_stu.stu_decoder(scale, description.counter_is_sequence)
    if profile.protocol is Protocol.INTUOS:
        return IntuosDecoder(native, description.size_mm)
    by_scale_alone: dict[Protocol, Decoder] = {
        Protocol.WACOM_IV: wacom_serial.WacomIVDecoder(scale),
        Protocol.WACOM_V: wacom_serial.WacomVDecoder(scale),
        Protocol.TOPAZ: TopazDecoder(scale),
        Protocol.INPUT_EVENTS: EventDecoder(scale),
    }
    return by_scale_alone[profile.protocol]


class Pad:
    """Decodes what comes over a link. As it stands it only listens, which suits a recording."""

    def __init__(self, link: Link, description: Description) -> None:
        self.link = link
        self.description = description
        self._decoder = decoder_for(description)
        self._sampler = Sampler()
        self.recent: deque[PenSample] = deque(maxlen=RECENT_SAMPLES)

    def decode(self, chunks: list[Chunk]) -> list[PenSample]:
        samples = [
            self._sampler.sample(report, chunk.arrival_mono)
            for chunk in chunks
            for report in self._decoder.feed(chunk.data)
        ]
        self.recent.extend(samples)
        return samples

    @property
    def misfits(self) -> int:
        """Grows while the pad sends traffic with no pen report in it."""
        return self._decoder.misfits

    def invite(self, wanted: bool) -> None:
        """Show the customer whether to sign, on a pad that can."""

    def restart(self) -> None:
        """Put a pad that has fallen out of its mode back into it."""


class LivePad(Pad):
    """A device, started as its protocol asks. `link` is of the kind that the protocol needs."""

    def __init__(self, link: Link, found: Description) -> None:
        self._protocol = PROFILES[found.model].protocol
        super().__init__(link, self._start(link, found))

    def invite(self, wanted: bool) -> None:
        if self._protocol is Protocol.STU:
            wacom_stu.invite(cast(FeatureLink, self.link), wanted)

    def restart(self) -> None:
        self.description = self._start(self.link, self.description)
        if self._protocol in _WACOM_SERIAL:  # it has answered, so the line is sound again
            self._decoder = decoder_for(self.description)

    def _start(self, link: Link, found: Description) -> Description:
        if self._protocol in _WACOM_SERIAL:
            learned = wacom_serial.start(cast(SerialLink, link))
            return msgspec.structs.replace(learned, size_mm=found.size_mm)
        if self._protocol is Protocol.STU:
            return wacom_stu.start(cast(FeatureLink, link), found)
        if self._protocol is Protocol.HID_PEN and not hid_pen.find_pens(found.descriptor):
            raise PadError(
                PadFault.UNSUPPORTED,
                f"{found.name} describes no pen; if the kernel drives it, use the model evdev",
            )
        if switch := PROFILES[found.model].mode_switch or hid_pen.mode_switch(found.descriptor):
            _switch_mode(cast(FeatureLink, link), switch)
        return found


def start_on_line(line: SerialLink, found: Description) -> Pad:
    """Start any model on a serial line. Of the USB models, only an STU has one in real life."""
    profile = PROFILES[found.model]
    if profile.transport is Transport.SERIAL:
        return LivePad(line, found)
    link = framing.FramedLink(line)
    if profile.protocol is not Protocol.STU:
        found = msgspec.structs.replace(_simulated(link, found.model), size_mm=found.size_mm)
    return LivePad(link, found)


def _simulated(link: FeatureLink, model: str) -> Description:
    with suppress(msgspec.DecodeError):
        answer = link.get_feature(framing.IDENTITY, 1 << 13)
        description = msgspec.msgpack.decode(answer[1:], type=Description)
        if description.model == model:
            return description
    raise PadError(PadFault.UNSUPPORTED, f"the pad on this terminal is no {model}; check the model")


def _switch_mode(link: FeatureLink, switch: bytes) -> None:
    """A refusal is no fault: the kernel may have done it. If not, the pad's reports will show."""
    for _ in range(MODE_SWITCH_TRIES):
        with suppress(BrokenPipeError, TimeoutError):
            link.set_feature(switch)
            if link.get_feature(switch[0], len(switch)) == switch:
                return
