"""The routes that change something. Each records the login's name."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import Blueprint, abort, g, redirect
from werkzeug import Response

from paraph.daemon.wire.fleet import OrderKind
from paraph.office import approvals, customers, devices
from paraph.office.changes import Changes
from paraph.office.devices import Rights, Trust
from paraph.office.web.backend import backend
from paraph.office.web.query import address, arguments, choice, required

routes = Blueprint("forms", __name__)


@routes.post("/<any(lock, unlock):kind>")
def lock_or_unlock(kind: str) -> Response:
    name = required(arguments("token", "customer"), "customer")
    with _changes() as changes:
        if not customers.find(changes.connection, name).enrolled:
            abort(409, f"The customer {name!r} is not enrolled.")
        changes.issue(OrderKind(kind), name, origin=_origin())
    return redirect(address("customer", id=name), code=303)


@routes.post("/approve")
def approve() -> Response:
    given = arguments("token", "key", "box", "rights", "sure")
    key_id = _confirmed_key(given)
    rights = Rights(choice(given, "rights", among=tuple(Rights)) or required(given, "rights"))
    with _changes() as changes:
        device = devices.known(changes.connection, key_id)
        if device.trust not in (Trust.PENDING, Trust.APPROVED):
            abort(409, f"This key is {device.trust}. Only `paraph office approve` brings it back.")
        if device.name != required(given, "box"):  # A pending key can take another name.
            abort(409, f"This key now calls itself {device.name}. Look at it again.")
        approvals.approve(changes, key_id, rights=rights, origin=_origin())
    return redirect(address("till", key=key_id), code=303)


@routes.post("/revoke")
def revoke() -> Response:
    key_id = _confirmed_key(arguments("token", "key", "sure"))
    with _changes() as changes:
        if devices.known(changes.connection, key_id).trust is not Trust.REVOKED:
            changes.issue(OrderKind.REVOKE, key_id, origin=_origin())
    return redirect(address("till", key=key_id), code=303)


@contextmanager
def _changes() -> Iterator[Changes]:
    database = backend().database
    with database.changing() as connection:
        yield Changes(connection, database.keys, database.unix())


def _origin() -> str:
    """No box's name has a space, so no box takes such an order for its own."""
    return f"login {g.login.name}"


def _confirmed_key(given: dict[str, str]) -> str:
    if "sure" not in given:
        abort(400, "Tick the statement above the button first.")
    return required(given, "key")
