"""Puts the routes together into one application."""

import logging

from flask import Flask, Response, g, render_template, request
from werkzeug.exceptions import HTTPException

from paraph.errors import InputError, ParaphError
from paraph.office.config import OfficeConfig
from paraph.office.database import OfficeDatabase
from paraph.office.service import OfficeService
from paraph.office.web import decision_pages, downloads, fleet_pages, forms, wording
from paraph.office.web.access import guard
from paraph.office.web.backend import PageBackend
from paraph.office.web.query import address

log = logging.getLogger(__name__)


def make_app(config: OfficeConfig, database: OfficeDatabase, service: OfficeService) -> Flask:
    app = Flask(__package__)
    app.extensions["office"] = PageBackend(config=config, database=database, service=service)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(wording.FILTERS)
    app.jinja_env.globals.update(address=address, connected=lambda: service.connected)
    guard(app, config)
    for module in (fleet_pages, decision_pages, forms, downloads):
        app.register_blueprint(module.routes)
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(ParaphError, _failed)
    for name in app.jinja_env.list_templates():  # Then no visitor waits for one to be compiled.
        app.jinja_env.get_template(name)
    return app


def _refused(error: HTTPException) -> Response:
    response = _message(error.description or error.name, status=error.code or 500)
    response.headers.extend(each for each in error.get_headers() if each[0] != "Content-Type")
    return response


def _failed(error: ParaphError) -> Response:
    if isinstance(error, InputError):
        return _message(error.message, status=400)
    log.error("%s", error)
    return _message("The database cannot be used. The office's log says why.", status=503)


def _message(text: str, *, status: int) -> Response:
    """A browser gets a page, and a program gets the sentence alone."""
    if "login" in g and "text/html" in request.accept_mimetypes.values():
        return Response(render_template("message.html", text=text), status=status)
    return Response(f"{text}\n", status=status, mimetype="text/plain")
