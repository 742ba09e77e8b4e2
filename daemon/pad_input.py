"""Starts and stops captures for the state machine, and turns pen input into its events."""

import math

from paraph.daemon.clock import Clock
from paraph.daemon.live_pictures import LivePictures
from paraph.daemon.machine.actions import FinishCapture, PadAction, StartCapture, StopCapture
from paraph.daemon.machine.events import (
    Captured,
    CaptureFailed,
    Event,
    InkDrawn,
    InkMayGoOn,
    InkStarted,
)
from paraph.daemon.wire.operations import Request
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.drivers.capture.collector import LONG_PAUSE_S, PEN_FAULTY, Capture, CaptureFault
from paraph.drivers.capture.earlier_ink import Continuation
from paraph.drivers.capture.rotation import upright
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.reader import PadReader
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadFault, PadStatus
from paraph.models.completeness import UsualInk
from paraph.models.signature import Signature

# The long pause must not turn a signature into a timeout. So this close to the deadline, a
# shorter pause ends it.
NEAR_DEADLINE_S = 0.2
PAUSE_NEAR_DEADLINE_S = 1.5


class PadInput:
    def __init__(self, reader: PadReader, settings: PadSettings, clock: Clock) -> None:
        self._reader, self._settings, self._clock = reader, settings, clock
        self._capture: Capture | None = None
        self._continuation: Continuation | None = None
        self._live: LivePictures | None = None
        self._usual: UsualInk | None = None
        self._deadline_mono = math.inf
        self._finishing = False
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
        return None

    def expect(self, usual: UsualInk | None) -> None:
        """Say what the customer usually writes. This holds until `StopCapture`."""
        self._usual = usual
        if self._capture and usual and self._settings.pause_s is None:
            self._capture.end_early_if(usual.is_plainly_whole)

    def perform(self, action: PadAction) -> list[Event]:
        match action:
            case StartCapture(deadline_mono, live):
                self._close()
                self._capture = Capture(self._clock.mono(), self._settings.pause_s or LONG_PAUSE_S)
                self._continuation, self._deadline_mono = None, deadline_mono
                self._finishing = False
                self._live = LivePictures(self._settings.rotation, self._clock) if live else None
                self.expect(self._usual)
                self._reader.begin_signature()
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
            continuation.feed(pen_input)
            moved = continuation.over_mono > before_mono
            return [InkMayGoOn(continuation.over_mono)] if moved else []
        if (capture := self._capture) is None:
            return []
        was_signing = capture.signing
        result = capture.feed(pen_input)
        if result is None and self._is_out_of_time(capture):
            result = capture.finish()
        events: list[Event] = [InkStarted()] if capture.signing and not was_signing else []
        if result is None and self._live and (png := self._live.draw(capture, pen_input)):
            events.append(InkDrawn(png))
        return events + self._ended(capture, result)

    def _is_out_of_time(self, capture: Capture) -> bool:
        return (
            self._settings.pause_s is None
            and capture.paused_s >= PAUSE_NEAR_DEADLINE_S
            and self._clock.mono() >= self._deadline_mono - NEAR_DEADLINE_S
        )

    def _ended(self, capture: Capture, result: Signature | CaptureFault | None) -> list[Event]:
        if result is None:
            return []
        self._close()
        if isinstance(result, CaptureFault):
            self.pen_faulty |= result is PEN_FAULTY
            outcome: Event = CaptureFailed(Reason.from_code(result.code))
            short = False
        else:
            self.pen_faulty = False
            outcome = Captured(upright(result, self._settings.rotation))
            short = self._usual is not None and self._usual.is_short(result)
        # The till's word that the customer is done holds, unless the pad shows otherwise.
        done = self._finishing and capture.lifted and not short
        return [outcome] if done else [*self._follow(capture), outcome]

    def _follow(self, capture: Capture) -> list[Event]:
        """Watch for the rest of a signature whose capture is over."""
        if not capture.signing:
            return []
        now_mono = self._clock.mono()
        self._continuation = Continuation(now_mono - capture.paused_s, ended_mono=now_mono)
        return [InkMayGoOn(self._continuation.over_mono)]

    def _close(self) -> None:
        if self._capture:
            self.lost_samples += self._capture.lost_samples
            self._capture = None
            self._reader.end_signature()
