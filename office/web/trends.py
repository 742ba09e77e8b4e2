"""Reads the shops' totals for a span of days, by shop or by day."""

from typing import Any

from msgspec import Struct
from sqlalchemy import Column, Connection, func, select

from paraph.office.tables import totals
from paraph.office.totals import SUMS


class Trade(Struct, frozen=True):
    """The fields are the sums in `totals`."""

    accepted: int = 0
    rejected: int = 0
    undecided: int = 0
    shadow_accepted: int = 0
    shadow_rejected: int = 0
    measured: int = 0
    stability_sum: float = 0

    @property
    def shadow(self) -> int:
        return self.shadow_accepted + self.shadow_rejected

    @property
    def decisions(self) -> int:
        return self.accepted + self.rejected + self.undecided + self.shadow

    @property
    def rejected_percent(self) -> float | None:
        judged = self.accepted + self.rejected
        return 100 * self.rejected / judged if judged else None

    @property
    def shadow_rejected_percent(self) -> float | None:
        return 100 * self.shadow_rejected / self.shadow if self.shadow else None

    @property
    def stability(self) -> float | None:
        return self.stability_sum / self.measured if self.measured else None


def by_day(connection: Connection, *, days: range, site: str | None = None) -> dict[int, Trade]:
    found = _grouped(connection, by=totals.c.day, days=days, site=site)
    return {day: found.get(day, Trade()) for day in days}


def by_shop(connection: Connection, *, days: range) -> dict[str, Trade]:
    return _grouped(connection, by=totals.c.site, days=days, site=None)


def _grouped(
    connection: Connection, *, by: Column[Any], days: range, site: str | None
) -> dict[Any, Trade]:
    chosen = select(by, *(func.sum(totals.c[name]) for name in SUMS)).group_by(by)
    chosen = chosen.where(totals.c.day.between(days[0], days[-1]))
    if site:
        chosen = chosen.where(totals.c.site == site)
    return {
        key: Trade(**dict(zip(SUMS, sums, strict=True)))
        for key, *sums in connection.execute(chosen)
    }
