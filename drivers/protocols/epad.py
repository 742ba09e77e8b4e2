"""The ePadLink ePad: six-byte HID reports without an id, a clock or hover."""

from paraph.drivers.protocols.layout import Field, Layout, LayoutDecoder, flag
from paraph.drivers.protocols.reports import PadDescription, PenReport, Scale

# The descriptor's resolutions are taken as true. The pen reaches under half of its ranges.
MAX_X, MAX_Y = 2896, 1370
SCALE = Scale(1100, 570, MAX_X / 8.96 / 25.4, MAX_Y / 5.12 / 25.4, 127)

# The position means nothing once the pen is lifted, so contact counts as the pen's range too.
_TOUCH = flag(0, 5)
LAYOUT = Layout(0, range(6, 7), Field(1), Field(3), Field(5, 7), tip=_TOUCH, in_range=_TOUCH)


class EPadDecoder(LayoutDecoder):
    def __init__(self, pad: PadDescription) -> None:
        super().__init__([(LAYOUT, pad.effective_scale())])

    def feed(self, data: bytes) -> list[PenReport]:
        """Without an id, only its ranges tell a pen report from anything else."""
        return [one for one in super().feed(data) if one.x <= MAX_X and one.y <= MAX_Y]
