"""The demo's routes. They answer only a browser on this machine, and only the page itself."""

import io
import zlib
from typing import Annotated, TypeVar

import msgspec
from flask import Flask, Response, abort, request
from msgspec import Meta, Struct
from werkzeug.exceptions import HTTPException

from paraph.cli.demo.web.checkout import Checkout, Task
from paraph.daemon.wire import answers
from paraph.drivers.formats.picture import encode_png
from paraph.errors import ParaphError
from paraph.simulator.live_pen import PenPosition

OWN_FILES_ONLY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
INLINE_STYLE_ONLY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
HEADERS = {
    "Cache-Control": "no-store",  # A visitor may give their real signature.
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
MAX_POSITIONS = 500

Body = TypeVar("Body")
Share = Annotated[float, Meta(ge=0, le=1)]
UnixSeconds = Annotated[float, Meta(ge=0, le=1e10)]


class Start(Struct):
    task: Task
    prompt: str = ""  # The daemon judges it, as it would any till's.


class PenMoves(Struct):
    tab: str
    positions: Annotated[
        list[tuple[UnixSeconds, Share, Share, Share]], Meta(max_length=MAX_POSITIONS)
    ]


def make_app(checkout: Checkout) -> Flask:
    app = Flask(__package__)
    # Otherwise a web site could point its own name at loopback, and read the replies.
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]
    app.before_request(_refuse_other_origins)
    app.after_request(_protect)
    app.register_error_handler(HTTPException, lambda error: _text(error.description, error.code))
    app.register_error_handler(ParaphError, lambda error: _text(error.message, 409))
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    _add_till(app, checkout)
    _add_pad(app, checkout)
    return app


def _add_till(app: Flask, checkout: Checkout) -> None:
    def filed(request_id: str) -> answers.Response:
        return checkout.answer_to(request_id) or abort(404, "The till has no such sale on file.")

    @app.get("/state")
    def state() -> Response:
        checkout.pen.lift_if_abandoned()
        screen = zlib.crc32(checkout.pen.pad.screen().tobytes())
        state = {"screen": screen, "enrolled": checkout.enrolled, "job": checkout.latest}
        return Response(msgspec.json.encode(state), mimetype="application/json")

    @app.post("/start")
    def start() -> Response:
        body = _body(Start)
        checkout.start(body.task, body.prompt)
        return Response(status=204)

    @app.post("/cancel")
    def cancel() -> Response:
        _body(dict[str, str])
        checkout.cancel()
        return Response(status=204)

    @app.get("/answers/<request_id>.json")
    def answer(request_id: str) -> Response:
        text = msgspec.json.format(msgspec.json.encode(filed(request_id)))
        return Response(text, mimetype="application/json")

    @app.get("/disputes/<request_id>.html")
    def dispute(request_id: str) -> Response:
        page = checkout.dispute(filed(request_id))
        return Response(page, headers={"Content-Security-Policy": INLINE_STYLE_ONLY})


def _add_pad(app: Flask, checkout: Checkout) -> None:
    pen, synthetic = checkout.pen, checkout.synthetic

    @app.get("/screen.png")
    def screen() -> Response:
        pen.pad.screen().save(png := io.BytesIO(), "PNG")
        return Response(png.getvalue(), mimetype="image/png")

    @app.post("/pen")
    def move() -> Response:
        body = _body(PenMoves)
        pen.move(body.tab, [PenPosition(*each) for each in body.positions])
        return Response(status=204)

    @app.get("/specimen.png")
    def specimen() -> Response:
        return Response(encode_png(synthetic.specimen), mimetype="image/png")

    @app.get("/tracing.svg")
    def tracing() -> Response:
        svg = synthetic.tracing_svg(pen.pad.device.scale.size_mm)
        return Response(svg, mimetype="image/svg+xml")


def _body(kind: type[Body]) -> Body:
    if not request.is_json:  # Another site's form cannot send this type.
        abort(415, "Send JSON.")
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (ValueError, RecursionError) as error:
        abort(400, str(error))


def _refuse_other_origins() -> None:
    if request.origin not in (None, f"http://{request.host}"):
        abort(403, "Only the demo's own page may ask.")


def _protect(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Content-Security-Policy", OWN_FILES_ONLY)
    return response


def _text(text: str, status: int) -> Response:
    return Response(f"{text}\n", status=status, mimetype="text/plain")
