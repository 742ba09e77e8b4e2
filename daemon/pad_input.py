"""The pad as the state machine sees it: a capture at a time, fed by the reader."""

from typing import Protocol

from paraph.daemon.clock import Clock
from paraph.daemon.machine.actions import FinishCapture, Listen, PadAction, StopListening
from paraph.daemon.machine.events import Captured, CaptureFailed, InkStarted, Input
from paraph.daemon.wire.reasons import Reason
from paraph.drivers.capture.collector import Capture, CaptureFault
from paraph.drivers.capture.samples import PenInput
from paraph.models.signature import Signature


class Reader(Protocol):
    def begin_signature(self) -> object: ...
    def end_signature(self) -> object: ...


class PadInput:
    def __init__(self, reader: Reader, pause_s: float, clock: Clock) -> None:
        self._reader, self._pause_s, self._clock = reader, pause_s, clock
        self._capture: Capture | None = None
        self.lost_samples = 0

    def perform(self, action: PadAction) -> list[Input]:
        match action:
            case Listen():
                self._close()
                self._capture = Capture(self._clock.mono(), self._pause_s)
                self._reader.begin_signature()
            case FinishCapture() if self._capture:
                return _as_inputs(self._capture.request_finish(self._clock.mono()))
            case StopListening():
                self._close()
        return []

    def feed(self, pen_input: PenInput) -> list[Input]:
        if self._capture is None:
            return []
        was_signing = self._capture.signing
        result = self._capture.feed(pen_input)
        inputs: list[Input] = [InkStarted()] if self._capture.signing and not was_signing else []
        return inputs + _as_inputs(result)

    def _close(self) -> None:
        if self._capture:
            self.lost_samples += self._capture.lost_samples
            self._capture = None
            self._reader.end_signature()


def _as_inputs(result: Signature | CaptureFault | None) -> list[Input]:
    if isinstance(result, CaptureFault):
        return [CaptureFailed(Reason.from_code(result.code))]
    return [] if result is None else [Captured(result)]
