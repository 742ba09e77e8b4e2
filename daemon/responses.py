"""Gives each request its one final answer, which is signed and committed before it is sent."""

import hashlib
import logging
from collections.abc import Callable, Collection

from msgspec.structs import replace

from paraph.daemon.attachments import Attachments, attachments_for
from paraph.daemon.config import Config
from paraph.daemon.machine.events import Captured, Duplicate, RequestReceived
from paraph.daemon.store import Store
from paraph.daemon.store.database import StoreError
from paraph.daemon.template_changes import obstacle
from paraph.daemon.wire.answers import Claims, Response, sign_proof
from paraph.daemon.wire.events import CaptureEvent, DecisionEvent
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.errors import ParaphError
from paraph.models.policy import Policy

NO_ATTACHMENTS = Attachments()

log = logging.getLogger(__name__)


class ResponseLog:
    def __init__(
        self, config: Config, store: Store, key: PrivateKey, versions: dict[str, str]
    ) -> None:
        self._config, self._store, self._key, self._versions = config, store, key, versions
        self._in_doubt: list[Call] = []

    def look_up(self, call: Call) -> RequestReceived:
        """Gather what the state machine needs to know about a new request."""
        duplicate = Duplicate.NO
        if earlier := self._store.answers.find(call.key):
            same = earlier.digest == self._store.answers.digest(call)
            duplicate = Duplicate.SAME if same else Duplicate.CONFLICTING
        target = self._store.find_target(call) if call.op is Op.CONFIRM else None
        customer = self._store.customers.find(target.customer if target else call.customer)
        return RequestReceived(
            call=call,
            duplicate=duplicate,
            obstacle=obstacle(self._store, call),
            expired=call.expired(self._store.clock.unix()),
            restored=self._store.restored,
            target_answered=call.op is Op.RESULT and self.result_for(call) is not None,
            changes_copy=bool(call.op.spec.is_change and customer and customer.as_of is not None),
        )

    def admit(self, call: Call) -> None:
        with self._store.transaction():
            self._store.answers.put(call, None)

    def commit(
        self, call: Call, captured: Captured | None, work: Callable[[], Response], *, admitted: bool
    ) -> Response | None:
        """Commit the work's changes together with its answer, or neither. This never raises.

        It returns None if the disk leaves the outcome open. `recover` then gives the answer.
        """
        try:
            with self._store.transaction():
                response, attachments = self._attempt(call, captured, work)
                return self._record(call, response, captured, attachments)
        except StoreError as error:
            if admitted and self._store.in_doubt:
                self._in_doubt.append(call)
                return None
            # `recover` will store this same answer once the disk allows.
            return self.refusal(call, self._cut_off(call) if admitted else error.reason)

    def failure(self, call: Call, reason: Reason, captured: Captured | None = None) -> Response:
        """Fail a request inside `commit`. A sale leaves an event all the same."""
        response = Response.failure(call.op, call.request.request_id, reason)
        if call.op is Op.VERIFY:
            self._store.events.append(self.decision_event(call, response, captured))
        elif call.op is Op.CAPTURE:
            self._store.events.append(capture_event(call, response, captured))
        return response

    def decision_event(
        self, call: Call, response: Response, captured: Captured | None
    ) -> DecisionEvent:
        """Make the event that ends a `verify`, still without any score."""
        policy = self._config.verifier.policy_for(call.request.policy)
        return DecisionEvent(
            request_id=call.request.request_id,
            customer=call.customer,
            transaction=call.request.transaction,
            policy=policy,
            outcome=response.outcome,
            reason=response.reason,
            versions=self._versions,
            false_accept_percent=self._config.verifier.percent_for(policy),
            pad=captured.signature.pad if captured else None,
            document=call.request.document,
            prompt=call.request.prompt,
            prompt_shown=_prompt_shown(call, captured),
        )

    def refusal(self, call: Call, reason: Reason, message: str = "") -> Response:
        """Sign an answer without storing it."""
        response = Response.failure(call.op, call.request.request_id, reason, message)
        return self._signed(call, response, None, NO_ATTACHMENTS)

    def recall(self, key: str, op: Op) -> Response | None:
        """Give the stored answer to a request that is no longer running."""
        earlier = self._store.answers.find(key)
        if earlier is None or earlier.op is not op:
            return None
        if isinstance(earlier.content, Call):
            return self.refusal(earlier.content, self._cut_off(earlier.content))
        return earlier.content

    def result_for(self, call: Call) -> Response | None:
        """A till may ask for `result`, so that gives out only the answer to a sale."""
        return self.recall(call.target, Op.VERIFY) or self.recall(call.target, Op.CAPTURE)

    def recover(self, running: Collection[str]) -> list[tuple[Call, Response]]:
        """End the requests that a crash or a failed commit cut off."""
        with self._store.transaction():
            ended = {
                call.key: (call, self._record(call, self.failure(call, self._cut_off(call))))
                for call in self._store.answers.unanswered()
                if call.key not in running
            }
            for call in self._in_doubt:
                if response := self.recall(call.key, call.op):
                    ended[call.key] = call, response
        self._in_doubt = []
        return list(ended.values())

    def _attempt(
        self, call: Call, captured: Captured | None, work: Callable[[], Response]
    ) -> tuple[Response, Attachments]:
        attachments, clock = NO_ATTACHMENTS, self._store.clock
        try:
            if captured:
                attachments = attachments_for(call.request, captured, self._config.evidence, clock)
            with self._store.transaction():
                return work(), attachments
        except Exception as error:
            if isinstance(error, StoreError) and error.reason is not Reason.INTERNAL:
                raise
            return self.failure(call, reason_for(error), captured), attachments

    def _record(
        self,
        call: Call,
        response: Response,
        captured: Captured | None = None,
        attachments: Attachments = NO_ATTACHMENTS,
    ) -> Response:
        if response.reason is Reason.NOT_ENROLLED:  # The customer may just have been erased.
            attachments = NO_ATTACHMENTS
        response = self._signed(call, response, captured, attachments)
        self._store.answers.put(call, response)
        return response

    def _cut_off(self, call: Call) -> Reason:
        """A change may already have gone to the office when its request was cut off."""
        at_office = self._config.office and call.op.spec.is_change
        return Reason.UNCONFIRMED if at_office else Reason.INTERRUPTED

    def _policy(self, call: Call) -> Policy | None:
        verifier = self._config.verifier
        return verifier.policy_for(call.request.policy) if call.op is Op.VERIFY else None

    def _signed(
        self, call: Call, response: Response, captured: Captured | None, attachments: Attachments
    ) -> Response:
        policy = self._policy(call)
        claims = Claims(
            op=call.op,
            site=self._config.site,
            device=self._config.device,
            request_id=call.request.request_id,
            customer=call.request.customer,
            transaction=call.request.transaction,
            target=call.request.target,
            policy=policy,
            outcome=response.outcome,
            reason=response.reason,
            false_accept_percent=self._config.verifier.percent_for(policy) if policy else None,
            signer=response.signer or call.request.signer,
            document=call.request.document,
            prompt=call.request.prompt,
            prompt_shown=_prompt_shown(call, captured),
            ink=attachments.ink_digest,
            image=hashlib.sha256(attachments.png).hexdigest() if attachments.png else None,
            time=attachments.time,
        )
        return replace(
            response,
            policy=claims.policy,
            image=attachments.png,
            evidence=attachments.evidence,
            proof=sign_proof(claims, self._key),
        )


def capture_event(call: Call, response: Response, captured: Captured | None) -> CaptureEvent:
    return CaptureEvent(
        request_id=call.request.request_id,
        customer=call.request.customer,
        transaction=call.request.transaction,
        outcome=response.outcome,
        reason=response.reason,
        pad=captured.signature.pad if captured else None,
        document=call.request.document,
        prompt=call.request.prompt,
        prompt_shown=_prompt_shown(call, captured),
    )


def _prompt_shown(call: Call, captured: Captured | None) -> bool | None:
    """Say whether the pad showed the prompt during the signature, if there were both."""
    return captured.prompt_shown if captured and call.request.prompt else None


def reason_for(error: Exception) -> Reason:
    """Choose what the till is told. An unforeseen error is logged, and is never a verdict."""
    reason = Reason.from_code(error.code) if isinstance(error, ParaphError) else Reason.INTERNAL
    if reason is Reason.INTERNAL:
        log.error("a request failed", exc_info=error)
    return reason
