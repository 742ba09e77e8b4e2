"""The handlers that the table in `wire/operations.py` names.

A handler takes the `Call` and any trained template, or for a sale the action `Decide`. It runs
inside the transaction that commits the answer, so raising RequestError undoes all that it did.
"""

from collections.abc import Callable
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from paraph.daemon.operations.admin import AdminHandler
from paraph.daemon.operations.capture import CaptureHandler
from paraph.daemon.operations.enrolment import EnrolmentHandler
from paraph.daemon.operations.verify import VerifyHandler
from paraph.daemon.responses import ResponseLog
from paraph.daemon.wire.answers import Response
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.requests import Call


class TargetHandler:
    """Answers the requests about another request. The state machine has already acted on them."""

    def __init__(self, responses: ResponseLog) -> None:
        self._responses = responses

    def finish(self, call: Call) -> Response:
        return Response.done(call, "Signing is finished.")

    def clear(self, call: Call) -> Response:
        return Response.done(call, "The ink is thrown away.")

    def cancel(self, call: Call) -> Response:
        return Response.done(call, "It is cancelled.")

    def result(self, call: Call) -> Response:
        response = Response.done(call, "The target's answer is in `result`.")
        return replace(response, result=self._responses.result_for(call))


class Handlers(Struct, frozen=True):
    verify: VerifyHandler
    capture: CaptureHandler
    target: TargetHandler
    enrolment: EnrolmentHandler
    admin: AdminHandler

    def of(self, op: Op) -> Callable[..., Response]:
        handler: Callable[..., Response] = attrgetter(op.spec.handler)(self)
        return handler
