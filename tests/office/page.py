"""The page of a simulated fleet, and quick ways to give it sales."""

from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families
from werkzeug.datastructures import Authorization

from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.events import DecisionEvent, StabilityEvent
from paraph.daemon.wire.reasons import Reason
from paraph.models.policy import Policy
from paraph.office.config import WebSettings
from paraph.office.service import OfficeService
from paraph.office.web.pages import make_app
from tests.rig import new_id


def application(fleet, **web):
    config = replace(fleet.config, web=WebSettings(**web))
    return make_app(config, fleet.database, OfficeService(config, fleet.database))


def browser(fleet, **web):
    client = application(fleet, **web).test_client()
    if not web.get("username"):
        client.environ_base["HTTP_AUTHORIZATION"] = first_login(fleet)
    return client


def first_password(fleet):
    return (fleet.config.state_dir / "page-password").read_text().strip()


def first_login(fleet):
    login = {"username": "office", "password": first_password(fleet)}
    return Authorization("basic", login).to_header()


def samples(exposed):
    """Map each metric's name, without its prefix, and the values of its labels to its value."""
    return {
        (sample.name.removeprefix("paraph_office_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(exposed)
        for sample in family.samples
    }


def box_in(fleet, site, name="till", **settings):
    box = fleet.lone_box(name, office=fleet.settings(), **settings)
    box.config = replace(box.config, site=site)
    box.start()
    fleet.approve(box)
    return box


def sell(box, transaction="t", *, customer="bob", verdict="accepted", local=(), **fields):
    """Let the box record a decision and its stability, with no signature to score."""
    request_id, verdict = new_id(), Outcome(verdict)
    reason = Reason.MISMATCH if verdict is Outcome.REJECTED else None
    fields = {
        "outcome": verdict,
        "reason": reason,
        "verdict": verdict,
        "verdict_reason": reason,
        "score": -3.0 if reason else 4.0,
        "threshold": 1.0,
        "versions": {},
    } | fields
    with box.store.transaction():
        events = box.store.events
        events.append(DecisionEvent(request_id, customer, transaction, Policy.STANDARD, **fields))
        if local:
            measured = {"overall": sum(local) / len(local), "local": tuple(local)}
            events.append(StabilityEvent(request_id, customer, "verify", **measured))


IN_SHADOW = {"outcome": Outcome.NO_DECISION, "reason": Reason.SHADOW}
