"""The thread that keeps a pad open and passes on what it sends."""

import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing

from paraph.drivers.capture.collector import BRIEF_LIFT_S
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.connect import explain, open_pad
from paraph.drivers.pad import WRONG_MODE_MISFITS, Pad
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadError, PadFault, PadStatus

READ_S = 0.05
RETRY_S = 0.3
DRAIN_S = 0.2  # the longest that a backlog is read away for, as a flood would never end
BEGIN_S = 1.0  # the longest that a caller waits for the pad to be ready for a signature
WRONG_MODE_S = 10.0  # after the last sign of it

PadEvent = PadStatus | PenInput


def probe(settings: PadSettings) -> PadStatus:
    """Open the pad, start it and close it again."""
    try:
        pad = open_pad(settings)
    except PadError as error:
        return PadStatus(error.fault, error.message, settings.model or "")
    pad.link.close()
    return _ready(pad)


def _ready(pad: Pad) -> PadStatus:
    return PadStatus(None, f"{pad.description.name} is ready", pad.description.model)


def _wrong_mode(pad: Pad) -> PadStatus:
    return PadStatus(
        PadFault.WRONG_MODE,
        f"{pad.description.name} sends no pen reports; check the pad model, or replug the pad",
        pad.description.model,
    )


class PadReader(threading.Thread):
    """Calls `post` on its own thread: with each change of status, and with pen input while a
    signature is wanted, then at least every READ_S. The pad is read all the time, so that no ink
    waits in a buffer for the next customer.
    """

    def __init__(self, settings: PadSettings, post: Callable[[PadEvent], object]) -> None:
        super().__init__(name="pad-reader", daemon=True)
        self._settings = settings
        self._post = post
        self._stopping = threading.Event()
        # An event to set once a signature can begin, or None to end it.
        self._orders: queue.SimpleQueue[threading.Event | None] = queue.SimpleQueue()
        self._status: PadStatus | None = None
        self._wanted = False
        self._misfits_seen = 0
        self._wrong_mode_until_mono = 0.0
        self.heartbeat_mono = time.monotonic()

    def begin_signature(self) -> None:
        """Returns when all earlier ink has been read away, and the pad's screen is clear."""
        begun = threading.Event()
        self._orders.put(begun)
        if self._status and self._status.ready:
            begun.wait(BEGIN_S)

    def end_signature(self) -> None:
        self._orders.put(None)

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
        self._misfits_seen, self._wrong_mode_until_mono = 0, 0.0
        with closing(pad.link):
            try:
                if self._wanted:
                    self._begin(pad)
                self._report(_ready(pad))
                while not self._stopping.is_set():
                    self._obey(pad)
                    self._pass_on(pad)
                    self._watch_mode(pad)
                pad.invite(False)
            except OSError as error:
                raise explain(error, self._settings.path or pad.description.name) from error

    def _obey(self, pad: Pad) -> None:
        while not self._orders.empty():
            begun = self._orders.get()
            self._wanted = begun is not None
            if begun is None:
                pad.invite(False)
                continue
            try:
                self._begin(pad)
            finally:
                begun.set()

    def _begin(self, pad: Pad) -> None:
        pad.invite(True)
        deadline_mono = time.monotonic() + DRAIN_S
        while (chunks := pad.link.read(0)) and time.monotonic() < deadline_mono:
            pad.decode(chunks)
        # The capture must know of a pen that is already writing, or that rests in silence.
        now_mono = time.monotonic()
        earlier = tuple(
            sample._replace(arrival_mono=-math.inf)
            for sample in pad.recent
            if now_mono - sample.arrival_mono < BRIEF_LIFT_S or sample is pad.recent[-1]
        )
        self._post(PenInput(pad.description.label, earlier, now_mono))

    def _pass_on(self, pad: Pad) -> None:
        self.heartbeat_mono = until_mono = time.monotonic()
        samples = pad.decode(pad.link.read(READ_S))
        if self._wanted:
            self._post(PenInput(pad.description.label, tuple(samples), until_mono))

    def _watch_mode(self, pad: Pad) -> None:
        if pad.misfits < WRONG_MODE_MISFITS:
            self._misfits_seen, self._wrong_mode_until_mono = 0, 0.0
        elif pad.misfits > self._misfits_seen:
            self._misfits_seen = pad.misfits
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
