"""Lays out the charts. Places are in per cent of the drawing, so text keeps its size on a phone."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

from msgspec import Struct

from paraph.office.web import wording
from paraph.office.web.history import HistoryEntry
from paraph.office.web.query import address
from paraph.office.web.trends import Trade


class ChartPoint(Struct, frozen=True, kw_only=True):
    x_percent: float
    value: float
    kind: str  # It chooses the shape and the colour.
    title: str
    link: str | None = None


class Chart(Struct, frozen=True, kw_only=True):
    points: Sequence[ChartPoint]
    first: str  # These label the ends of the horizontal axis.
    last: str
    low: float = 0
    high: float = 1
    bar_percent: float = 0  # If it is set, the points are drawn as bars of this width.
    limits: Sequence[tuple[float, float]] = ()  # Each threshold begins at an `x_percent`.

    def y_percent(self, value: float) -> float:
        return round(100 * (self.high - value) / (self.high - self.low), 2)


def of_customer(entries: Sequence[HistoryEntry]) -> tuple[Chart, Chart] | None:
    """Give the scores and the stabilities on one time axis, each marked with its verdict."""
    drawn = [each for each in reversed(entries) if _is_scored(each) or each.stability is not None]
    if not drawn:
        return None
    first_unix, last_unix = drawn[0].at_unix, drawn[-1].at_unix

    def point(entry: HistoryEntry, value: float) -> ChartPoint:
        span_s = last_unix - first_unix
        is_decision = entry.fields["type"] == "decision"
        kind = str(entry.fields.get("verdict")) if is_decision else "enrolment"
        return ChartPoint(
            x_percent=round(2 + 96 * (entry.at_unix - first_unix) / span_s, 2) if span_s else 50,
            value=value,
            kind=kind,
            title=f"{wording.utc(entry.at_unix)}: {value:.2f}, {kind}",
            link=address("decision", id=entry.name) if is_decision else None,
        )

    scored = list(filter(_is_scored, drawn))
    scores = [point(each, each.fields["score"]) for each in scored]
    runs = groupby(scored, key=lambda each: each.fields["threshold"])
    limits = [(point(next(run), 0).x_percent, threshold) for threshold, run in runs]
    values = [each.value for each in scores] + [value for _, value in limits]
    low, high = math.floor(min(values, default=0)) - 1, math.ceil(max(values, default=0)) + 1
    measured = [point(each, each.stability) for each in drawn if each.stability is not None]
    first, last = wording.utc(first_unix)[:16], wording.utc(last_unix)[:16]
    return (
        Chart(points=scores, first=first, last=last, low=low, high=high, limits=limits),
        Chart(points=measured, first=first, last=last),
    )


def of_strokes(stabilities: Sequence[float]) -> Chart:
    width = 100 / max(len(stabilities), 1)
    points = [
        ChartPoint(
            x_percent=round(width * (index + 0.5), 2),
            value=value,
            kind="plain",
            title=f"Stroke {index + 1}: {value:.2f}",
        )
        for index, value in enumerate(stabilities)
    ]
    return Chart(points=points, first="Stroke 1", last=f"Stroke {len(points)}", bar_percent=width)


def of_days(days: Mapping[int, Trade], *, site: str | None) -> dict[str, Chart]:
    """Give the charts `volume`, `rejections` and `stability`. Each mark leads to its day."""
    width, dates = 100 / len(days), [wording.day(day) for day in days]

    def points(field: str, *, kind: str, text: str) -> list[ChartPoint]:
        return [
            ChartPoint(
                x_percent=round(width * (index + 0.5), 2),
                value=value,
                kind=kind,
                title=f"{date}: {text.format(value)}",
                link=address("decisions", {"from": date, "to": date}, site=site),
            )
            for index, (date, trade) in enumerate(zip(dates, days.values(), strict=True))
            if (value := getattr(trade, field)) is not None
        ]

    def chart(drawn: list[ChartPoint], *, high: float, bar_percent: float = 0) -> Chart:
        return Chart(
            points=drawn, first=dates[0], last=dates[-1], high=high, bar_percent=bar_percent
        )

    volume = points("decisions", kind="plain", text="{} decisions")
    shares = points("rejected_percent", kind="rejected", text="{:.1f} % rejected")
    shares += points("shadow_rejected_percent", kind="shadow", text="{:.1f} % in shadow mode")
    return {
        "volume": chart(volume, high=_round_top(volume), bar_percent=width),
        "rejections": chart(shares, high=_round_top(shares)),
        "stability": chart(points("stability", kind="accepted", text="{:.2f}"), high=1),
    }


def _is_scored(entry: HistoryEntry) -> bool:
    return all(isinstance(entry.fields.get(name), int | float) for name in ("score", "threshold"))


def _round_top(points: Sequence[ChartPoint]) -> int:
    """Give a top for the axis that is round, as is its half."""
    top = max([2, *(point.value for point in points)])
    step: int = max(2, 10 ** math.floor(math.log10(top)))
    return math.ceil(top / step) * step
