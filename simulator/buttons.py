"""The pen's tap on one of the buttons that the daemon draws on an STU."""

from paraph.drivers.protocols.reports import PenReport
from paraph.drivers.screen.geometry import Button, ScreenLayout
from paraph.drivers.screen.taps import UNSEEN_S
from paraph.drivers.transports import Chunk
from paraph.simulator.devices import SimulatedDevice
from paraph.simulator.stu import Stu

APPROACH_S = UNSEEN_S + 0.1  # A hand takes at least this long to reach a button.
CONTACT_S = 0.08
LEAVE_S = 0.02


def tap(
    stu: Stu, button: str, rotation_deg: int = 0, line: SimulatedDevice | None = None
) -> list[Chunk]:
    """Encode a tap like a signature's `traffic`, for `line` if the STU is behind one."""
    layout = ScreenLayout(stu.display, rotation_deg)
    x_px, y_px = layout.on_pad(layout.buttons[Button(button)]).centre
    scale, (width, height) = stu.scale, stu.display.size_px
    x, y = round(x_px / width * scale.max_x), round(y_px / height * scale.max_y)
    hover = PenReport(scale, x, y, False, 0)
    contact = hover._replace(down=True, pressure=scale.max_pressure // 2)
    stages = (hover, APPROACH_S), (contact, CONTACT_S), (hover, LEAVE_S)
    reports = [report for report, for_s in stages for _ in range(round(for_s * stu.rate_hz))]
    encoded = map((line or stu).encode, [*reports, hover._replace(near=False)])
    return [Chunk(slot / stu.rate_hz, data) for slot, data in enumerate(encoded) if data]
