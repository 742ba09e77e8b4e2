"""The pages about sales and customers."""

from flask import Blueprint, abort, redirect, render_template
from sqlalchemy import select
from werkzeug import Response

from paraph.office import customers, erasures, search
from paraph.office.filters import FILTER_NAMES, OUTCOMES, EventFilter
from paraph.office.tables import devices
from paraph.office.web import actions, charts, history
from paraph.office.web.backend import backend
from paraph.office.web.query import address, arguments, required

DECISIONS_SHOWN = 50
HISTORY_SHOWN = 100
ACTIONS_SHOWN = 20

routes = Blueprint("decisions", __name__)


@routes.get("/decisions")
def decisions() -> str:
    given = arguments(*FILTER_NAMES, "before")
    wanted = EventFilter.parse(given)
    with backend().database.reading() as connection:
        wanted.require_known(connection)
        found = history.decisions(
            connection, wanted, size=DECISIONS_SHOWN, before=given.pop("before", None)
        )
        boxes = connection.execute(select(devices.c.site, devices.c.device)).all()
    return render_template(
        "decisions.html",
        given=given,
        history=found,
        sites=sorted({site for site, _ in boxes}),
        devices=sorted({device for site, device in boxes if wanted.site in (None, site)}),
        outcomes=OUTCOMES,
    )


@routes.get("/decision")
def decision() -> str:
    name = required(arguments("id"), "id")
    with backend().database.reading() as connection:
        entry = history.find(connection, name)
        if entry is None:
            abort(404, f"The office has no decision {name!r}. It may be older than `events_days`.")
        strokes = charts.of_strokes(history.stroke_stabilities(connection, entry))
    return render_template("decision.html", entry=entry, strokes=strokes)


@routes.get("/customer")
def customer() -> str:
    given = arguments("id", "before")
    name = required(given, "id")
    with backend().database.reading() as connection:
        record = customers.find(connection, name)
        found = history.of_customer(
            connection, name, size=HISTORY_SHOWN, before=given.pop("before", None)
        )
        near = [] if record.enrolled else search.customers_like(connection, name)
        template = customers.template_of(connection, backend().database.key, name)
        return render_template(
            "customer.html",
            enrolling=bool(template) and not customers.can_be_verified(template),
            given=given,
            customer=record,
            near=[each for each in near if each != name],
            erasures=erasures.listing(connection, name, limit=1) if record.erased else [],
            actions=[
                action
                for action in actions.listing(connection, subject=name, most=ACTIONS_SHOWN)
                if action.customer
            ],
            history=found,
            charts=charts.of_customer(found.entries),
        )


@routes.get("/search")
def search_ids() -> str | Response:
    text = arguments("q").get("q", "")
    if not text.strip():
        abort(400, "Type a customer's id or a transaction to search for.")
    with backend().database.reading() as connection:
        names = search.customers_like(connection, text)
        found = history.decisions(connection, EventFilter(transaction=text), size=DECISIONS_SHOWN)
        turned_away = not names and history.of_customer(connection, text, size=1, before=None)
    if turned_away and turned_away.entries:  # A till asked for an id that was never enrolled.
        names = [text]
    if names == [text] and not found.entries:
        return redirect(address("customer", id=text))
    return render_template("search.html", text=text, names=names, history=found)
