"""An open pad: a connection, with the start-up and the decoder that its profile names."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import groupby

import msgspec

from paraph.drivers.capture.samples import PenInput, PenSample
from paraph.drivers.catalogue.products import product_of
from paraph.drivers.catalogue.profiles import PROFILES, Transport
from paraph.drivers.protocols import framing
from paraph.drivers.protocols.reports import Decoder, PadDescription, Sampler
from paraph.drivers.screen.geometry import Display, Screen
from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports import (
    HIDRAW_QUEUE_REPORTS,
    Chunk,
    Connection,
    FeatureConnection,
    SerialConnection,
)

WRONG_MODE_BAD_READS = 30
RECENT_SAMPLES = 256  # at least a second's worth on any pad


def decoder_for(description: PadDescription) -> Decoder:
    profile, product = PROFILES[description.model], product_of(description.usb_id)
    scale = description.scale or (product.scale if product else None) or profile.scale
    return profile.decoder(msgspec.structs.replace(description, scale=scale))


class Pad:
    """Decodes a connection's traffic. This base class never writes to the device."""

    display: Display | None = None

    def __init__(self, connection: Connection, description: PadDescription) -> None:
        self.connection = connection
        self.description = description
        self._decoder = decoder_for(description)
        self._sampler = Sampler()
        self.recent: deque[PenSample] = deque(maxlen=RECENT_SAMPLES)

    def decode(self, chunks: list[Chunk]) -> list[PenSample]:
        samples = []
        for arrival_mono, together in groupby(chunks, lambda chunk: chunk.arrival_mono):
            read = [chunk.data for chunk in together]
            reports = (report for data in read for report in self._decoder.feed(data))
            samples += [self._sampler.sample(report, arrival_mono) for report in reports]
            if self._overflowed(read):
                samples.append(self._sampler.overflow(arrival_mono))
        self.recent.extend(samples)
        return samples

    def pen_input(self, samples: Iterable[PenSample], until_mono: float) -> PenInput:
        has_usual_rate = PROFILES[self.description.model].has_usual_rate
        return PenInput(self.description.label, tuple(samples), until_mono, has_usual_rate)

    def _overflowed(self, read: list[bytes]) -> bool:
        """A read that found hidraw's queue full may have gained one more report meanwhile.

        A longer one came over the simulator's terminal, which drops nothing.
        """
        on_hidraw = PROFILES[self.description.model].transport is Transport.HIDRAW
        return b"" in read or (on_hidraw and 0 <= len(read) - HIDRAW_QUEUE_REPORTS <= 1)

    @property
    def bad_reads(self) -> int:
        """The number of reads since the last pen report that suggest a wrong mode."""
        return self._decoder.bad_reads

    def set_inking(self, enabled: bool) -> None:
        """Clear the pad's screen, if it has one, and set whether the pen draws on it."""

    def show(self, screen: Screen, still_wanted: Callable[[], bool]) -> bool:
        """Put up a screen and let the pen draw on it. Say whether the pad now shows it."""
        return False

    def restart(self) -> None:
        """Repeat the start-up, for a pad that has left its pen mode."""


class LivePad(Pad):
    """A physical or simulated device, started as its profile says."""

    def __init__(self, connection: Connection, found: PadDescription) -> None:
        self._profile = PROFILES[found.model]
        super().__init__(connection, self._profile.start(connection, found))
        open_screen = self._profile.screen
        self._screen = open_screen(connection, self.description) if open_screen else None
        self.display = self._screen.display if self._screen else None
        self.set_inking(False)

    def set_inking(self, enabled: bool) -> None:
        if self._screen:
            self._screen.blank(enabled)

    def show(self, screen: Screen, still_wanted: Callable[[], bool]) -> bool:
        if not self._screen or screen.layout.display != self.display:
            return False  # It was drawn for a pad that has been unplugged since.
        return self._screen.show(screen.bitmap, screen.ink_area, still_wanted)

    def restart(self) -> None:
        self.description = self._profile.start(self.connection, self.description)
        self.set_inking(False)
        if self._profile.restart_resets_decoder:
            self._decoder = decoder_for(self.description)


def start_on_serial(line: SerialConnection, found: PadDescription) -> Pad:
    """Start a pad on a serial port. Any USB model but an STU must be the simulator's."""
    profile = PROFILES[found.model]
    if profile.transport is Transport.SERIAL:
        return LivePad(line, found)
    connection = framing.FramedConnection(line)
    if not profile.has_serial_mode:
        found = msgspec.structs.replace(
            _ask_simulator(connection, found.model), size_mm=found.size_mm
        )
    return LivePad(connection, found)


def _ask_simulator(connection: FeatureConnection, model: str) -> PadDescription:
    with suppress(msgspec.DecodeError):
        answer = connection.get_feature(framing.IDENTITY, 1 << 13)
        description = msgspec.msgpack.decode(answer[1:], type=PadDescription)
        if description.model == model:
            return description
    raise PadError(
        PadFault.UNSUPPORTED, f"the pad on this terminal is not a {model}; check the model"
    )
