"""The routes. All are GET, and none writes."""

import hmac
from datetime import UTC, datetime
from itertools import groupby
from urllib.parse import urlsplit

from flask import Flask, Response, abort, render_template, request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from paraph.daemon.wire.client import LOOPBACK
from paraph.errors import InputError, ParaphError
from paraph.office import customers, devices, erasures
from paraph.office.config import OfficeConfig, WebSettings
from paraph.office.database import OfficeDatabase
from paraph.office.export import ExportFormat, export
from paraph.office.service import OfficeService
from paraph.office.web import history
from paraph.office.web.findings import findings
from paraph.office.web.metrics import OfficeCollector
from paraph.settings import read_password

DECISIONS_SHOWN = 30
HISTORY_SHOWN = 500
MEDIA_TYPES = {ExportFormat.CSV: "text/csv", ExportFormat.JSONL: "application/jsonl"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # A browser's cache must not keep an erased customer.
}


def make_app(config: OfficeConfig, database: OfficeDatabase, service: OfficeService) -> Flask:
    app = Flask(__package__)
    app.add_template_filter(_utc, "utc")
    app.jinja_env.globals |= {"WIDTH": history.WIDTH, "HEIGHT": history.HEIGHT}
    _guard(app, config.web)

    @app.get("/")
    def overview() -> str:
        with database.reading() as connection:
            found = findings(connection, config.silent_after_s, database.unix())
            decisions = history.latest_decisions(connection, DECISIONS_SHOWN)
        kinds = [list(group) for _, group in groupby(found, lambda finding: finding.kind)]
        connected = service.connected
        return render_template(
            "overview.html", kinds=kinds, decisions=decisions, connected=connected
        )

    @app.get("/tills")
    def boxes() -> str:
        with database.reading() as connection:
            return render_template("tills.html", tills=devices.listing(connection))

    @app.get("/customer")
    def customer() -> str:
        name = _argument("id") or abort(400, "Name a customer.")
        with database.reading() as connection:
            master = customers.find(connection, name)
            entries = history.of_customer(connection, name, HISTORY_SHOWN)
            erased = erasures.listing(connection, name, limit=1)
        return render_template(
            "customer.html",
            customer=master,
            locked=master.locked,
            erasures=erased,
            entries=entries,
            scores=history.chart(entries, ("score", "threshold")),
            stability=history.chart(entries, ("global",), (0, 1)),
        )

    @app.get("/events.<any(csv, jsonl):suffix>")
    def events(suffix: str) -> Response:
        kind = ExportFormat(suffix)
        wanted = {name: _argument(name) for name in ("site", "device", "customer")}
        download = {"Content-Disposition": f"attachment; filename=events.{kind}"}
        return Response(export(database, kind, **wanted), 200, download, MEDIA_TYPES[kind])

    @app.get("/metrics")
    def metrics() -> Response:
        text = generate_latest(OfficeCollector(config, database, service))
        return Response(text, content_type=CONTENT_TYPE_LATEST)

    return app


def _guard(app: Flask, settings: WebSettings) -> None:
    login = _login(settings)

    @app.before_request
    def admit() -> Response | None:
        if login is None:
            # Otherwise a web site could point its own name at loopback, and read the page.
            if urlsplit(f"//{request.host}").hostname not in LOOPBACK:
                abort(403, "Without a login, the page answers only as localhost.")
            return None
        given = request.authorization
        if given and hmac.compare_digest(f"{given.username}:{given.password}".encode(), login):
            return None
        return Response("Log in.\n", 401, {"WWW-Authenticate": 'Basic realm="paraph office"'})

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(ParaphError)
    def unavailable(_: ParaphError) -> Response:
        return Response("The database cannot be used. The log says why.\n", 503)


def _login(settings: WebSettings) -> bytes | None:
    if not settings.password_file:
        return None
    try:
        password = read_password(settings.password_file)
    except (OSError, UnicodeDecodeError) as error:
        raise InputError("bad_config", f"cannot use the page's password_file: {error}") from None
    if not password:
        raise InputError("bad_config", f"{settings.password_file} holds no password")
    return f"{settings.username}:{password}".encode()


def _argument(name: str) -> str | None:
    value = request.args.get(name)
    return abort(400, f"{name} holds a zero byte.") if "\0" in (value or "") else value


def _utc(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).strftime("%Y-%m-%d %H:%M:%S")
