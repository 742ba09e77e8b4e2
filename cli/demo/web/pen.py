"""Shares the pad's one pen among the page's tabs and the synthetic customer."""

import math
import threading
import time
from collections.abc import Sequence

from paraph.models.signature import Signature
from paraph.simulator.live_pen import PenPosition
from paraph.simulator.virtual_pad import VirtualPad

ABANDONED_S = 2.0  # A tab whose pen is down speaks several times within this.
LIFTED_S = 0.3  # Another tab must wait this long after a stroke.


class SharedPen:
    def __init__(self, pad: VirtualPad) -> None:
        self.pad = pad
        self._lock = threading.Lock()
        self._tab, self._held_until_mono = "", -math.inf
        self._last = PenPosition(0, 0, 0, 0)
        self._playing = False

    def move(self, tab: str, positions: Sequence[PenPosition]) -> None:
        """Positions are ignored while somebody else writes. No positions mean a pen at rest."""
        with self._lock:
            now_mono = time.monotonic()
            if self._playing or (tab != self._tab and now_mono < self._held_until_mono):
                return
            if tab != self._tab:
                self._lift()
            self._tab, wrote = tab, bool(self._last.pressure)
            for position in positions:
                self._go(position)
            if self._last.pressure:
                self._held_until_mono = now_mono + ABANDONED_S
            elif wrote:
                self._held_until_mono = now_mono + LIFTED_S

    def lift_if_abandoned(self) -> None:
        """A tab that closes in mid-stroke would leave the pen on the pad for ever."""
        with self._lock:
            if time.monotonic() >= self._held_until_mono:
                self._lift()

    def sign(self, signature: Signature) -> None:
        """Write a signature and press OK, in real time."""
        with self._lock:
            self._lift()
            self._playing = True
        try:
            self.pad.play(signature)
            self.pad.press("ok")
        finally:
            self._playing = False

    def _lift(self) -> None:
        if self._last.pressure:
            self._go(self._last._replace(pressure=0))

    def _go(self, to: PenPosition) -> None:
        self._last = to
        self.pad.move_pen(to.x, to.y, to.pressure, to.at_s)
