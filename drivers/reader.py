"""The thread that keeps a pad open and passes on what it sends."""

import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from paraph.drivers.capture.earlier_ink import BRIEF_LIFT_S
from paraph.drivers.capture.samples import PenInput, PenSample
from paraph.drivers.connect import explain, open_pad
from paraph.drivers.pad import WRONG_MODE_BAD_READS, Pad
from paraph.drivers.screen.geometry import Screen
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadError, PadFault, PadStatus

READ_S = 0.05
RETRY_S = 0.3
DRAIN_S = 0.2  # limits how long old input is discarded for, because a flood never ends
BEGIN_S = 1.0  # the longest that a caller waits for the pad to be ready for a signature
WRONG_MODE_S = 10.0  # how long the wrong-mode fault lasts after the last bad read

PadEvent = PadStatus | PenInput


def probe(settings: PadSettings) -> PadStatus:
    """Open the pad, start it and close it again."""
    try:
        pad = open_pad(settings)
    except PadError as error:
        return PadStatus(error.fault, error.message, settings.model or "")
    pad.connection.close()
    return _ready(pad)


def _ready(pad: Pad) -> PadStatus:
    return PadStatus(None, f"{pad.description.name} is ready", pad.description.model, pad.display)


def _wrong_mode(pad: Pad) -> PadStatus:
    message = f"{pad.description.name} sends no pen reports; check its model and baud, or replug it"
    return PadStatus(PadFault.WRONG_MODE, message, pad.description.model)


class PadReader(threading.Thread):
    """Reads the pad all the time, so that no ink waits in a buffer for the next customer.

    It calls `post` on its own thread whenever the status changes. During a capture it also
    posts the pen input, about every READ_S and whenever the pen lands or lifts. At other times it
    posts only ink, which may continue the last signature.
    """

    def __init__(self, settings: PadSettings, post: Callable[[PadEvent], object]) -> None:
        super().__init__(name="pad-reader", daemon=True)
        self._settings = settings
        self._post = post
        self._stopping = threading.Event()
        # A Screen or an Event starts a capture, and None ends it.
        self._commands: queue.SimpleQueue[Screen | threading.Event | None] = queue.SimpleQueue()
        self._status: PadStatus | None = None
        self._capturing = self._pen_down = False
        self._unposted: list[PenSample] = []
        self._post_due_mono = -math.inf
        self._bad_reads_seen = 0
        self._wrong_mode_until_mono = 0.0
        self.heartbeat_mono = time.monotonic()

    def begin_signature(self) -> None:
        """Start a capture with no prompt or buttons. Wait until old input is discarded."""
        begun = threading.Event()
        self._commands.put(begun)
        if self._status and self._status.ready:
            begun.wait(BEGIN_S)

    def show(self, screen: Screen) -> None:
        """Start a capture on this screen, without waiting. Its first input has `shown` set."""
        self._commands.put(screen)

    def end_signature(self) -> None:
        self._commands.put(None)

    def stop(self) -> None:
        self._stopping.set()
        if self.is_alive():
            self.join(5)

    def run(self) -> None:
        while not self._stopping.is_set():
            self.heartbeat_mono = time.monotonic()
            try:
                self._serve(open_pad(self._settings))
            except PadError as error:
                self._report(PadStatus(error.fault, error.message, self._settings.model or ""))
                self._stopping.wait(RETRY_S)

    def _serve(self, pad: Pad) -> None:
        self._bad_reads_seen, self._wrong_mode_until_mono, self._unposted = 0, 0.0, []
        with closing(pad.connection):
            try:
                if self._capturing and not pad.display:
                    self._begin(pad)
                self._report(_ready(pad))
                while not self._stopping.is_set():
                    self._run_commands(pad)
                    self._forward_input(pad)
                    self._watch_mode(pad)
                pad.set_inking(False)
            except OSError as error:
                raise explain(error, self._settings.path or pad.description.name) from error

    def _run_commands(self, pad: Pad) -> None:
        while not self._commands.empty():
            if self._unposted:
                self._post_input(pad, self._unposted[-1].arrival_mono)
            command = self._commands.get()
            self._capturing = command is not None
            if isinstance(command, threading.Event):
                try:
                    self._begin(pad)
                finally:
                    command.set()
            elif command is None:
                pad.set_inking(False)
            elif pad.show(command, self._is_latest_command):
                self._post(replace(self._earlier_input(pad), shown=command))

    def _is_latest_command(self) -> bool:
        """An upload asks this between its blocks, so it also shows that the thread is alive."""
        self.heartbeat_mono = time.monotonic()
        return self._commands.empty() and not self._stopping.is_set()

    def _begin(self, pad: Pad) -> None:
        pad.set_inking(True)
        self._post(self._earlier_input(pad))

    def _earlier_input(self, pad: Pad) -> PenInput:
        deadline_mono = time.monotonic() + DRAIN_S
        while (chunks := pad.connection.read(0)) and time.monotonic() < deadline_mono:
            pad.decode(chunks)
        # Send the latest samples too, so that the capture can ignore a pen that is already down.
        now_mono = time.monotonic()
        earlier = tuple(
            sample._replace(arrival_mono=-math.inf)
            for sample in pad.recent
            if now_mono - sample.arrival_mono < BRIEF_LIFT_S or sample is pad.recent[-1]
        )
        return pad.pen_input(earlier, now_mono)

    def _forward_input(self, pad: Pad) -> None:
        self.heartbeat_mono = until_mono = time.monotonic()
        samples = pad.decode(pad.connection.read(READ_S))
        # Waking the main thread for every report would cost more than the decision does.
        changed = any(sample.down != self._pen_down for sample in samples)
        self._pen_down = samples[-1].down if samples else self._pen_down
        self._unposted += samples
        if changed or time.monotonic() >= self._post_due_mono:
            self._post_input(pad, until_mono)

    def _post_input(self, pad: Pad, until_mono: float) -> None:
        samples, self._unposted = self._unposted, []
        self._post_due_mono = time.monotonic() + READ_S
        if self._capturing or any(sample.down or sample.after_overflow for sample in samples):
            self._post(pad.pen_input(samples, until_mono))

    def _watch_mode(self, pad: Pad) -> None:
        if pad.bad_reads < WRONG_MODE_BAD_READS:
            self._bad_reads_seen, self._wrong_mode_until_mono = 0, 0.0
        elif pad.bad_reads > self._bad_reads_seen:
            self._bad_reads_seen = pad.bad_reads
            newly_wrong = self.heartbeat_mono > self._wrong_mode_until_mono
            self._wrong_mode_until_mono = self.heartbeat_mono + WRONG_MODE_S
            if newly_wrong:
                self._report(_wrong_mode(pad))
                pad.restart()
        if self.heartbeat_mono > self._wrong_mode_until_mono:
            self._report(_ready(pad))

    def _report(self, status: PadStatus) -> None:
        if status != self._status:
            self._status = status
            self._post(status)
