"""The pages about the fleet: its exceptions, shops and boxes, and what was done to it."""

from collections import Counter
from itertools import groupby, islice

from flask import Blueprint, abort, render_template
from sqlalchemy import Connection, select

from paraph.office.devices import Trust
from paraph.office.filters import EventFilter
from paraph.office.tables import devices
from paraph.office.totals import day_of
from paraph.office.web import actions, charts, history, trends
from paraph.office.web.backend import backend
from paraph.office.web.boxes import STATES, BoxStatus, statuses
from paraph.office.web.findings import KINDS, RESOLVED, Finding, findings_among, resolved_locks
from paraph.office.web.query import Paged, arguments, choice, page_number, page_of, required

ROWS_SHOWN = 50
BOXES_SHOWN = 100
LIVE_DECISIONS = 20
EXCEPTIONS_OF_A_KIND = 3  # A summary shows so many, so that one kind cannot hide the others.
USUAL_DAYS = 30
MAX_DAYS = 400
# The shops can be sorted by these fields of their trade. The sign puts the notable ones first.
SHOP_ORDERS = {"decisions": -1, "rejected_percent": -1, "stability": 1}

routes = Blueprint("fleet", __name__)


@routes.get("/")
def overview() -> str:
    with backend().database.reading() as connection:
        return render_template("overview.html", **_summary(connection, site=None))


@routes.get("/exceptions")
def exceptions() -> str:
    given = arguments("site", "kind", "page")
    site, kind = given.get("site"), choice(given, "kind", among=(*KINDS, RESOLVED))
    with backend().database.reading() as connection:
        EventFilter.parse(given).require_known(connection)
        boxes = _boxes(connection)
        found = _findings(connection, boxes, site=site)
        resolved = resolved_locks(connection, now_unix=backend().database.unix())
    shown = [each for each in found if kind in (None, each.kind)]
    open_count = len(shown)
    if kind in (None, RESOLVED):
        shown += [each for each in resolved if each.concerns(site)]
    return render_template(
        "exceptions.html",
        given=given,
        sites=sorted({box.device.site for box in boxes}),
        kinds=(*KINDS, RESOLVED),
        open_count=open_count,
        paged=page_of(shown, number=page_number(given), size=ROWS_SHOWN),
    )


@routes.get("/shops")
def shops() -> str:
    given = arguments("from", "to", "sort", "page")
    days, field = _days(EventFilter.parse(given)), choice(given, "sort", among=SHOP_ORDERS)
    with backend().database.reading() as connection:
        known = select(devices.c.site).where(devices.c.trust == Trust.APPROVED.value).distinct()
        trades = dict.fromkeys(connection.scalars(known), trends.Trade())
        trades |= trends.by_shop(connection, days=days)
        daily = trends.by_day(connection, days=days)

    def rank(site: str) -> tuple[bool, float, str]:
        value = getattr(trades[site], field) if field else None
        return value is None, SHOP_ORDERS[field] * value if field and value else 0, site

    return render_template(
        "shops.html",
        given=given,
        days=days,
        trades=trades,
        orders=SHOP_ORDERS,
        charts=charts.of_days(daily, site=None),
        paged=page_of(sorted(trades, key=rank), number=page_number(given), size=ROWS_SHOWN),
    )


@routes.get("/shop")
def shop() -> str:
    given = arguments("site", "from", "to")
    site, wanted = required(given, "site"), EventFilter.parse(given)
    days = _days(wanted)
    with backend().database.reading() as connection:
        wanted.require_known(connection)
        daily = trends.by_day(connection, days=days, site=site)
        summary = _summary(connection, site=site)
    drawn = charts.of_days(daily, site=site)
    return render_template("shop.html", days=days, daily=daily, charts=drawn, **summary)


@routes.get("/tills")
def boxes() -> str:
    given = arguments("site", "state", "page")
    site, state = given.get("site"), choice(given, "state", among=STATES)
    with backend().database.reading() as connection:
        EventFilter.parse(given).require_known(connection)
        found = _boxes(connection)
    shown = [box for box in found if site in (None, box.device.site) and state in (None, box.state)]
    return render_template(
        "tills.html",
        given=given,
        sites=sorted({box.device.site for box in found}),
        states=STATES,
        paged=page_of(shown, number=page_number(given), size=BOXES_SHOWN),
    )


@routes.get("/till")
def box() -> str:
    key_id = required(arguments("key"), "key")
    with backend().database.reading() as connection:
        found = {each.device.key_id: each for each in _boxes(connection)}
        done = actions.listing(connection, subject=key_id, most=ROWS_SHOWN)
    status = found.get(key_id) or abort(404, f"No box has announced the key {key_id!r}.")
    serving = {
        each.device.name: each.device
        for each in found.values()
        if each.device.trust is Trust.APPROVED
    }
    return render_template(
        "till.html", box=status, serving=serving.get(status.device.name), actions=done
    )


@routes.get("/actions")
def recorded_actions() -> str:
    number = page_number(arguments("page"))
    with backend().database.reading() as connection:
        found = actions.listing(connection, skip=(number - 1) * ROWS_SHOWN, most=ROWS_SHOWN + 1)
    paged = Paged(items=found[:ROWS_SHOWN], number=number, has_more=len(found) > ROWS_SHOWN)
    return render_template("actions.html", paged=paged)


def _boxes(connection: Connection) -> list[BoxStatus]:
    silent_after_s, now_unix = backend().config.silent_after_s, backend().database.unix()
    return statuses(connection, silent_after_s=silent_after_s, now_unix=now_unix)


def _findings(connection: Connection, boxes: list[BoxStatus], *, site: str | None) -> list[Finding]:
    found = findings_among(connection, boxes, now_unix=backend().database.unix())
    return [each for each in found if each.concerns(site)]


def _summary(connection: Connection, *, site: str | None) -> dict[str, object]:
    """Gather how the fleet, or one shop, is doing now."""
    boxes, today = _boxes(connection), day_of(backend().database.unix())
    found = _findings(connection, boxes, site=site)
    kinds = groupby(found, key=lambda finding: finding.kind)
    own = [box for box in boxes if site in (None, box.device.site)]
    serving = Counter(box.available for box in own if box.device.trust is Trust.APPROVED)
    return {
        "site": site,
        "today": today,
        "trade": trends.by_day(connection, days=range(today, today + 1), site=site)[today],
        "available": serving[True],
        "serving": serving.total(),
        "exception_count": len(found),
        "findings": [each for _, group in kinds for each in islice(group, EXCEPTIONS_OF_A_KIND)],
        "history": history.decisions(connection, EventFilter(site=site), size=LIVE_DECISIONS),
    }


def _days(wanted: EventFilter) -> range:
    last = day_of(backend().database.unix()) if wanted.last_day is None else wanted.last_day
    first = max(last - USUAL_DAYS + 1, 0) if wanted.first_day is None else wanted.first_day
    if not 0 <= last - first < MAX_DAYS:
        abort(400, f"Choose from 1 to {MAX_DAYS} days, with the first before the last.")
    return range(first, last + 1)
