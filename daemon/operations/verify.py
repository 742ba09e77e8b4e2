"""Handles `verify`: scores the captured signature, and records the decision."""

import math
from contextlib import suppress

from msgspec.structs import replace

from paraph.daemon.config import VerifierSettings
from paraph.daemon.machine.actions import Decide
from paraph.daemon.operations.incomplete import MAX_INCOMPLETES, IncompleteCheck
from paraph.daemon.responses import decision_event
from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.wire.answers import Outcome, Response
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.fleet import LOCK_AFTER_REJECTIONS, Accepted
from paraph.daemon.wire.reasons import Next, Reason, RequestError
from paraph.daemon.wire.requests import Call
from paraph.models.completeness import UsualInk
from paraph.models.policy import Policy
from paraph.models.replay import is_fingerprint
from paraph.models.signature import Signature
from paraph.models.template import Template, decode_template, encode_signature
from paraph.models.verifier import Verdict, Verifier


class VerifyHandler:
    def __init__(
        self, store: Store, verifier: Verifier, settings: VerifierSettings, versions: dict[str, str]
    ) -> None:
        self._store, self._verifier = store, verifier
        self._settings, self._versions = settings, versions
        self._incomplete = IncompleteCheck(store)
        self._prepared: dict[bytes, Template] = {}  # It holds one template, by its encoded form.

    def prepare(self, call: Call) -> UsualInk | None:
        """Decode the template and use it once, because it caches much on its first use."""
        with suppress(Exception):  # `decide` will meet the same error, and answer for it.
            encoded = self._store.customers.template(self._store.customers.require(call.customer))
            if encoded not in self._prepared:
                template = decode_template(encoded)
                self._prepared = {encoded: template}
                self._verifier.verify(template, template.references[0])
            return UsualInk.of(self._prepared[encoded].references)
        return None

    def forget(self) -> None:
        """Drop the prepared template, so that no pen data stays in memory between requests."""
        self._prepared = {}

    def decide(self, work: Decide) -> Response:
        """The customer is read inside the transaction, so nothing stale can decide."""
        call, signature, from_cache = work.call, work.captured.signature, work.from_cache
        store, request_id = self._store, call.request.request_id
        customer = store.customers.require(call.customer)
        if customer.locked:
            raise RequestError(Reason.LOCKED)
        policy = self._settings.policy_for(call.request.policy)
        encoded = store.customers.template(customer)
        template = self._prepared.get(encoded) or decode_template(encoded)
        if self._incomplete.catches(customer, UsualInk.of(template.references), signature):
            response = _incomplete(call, customer)
            store.events.append(
                decision_event(call, response, work.captured, policy, self._versions)
            )
            return response
        verdict = self._score(customer, template, signature, policy)
        response = scored = _response_for(request_id, verdict, customer)
        if self._settings.shadow:
            response = Response.failure(call.op, request_id, Reason.SHADOW)
        store.events.append(
            replace(
                decision_event(call, response, work.captured, policy, self._versions),
                verdict=scored.outcome,
                verdict_reason=scored.reason,
                score=float(verdict.score),
                threshold=float(verdict.threshold),
                scores={name: float(score) for name, score in verdict.scores.items()},
                differed_most=verdict.differed_most,
                template_version=customer.version,
                from_cache=from_cache,
            )
        )
        confirmable = scored.reason is not Reason.REPLAY
        store.signatures.add(call, customer, encode_signature(signature), confirmable=confirmable)
        if verdict.accepted:
            store.customers.add_fingerprint(customer, verdict.fingerprint)
            store.customers.update(customer, incompletes=0)
        if from_cache is not None:
            store.cache.touch(customer)
            if verdict.accepted:
                order, now_unix = store.office.position.number, store.clock.unix()
                store.outbox.add(Accepted(customer.name, order, now_unix, verdict.fingerprint))
        if not self._settings.shadow:
            rejections = 0 if verdict.accepted else customer.rejections + 1
            store.customers.update(customer, rejections=rejections)
            if rejections >= LOCK_AFTER_REJECTIONS:
                store.events.append(AdminEvent(AdminAction.LOCK, request_id, customer.name))
        return response

    def _score(
        self, customer: Customer, template: Template, signature: Signature, policy: Policy
    ) -> Verdict:
        # Some come from other boxes, and one that is malformed must not stop every decision.
        recent = list(filter(is_fingerprint, self._store.customers.fingerprints(customer)))
        verdict = self._verifier.verify(template, signature, policy, recent)
        if not all(map(math.isfinite, (verdict.score, verdict.threshold))):
            raise RequestError(Reason.INTERNAL)
        return verdict


def _incomplete(call: Call, customer: Customer) -> Response:
    response = Response.failure(call.op, call.request.request_id, Reason.INCOMPLETE)
    if customer.incompletes < MAX_INCOMPLETES:
        return response
    message = "Too many incomplete signatures in a row. Call a supervisor."
    return replace(response, message=message, next=Next.REFER)


def _response_for(request_id: str, verdict: Verdict, customer: Customer) -> Response:
    if verdict.accepted:
        return Response(request_id, Outcome.ACCEPTED, None, "The signature matches.", None)
    reason = Reason.REPLAY if verdict.reason == Reason.REPLAY else Reason.MISMATCH
    if customer.rejections + 1 >= LOCK_AFTER_REJECTIONS:
        message = "Too many rejections in a row. An admin must unlock the customer."
        return Response(request_id, Outcome.REJECTED, reason, message, Next.REFER)
    return Response(request_id, Outcome.REJECTED, reason, reason.message, reason.next)
