"""Draws the ink while the customer signs, for a request with `live`."""

import math
from contextlib import suppress

from paraph.daemon.clock import Clock
from paraph.drivers.capture.collector import Capture
from paraph.drivers.capture.rotation import upright
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.formats.picture import encode_png
from paraph.errors import InputError
from paraph.models.signature import Signature

MIN_INTERVAL_S = 0.25
MAX_BUSY_SHARE = 0.2  # A slow board draws less often, so that it keeps up with the pad.


class LivePictures:
    def __init__(self, rotation: int, clock: Clock) -> None:
        self._rotation, self._clock = rotation, clock
        self._due_mono = -math.inf
        self._has_new_ink = False

    def draw(self, capture: Capture, pen_input: PenInput) -> bytes | None:
        """Give a PNG of the ink so far, if one is due."""
        self._has_new_ink |= any(sample.down for sample in pen_input.samples)
        began_mono, png = self._clock.mono(), None
        if not (capture.signing and self._has_new_ink and began_mono >= self._due_mono):
            return None
        if isinstance(so_far := capture.so_far(), Signature):
            with suppress(InputError):  # There is too little to draw yet.
                png = encode_png(upright(so_far, self._rotation))
        took_s = self._clock.mono() - began_mono
        self._due_mono = began_mono + max(MIN_INTERVAL_S + took_s, took_s / MAX_BUSY_SHARE)
        self._has_new_ink = False
        return png
