"""Gives each request its one final answer: signed, and committed before anyone hears it."""

import logging
from collections.abc import Callable

from msgspec.structs import replace

from paraph.daemon.config import Config
from paraph.daemon.machine.events import Asked, Seen, Standing
from paraph.daemon.store import Store
from paraph.daemon.store.database import StoreError
from paraph.daemon.wire.answers import Claims, Outcome, Response, sign_proof
from paraph.daemon.wire.events import DecisionEvent
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.errors import ParaphError

log = logging.getLogger(__name__)


class ResponseLog:
    def __init__(
        self, config: Config, store: Store, key: PrivateKey, versions: dict[str, str]
    ) -> None:
        self._config, self._store, self._key, self._versions = config, store, key, versions
        self._running: set[str] = set()
        self._in_doubt: list[Call] = []

    def look_up(self, call: Call) -> Asked:
        seen = Seen.NEVER
        if earlier := self._store.answers.find(call.key):
            same = earlier.digest == self._store.answers.digest(call)
            seen = Seen.SAME if same else Seen.WITH_OTHER_CONTENT
        standing = Standing.UNKNOWN
        if call.customer and (customer := self._store.customers.find(call.customer)):
            standing = Standing.LOCKED if customer.locked else Standing.ENROLLED
        expired = call.expired(self._store.clock.unix())
        return Asked(call, seen, standing, expired, self._store.restored)

    def admit(self, call: Call) -> None:
        with self._store.transaction():
            self._store.answers.put(call, None)
        self._running.add(call.key)

    def conclude(self, call: Call, work: Callable[[], Response]) -> Response | None:
        """Commits the work's changes with its answer, or neither. Never raises.

        None if the disk left open which it was. `recover` then gives the answer that stands.
        """
        admitted = call.key in self._running
        self._running.discard(call.key)
        try:
            with self._store.transaction():
                return self._record(call, self._attempt(call, work))
        except StoreError as error:
            if admitted and self._store.in_doubt:
                self._in_doubt.append(call)
                return None
            # `recover` will store this very answer once the disk allows.
            return self.refusal(call, Reason.INTERRUPTED if admitted else error.reason)

    def failure(self, call: Call, reason: Reason) -> Response:
        """Work for `conclude`. A verification leaves an event even when nothing was decided."""
        if call.op is Op.VERIFY:
            request, policy = call.request, self._config.verifier.policy_for(call.request.policy)
            self._store.events.append(
                DecisionEvent(
                    *(request.request_id, call.customer, request.transaction, policy),
                    *(Outcome.NO_DECISION, reason, self._versions),
                )
            )
        return Response.failure(call.op, call.request.request_id, reason)

    def refusal(self, call: Call, reason: Reason) -> Response:
        return self._signed(call, Response.failure(call.op, call.request.request_id, reason))

    def recall(self, key: str, op: Op) -> Response | None:
        """The answer to a request that is no longer running."""
        earlier = self._store.answers.find(key)
        if earlier is None or earlier.op is not op:
            return None
        if isinstance(earlier.content, Call):
            return self.refusal(earlier.content, Reason.INTERRUPTED)
        return earlier.content

    def recover(self) -> list[tuple[Call, Response]]:
        """Ends the requests that a crash or a failed commit cut off."""
        with self._store.transaction():
            ended = {
                call.key: (call, self._record(call, self.failure(call, Reason.INTERRUPTED)))
                for call in self._store.answers.unanswered()
                if call.key not in self._running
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
        except StoreError:
            raise
        except Exception as error:
            return self.failure(call, reason_for(error))

    def _record(self, call: Call, response: Response) -> Response:
        response = self._signed(call, response)
        self._store.answers.put(call, response)
        return response

    def _signed(self, call: Call, response: Response) -> Response:
        request, verifier = call.request, self._config.verifier
        policy = verifier.policy_for(request.policy) if call.op is Op.VERIFY else None
        claims = Claims(
            op=call.op,
            site=self._config.site,
            device=self._config.device,
            request_id=request.request_id,
            customer=request.customer,
            transaction=request.transaction,
            target=request.target,
            policy=policy,
            outcome=response.outcome,
            reason=response.reason,
        )
        return replace(response, policy=policy, proof=sign_proof(claims, self._key))


def reason_for(error: Exception) -> Reason:
    """What the till is told. Anything unforeseen is logged, and is never a verdict."""
    reason = Reason.from_code(error.code) if isinstance(error, ParaphError) else Reason.INTERNAL
    if reason is Reason.INTERNAL:
        log.error("a request failed", exc_info=error)
    return reason
