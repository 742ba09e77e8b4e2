"""Handles `capture`, which takes a signature from anyone and judges nothing."""

from paraph.daemon.machine.actions import Decide
from paraph.daemon.responses import capture_event
from paraph.daemon.store import Store
from paraph.daemon.wire.answers import Response
from paraph.models.template import encode_signature


class CaptureHandler:
    def __init__(self, store: Store) -> None:
        self._store = store

    def record(self, work: Decide) -> Response:
        response = Response.done(work.call, "The signature is taken.")
        self._store.events.append(capture_event(work.call, response, work.captured))
        if work.call.customer:
            self._store.captures.add(work.call, encode_signature(work.captured.signature))
        return response
