"""Serves the page from threads beside the office's loop."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Server
from flask import Flask

from paraph.errors import InputError, ParaphError
from paraph.office.config import WebSettings


@contextmanager
def serving(app: Flask, settings: WebSettings) -> Iterator[str]:
    """Gives the page's address."""
    server = Server((settings.host, settings.port), app, numthreads=4, request_queue_size=64)
    server.max_request_header_size = server.max_request_body_size = 64 << 10
    if settings.cert_file:
        key_file = settings.key_file or settings.cert_file
        try:
            server.ssl_adapter = BuiltinSSLAdapter(str(settings.cert_file), str(key_file))
        except OSError as error:
            message = f"cannot use the page's cert_file or key_file: {error}"
            raise InputError("bad_config", message) from None
    try:
        server.prepare()
    except OSError as error:
        message = f"cannot serve the page on port {settings.port}: {error}; check [web]"
        raise ParaphError("no_port", message) from None
    threading.Thread(target=server.serve, name="web", daemon=True).start()
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    try:
        yield f"{'https' if settings.cert_file else 'http'}://{host}:{server.bind_addr[1]}/"
    finally:
        server.stop()
