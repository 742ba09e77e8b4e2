"""Starts and stops captures for the state machine, and turns pen input into its events."""

import math
from dataclasses import replace

from paraph.daemon.clock import Clock
from paraph.daemon.live_pictures import LivePictures
from paraph.daemon.machine.actions import FinishCapture, PadAction, StartCapture, StopCapture
from paraph.daemon.machine.events import (
    CancelPressed,
    Captured,
    CaptureFailed,
    ClearPressed,
    Event,
    InkDrawn,
    InkMayGoOn,
    InkStarted,
    ScreenShown,
)
from paraph.daemon.signers import SignerTemplates
from paraph.daemon.wire.operations import Request
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.drivers.capture.collector import (
    LONG_PAUSE_S,
    PEN_FAULTY,
    TOO_LITTLE_INK,
    Capture,
    CaptureFault,
)
from paraph.drivers.capture.earlier_ink import Continuation
from paraph.drivers.capture.rotation import upright
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.reader import PadReader
from paraph.drivers.screen.drawing import draw_screen
from paraph.drivers.screen.geometry import Button, Screen
from paraph.drivers.screen.taps import TapFilter
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadFault, PadStatus
from paraph.errors import InputError
from paraph.models.signature import Signature

# A customer who is shown a prompt gets this long to press a button, whatever the ink.
PROMPT_PAUSE_S = 10.0

# The long pause must not turn a signature into a timeout. So this close to the deadline, a
# shorter pause ends it.
NEAR_DEADLINE_S = 0.2
PAUSE_NEAR_DEADLINE_S = 1.5
PROMPT_PAUSE_NEAR_DEADLINE_S = 5.0


class PadInput:
    def __init__(self, reader: PadReader, settings: PadSettings, clock: Clock) -> None:
        self._reader, self._settings, self._clock = reader, settings, clock
        self._wanted: StartCapture | None = None  # The reader has been told to start this one.
        self._screen: Screen | None = None  # This was drawn for it, if the pad has a screen.
        self._capture: Capture | None = None  # It opens once that screen is up.
        self._taps: TapFilter | None = None
        self._continuation: Continuation | None = None
        self._live: LivePictures | None = None
        self._usual: SignerTemplates | None = None
        self._deadline_mono = math.inf
        self._finishing = self._prompt_shown = False
        self.status = PadStatus(PadFault.ABSENT, "looking for the pad")
        self.pen_faulty = False
        self.connects = 0
        self.lost_samples = 0

    def set_status(self, status: PadStatus) -> None:
        self.connects += status.ready and not self.status.ready
        self.status = status

    def refusal(self, request: Request) -> RequestError | None:
        if (request.image or request.live) and not self._settings.images:
            message = "This box gives no pictures, because `[pad] images` is false."
            return RequestError(Reason.NOT_PERMITTED, message)
        # While the pad is taken the answer is `busy`, so nothing is drawn during a signature.
        if request.prompt and self.status.display and not self._wanted:
            try:
                draw_screen(self.status.display, self._settings, request.prompt)
            except InputError as error:
                return RequestError(Reason.INVALID, error.message)
        return None

    def expect(self, usual: SignerTemplates | None) -> None:
        """Say what the customer usually writes. This holds until `StopCapture`."""
        self._usual = usual
        if self._capture and usual and self._settings.pause_s is None and not self._prompt_shown:
            self._capture.end_early_if(usual.is_plainly_whole)

    def perform(self, action: PadAction) -> list[Event]:
        match action:
            case StartCapture():
                self._start(action)
            case FinishCapture() if capture := self._capture:
                self._finishing = True
                return self._ended(capture, capture.request_finish(self._clock.mono()))
            case StopCapture():
                events = self._follow(self._capture) if self._capture else []
                self._usual = None
                self._close()
                return events
        return []

    def feed(self, pen_input: PenInput) -> list[Event]:
        if continuation := self._continuation:
            before_mono = continuation.over_mono
            continuation.feed(self._off_the_buttons(pen_input))
            moved = continuation.over_mono > before_mono
            return [InkMayGoOn(continuation.over_mono)] if moved else []
        events: list[Event] = []
        if self._wanted and pen_input.shown and pen_input.shown is self._screen:
            self._open(self._wanted, pen_input.until_mono)
            events.append(ScreenShown())
        for part in self._taps.feed(pen_input) if self._taps else [pen_input]:
            if (capture := self._capture) is None:
                break
            if isinstance(part, Button):
                events += self._press(capture, part)
            else:
                events += self._write(capture, part)
        return events

    def _start(self, wanted: StartCapture) -> None:
        self._close()
        self._continuation = self._screen = None
        if display := self.status.display:
            self._screen = draw_screen(display, self._settings, wanted.prompt, wanted.count)
            self._reader.show(self._screen)
        else:
            self._open(wanted, self._clock.mono())
            self._reader.begin_signature()
        self._wanted = wanted

    def _open(self, wanted: StartCapture, opened_mono: float) -> None:
        screen, pause_s = self._screen, self._settings.pause_s or LONG_PAUSE_S
        self._prompt_shown = bool(screen and wanted.prompt)
        if self._prompt_shown:
            pause_s = max(pause_s, PROMPT_PAUSE_S)
        self._capture = Capture(opened_mono, pause_s)
        self._taps = TapFilter(screen.layout, opened_mono) if screen else None
        self._deadline_mono, self._finishing = self._clock.mono() + wanted.timeout_s, False
        self._live = LivePictures(self._settings.rotation, self._clock) if wanted.live else None
        self.expect(self._usual)

    def _write(self, capture: Capture, pen_input: PenInput) -> list[Event]:
        was_signing = capture.signing
        result = capture.feed(pen_input)
        if result is None and self._is_out_of_time(capture):
            result = capture.finish()
        events: list[Event] = [InkStarted()] if capture.signing and not was_signing else []
        if result is None and self._live and (png := self._live.draw(capture, pen_input)):
            events.append(InkDrawn(png))
        return events + self._ended(capture, result)

    def _press(self, capture: Capture, button: Button) -> list[Event]:
        """The customer has stopped writing, so the next request need not wait for more ink."""
        if button is not Button.OK:
            self._close()
            return [ClearPressed() if button is Button.CLEAR else CancelPressed()]
        if (result := capture.so_far()) is TOO_LITTLE_INK:
            return []
        return [self._outcome(result)]

    def _is_out_of_time(self, capture: Capture) -> bool:
        if self._prompt_shown:
            paused = capture.paused_s >= PROMPT_PAUSE_NEAR_DEADLINE_S
        else:
            paused = self._settings.pause_s is None and capture.paused_s >= PAUSE_NEAR_DEADLINE_S
        return paused and self._clock.mono() >= self._deadline_mono - NEAR_DEADLINE_S

    def _ended(self, capture: Capture, result: Signature | CaptureFault | None) -> list[Event]:
        if result is None:
            return []
        outcome = self._outcome(result)
        short = isinstance(result, Signature) and self._usual and self._usual.is_short(result)
        # The till's word that the customer is done holds, unless the pad shows otherwise.
        done = self._finishing and capture.lifted and not short
        return [outcome] if done else [*self._follow(capture), outcome]

    def _outcome(self, result: Signature | CaptureFault) -> Event:
        self._close()
        if isinstance(result, CaptureFault):
            self.pen_faulty |= result is PEN_FAULTY
            return CaptureFailed(Reason.from_code(result.code))
        self.pen_faulty = False
        return Captured(upright(result, self._settings.rotation), self._prompt_shown)

    def _follow(self, capture: Capture) -> list[Event]:
        """Watch for the rest of a signature whose capture is over."""
        if not capture.signing:
            return []
        now_mono = self._clock.mono()
        self._continuation = Continuation(now_mono - capture.paused_s, ended_mono=now_mono)
        return [InkMayGoOn(self._continuation.over_mono)]

    def _off_the_buttons(self, pen_input: PenInput) -> PenInput:
        """A late tap where OK was is no more of the signature, and holds nobody up."""
        if not (screen := self._screen):
            return pen_input
        kept = (one for one in pen_input.samples if not screen.layout.button_at(one.x_mm, one.y_mm))
        return replace(pen_input, samples=tuple(kept))

    def _close(self) -> None:
        if self._capture:
            self.lost_samples += self._capture.lost_samples
        if self._wanted:
            self._reader.end_signature()
        self._wanted = self._capture = self._taps = None
