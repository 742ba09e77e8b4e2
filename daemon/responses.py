"""Gives each request its one final answer, which is signed and committed before it is sent."""

import logging
from collections.abc import Callable, Collection

from msgspec.structs import replace

from paraph.daemon.config import Config
from paraph.daemon.machine.events import CustomerState, Duplicate, RequestReceived
from paraph.daemon.store import Store
from paraph.daemon.store.database import StoreError
from paraph.daemon.wire.answers import Claims, Response, sign_proof
from paraph.daemon.wire.events import DecisionEvent
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.errors import ParaphError
from paraph.models.policy import Policy

log = logging.getLogger(__name__)


class ResponseLog:
    def __init__(
        self, config: Config, store: Store, key: PrivateKey, versions: dict[str, str]
    ) -> None:
        self._config, self._store, self._key, self._versions = config, store, key, versions
        self._in_doubt: list[Call] = []

    def look_up(self, call: Call) -> RequestReceived:
        """Gather what the state machine needs to know about a new request."""
        duplicate, known = Duplicate.NO, CustomerState.UNKNOWN
        if earlier := self._store.answers.find(call.key):
            same = earlier.digest == self._store.answers.digest(call)
            duplicate = Duplicate.SAME if same else Duplicate.CONFLICTING
        if call.customer and (customer := self._store.customers.find(call.customer)):
            known = CustomerState.LOCKED if customer.locked else CustomerState.ENROLLED
        return RequestReceived(
            call=call,
            duplicate=duplicate,
            customer=known,
            expired=call.expired(self._store.clock.unix()),
            restored=self._store.restored,
            target_answered=call.op is Op.RESULT and self.result_for(call) is not None,
        )

    def admit(self, call: Call) -> None:
        with self._store.transaction():
            self._store.answers.put(call, None)

    def commit(
        self, call: Call, work: Callable[[], Response], *, admitted: bool
    ) -> Response | None:
        """Commit the work's changes together with its answer, or neither. This never raises.

        It returns None if the disk leaves the outcome open. `recover` then gives the answer.
        """
        try:
            with self._store.transaction():
                return self._record(call, self._attempt(call, work))
        except StoreError as error:
            if admitted and self._store.in_doubt:
                self._in_doubt.append(call)
                return None
            # `recover` will store this same answer once the disk allows.
            return self.refusal(call, self._cut_off(call) if admitted else error.reason)

    def failure(self, call: Call, reason: Reason) -> Response:
        """Fail a request inside `commit`. A `verify` leaves an event even without a decision."""
        response = Response.failure(call.op, call.request.request_id, reason)
        if policy := self._policy(call):
            self._store.events.append(decision_event(call, response, policy, self._versions))
        return response

    def refusal(self, call: Call, reason: Reason) -> Response:
        """Sign an answer without storing it."""
        return self._signed(call, Response.failure(call.op, call.request.request_id, reason))

    def recall(self, key: str, op: Op) -> Response | None:
        """Give the stored answer to a request that is no longer running."""
        earlier = self._store.answers.find(key)
        if earlier is None or earlier.op is not op:
            return None
        if isinstance(earlier.content, Call):
            return self.refusal(earlier.content, self._cut_off(earlier.content))
        return earlier.content

    def result_for(self, call: Call) -> Response | None:
        """A till may ask for `result`, so that gives out only the answer to a `verify`."""
        return self.recall(call.target, Op.VERIFY)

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

    def _attempt(self, call: Call, work: Callable[[], Response]) -> Response:
        try:
            with self._store.transaction():
                return work()
        except Exception as error:
            if isinstance(error, StoreError) and error.reason is not Reason.INTERNAL:
                raise
            return self.failure(call, reason_for(error))

    def _record(self, call: Call, response: Response) -> Response:
        response = self._signed(call, response)
        self._store.answers.put(call, response)
        return response

    def _cut_off(self, call: Call) -> Reason:
        """A change may already have gone to the office when its request was cut off."""
        at_office = self._config.office and call.op.spec.is_change
        return Reason.UNCONFIRMED if at_office else Reason.INTERRUPTED

    def _policy(self, call: Call) -> Policy | None:
        verifier = self._config.verifier
        return verifier.policy_for(call.request.policy) if call.op is Op.VERIFY else None

    def _signed(self, call: Call, response: Response) -> Response:
        claims = Claims(
            op=call.op,
            site=self._config.site,
            device=self._config.device,
            request_id=call.request.request_id,
            customer=call.request.customer,
            transaction=call.request.transaction,
            target=call.request.target,
            policy=self._policy(call),
            outcome=response.outcome,
            reason=response.reason,
        )
        return replace(response, policy=claims.policy, proof=sign_proof(claims, self._key))


def decision_event(
    call: Call, response: Response, policy: Policy, versions: dict[str, str]
) -> DecisionEvent:
    """Make the event that ends a `verify`, still without any score."""
    return DecisionEvent(
        request_id=call.request.request_id,
        customer=call.customer,
        transaction=call.request.transaction,
        policy=policy,
        outcome=response.outcome,
        reason=response.reason,
        versions=versions,
    )


def reason_for(error: Exception) -> Reason:
    """Choose what the till is told. An unforeseen error is logged, and is never a verdict."""
    reason = Reason.from_code(error.code) if isinstance(error, ParaphError) else Reason.INTERNAL
    if reason is Reason.INTERNAL:
        log.error("a request failed", exc_info=error)
    return reason
