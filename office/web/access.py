"""Lets in only those with a login, and takes a change only from one of the page's own forms."""

import hmac
import logging
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, request
from msgspec import Struct, field

from paraph.daemon.wire.client import LOOPBACK
from paraph.errors import InputError
from paraph.files import naming, write_private
from paraph.office.config import FIRST_LOGIN, OfficeConfig
from paraph.settings import read_password

PASSWORD_FILE = "page-password"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # A browser's cache must not keep an erased customer.
}

log = logging.getLogger(__name__)


class PageLogin(Struct, frozen=True):
    name: str
    password: str
    may_act: bool
    # A browser adds the password to any site's request, but only our own forms hold this.
    form_token: str = field(default_factory=secrets.token_urlsafe)


def guard(app: Flask, config: OfficeConfig) -> None:
    """Each request that passes has its login in `g.login`, except an open `/metrics`."""
    logins = _logins(config)

    @app.before_request
    def admit() -> Response | None:
        if request.path == "/metrics" and not config.web.username and _names_loopback():
            return None
        given = request.authorization
        offered = f"{given.username}:{given.password}" if given and given.type == "basic" else ""
        found = [each for each in logins if _equal(offered, f"{each.name}:{each.password}")]
        if not found:
            text = "Log in. The office's log says where the password of its first login is.\n"
            challenge = {"WWW-Authenticate": 'Basic realm="paraph office", charset="UTF-8"'}
            return Response(text, status=401, headers=challenge, mimetype="text/plain")
        g.login = login = found[0]
        if request.method == "POST" and request.endpoint:
            if not login.may_act:
                abort(403, f"The login {login.name} may only read.")
            if not _equal(request.form.get("token", ""), login.form_token):
                abort(403, "This form is out of date, or came from another site. Load it again.")
        return None

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response


def _names_loopback() -> bool:
    """Without this check, a web site could point its own name at loopback and read the reply."""
    return urlsplit(f"//{request.host}").hostname in LOOPBACK


def _equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _logins(config: OfficeConfig) -> list[PageLogin]:
    web = config.web
    first = {web.username or FIRST_LOGIN: web.password_file or _own_password_file(config.state_dir)}
    return [
        PageLogin(name=name, password=_password(path), may_act=name not in web.readers)
        for name, path in (first | web.operators | web.readers).items()
    ]


def _own_password_file(state_dir: Path) -> Path:
    path = state_dir / PASSWORD_FILE
    with naming(path):
        if not path.exists():
            write_private(path, f"{secrets.token_hex(16)}\n".encode())
    log.info("the page has the login %s, whose password is in %s", FIRST_LOGIN, path)
    return path


def _password(path: Path) -> str:
    try:
        password = read_password(path)
    except (OSError, UnicodeDecodeError) as error:
        raise InputError("bad_config", f"cannot use the page's password_file: {error}") from None
    if not password:
        raise InputError("bad_config", f"{path} holds no password")
    return password
