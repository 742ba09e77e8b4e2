"""Changes a signature's reports as a hesitant writer or a worn pen would."""

import numpy as np

from paraph.drivers.protocols.reports import PenReport
from paraph.models.signature import runs_of
from paraph.simulator.faults import Faults
from paraph.simulator.fitting import HOVER_S


def with_pen_faults(
    reports: list[PenReport], faults: Faults, rate_hz: float, pressure_limit: int
) -> list[PenReport | None]:
    """Return a report for each sampling period, or None while the pen is out of range.

    The pen leaves at the end. `pressure_limit` is the highest count that a report can hold.
    """
    hover = round(HOVER_S * rate_hz)
    reports = _stopped_early(reports, faults, hover)
    first_contact = next(slot for slot, report in enumerate(reports) if report.down)
    worn = [
        _worn(report, faults, slot >= first_contact, pressure_limit)
        for slot, report in enumerate(reports)
    ]
    strokes = runs_of(np.array([report.down for report in reports]))
    if not faults.pause_s or len(strokes) < 2:
        return [*worn, _leaving(worn[-1])]
    lift = strokes[min(int(faults.at_share * (len(strokes) - 1)), len(strokes) - 2)].stop
    rising, slots = [worn[lift]] * hover, round(faults.pause_s * rate_hz)
    away = [*rising, _leaving(worn[lift]), *[None] * slots][:slots]
    return [*worn[:lift], *away, *worn[lift:], _leaving(worn[-1])]


def _stopped_early(reports: list[PenReport], faults: Faults, hover: int) -> list[PenReport]:
    scale = reports[0].scale
    contact = np.flatnonzero([report.down for report in reports])
    at_mm = np.array([complex(one.x / scale.x_per_mm, one.y / scale.y_per_mm) for one in reports])
    ink_mm = np.cumsum(np.abs(np.diff(at_mm[contact])) * (np.diff(contact) == 1))
    scratched = int(np.searchsorted(ink_mm, faults.stop_after_mm)) + 1
    kept = min(int(faults.stop_share * len(contact)), scratched)
    if kept >= len(contact):
        return reports
    last = contact[kept]
    return reports[: last + 1] + [reports[last]._replace(down=False, pressure=0)] * hover


def _worn(report: PenReport, faults: Faults, has_touched: bool, pressure_limit: int) -> PenReport:
    full = report.scale.max_pressure
    count = faults.air_pressure * full + (1 - faults.air_pressure) * (report.pressure or 0)
    down = report.down or faults.air_pressure > 0
    if faults.stuck_tip is not None and has_touched and not report.down:
        count, down = faults.stuck_tip * full, True
    pressure = min(round(count * faults.pressure_gain), pressure_limit)
    unchanged = (down, pressure) == (report.down, report.pressure)
    return report if unchanged else report._replace(down=down, pressure=pressure)


def _leaving(report: PenReport) -> PenReport:
    return report._replace(down=False, pressure=0, near=False)
