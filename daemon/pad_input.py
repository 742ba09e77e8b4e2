"""Starts and stops captures for the state machine, and turns pen input into its events."""

from paraph.daemon.clock import Clock
from paraph.daemon.machine.actions import FinishCapture, PadAction, StartCapture, StopCapture
from paraph.daemon.machine.events import Captured, CaptureFailed, Event, InkStarted
from paraph.daemon.wire.reasons import Reason
from paraph.drivers.capture.collector import Capture, CaptureFault
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.reader import PadReader
from paraph.drivers.status import PadFault, PadStatus
from paraph.models.signature import Signature


class PadInput:
    def __init__(self, reader: PadReader, pause_s: float | None, clock: Clock) -> None:
        self._reader, self._pause_s, self._clock = reader, pause_s, clock
        self._capture: Capture | None = None
        self.status = PadStatus(PadFault.ABSENT, "looking for the pad")
        self.connects = 0
        self.lost_samples = 0

    def set_status(self, status: PadStatus) -> None:
        self.connects += status.ready and not self.status.ready
        self.status = status

    def perform(self, action: PadAction) -> list[Event]:
        match action:
            case StartCapture():
                self._close()
                self._capture = Capture(self._clock.mono(), self._pause_s or 1.5)
                self._reader.begin_signature()
            case FinishCapture() if self._capture:
                return _as_events(self._capture.request_finish(self._clock.mono()))
            case StopCapture():
                self._close()
        return []

    def feed(self, pen_input: PenInput) -> list[Event]:
        if self._capture is None:
            return []
        was_signing = self._capture.signing
        result = self._capture.feed(pen_input)
        events: list[Event] = [InkStarted()] if self._capture.signing and not was_signing else []
        return events + _as_events(result)

    def _close(self) -> None:
        if self._capture:
            self.lost_samples += self._capture.lost_samples
            self._capture = None
            self._reader.end_signature()


def _as_events(result: Signature | CaptureFault | None) -> list[Event]:
    if isinstance(result, CaptureFault):
        return [CaptureFailed(Reason.from_code(result.code))]
    return [] if result is None else [Captured(result)]
