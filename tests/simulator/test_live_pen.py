import numpy as np
import pytest

from paraph.drivers.capture.collector import Capture
from paraph.drivers.transports import Chunk
from paraph.simulator.bench import connect
from paraph.simulator.live_pen import LivePen, PenPosition
from paraph.simulator.stu import Stu
from tests.drivers.ink import error_mm, scribble


@pytest.mark.parametrize("rate_hz", [60, 125, 500])
@pytest.mark.parametrize("hovers", [True, False], ids=["mouse", "finger"])
@pytest.mark.parametrize("batch_s", [0.001, 0.05])
def test_positions_at_any_rate_arrive_as_the_signature(rate_hz, hovers, batch_s):
    stu, ink = Stu(), scribble(rate_hz=rate_hz)
    pad, pen = connect("wacom-stu", stu), LivePen(stu)
    width_mm, height_mm = stu.scale.size_mm
    x, y = (ink.x_mm + 30) / width_mm, 1 - (ink.y_mm + 25) / height_mm
    positions = [PenPosition(*row) for row in zip(ink.t_s, x, y, ink.down * 0.5, strict=True)]
    positions.append(positions[-1]._replace(pressure=0))
    reported = ink.down | np.roll(ink.down, 1) | hovers
    chunks = [
        Chunk(1 + np.ceil(position.at_s / batch_s) * batch_s, data)
        for position, is_reported in zip(positions, [*reported, True], strict=True)
        if is_reported
        for data in pen.move(position)
    ]
    capture = Capture(0.0)
    capture.feed(pad.pen_input(pad.decode(chunks), 4.0))
    captured = capture.finish()

    assert len(captured.strokes()) == 2
    assert captured.duration_s == pytest.approx(ink.duration_s, abs=0.05)
    assert error_mm(captured, ink) < 1.5
