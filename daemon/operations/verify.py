"""Handles `verify`: scores the captured signature, and records the decision."""

import math
from contextlib import suppress

from msgspec.structs import replace

from paraph.daemon.config import VerifierSettings
from paraph.daemon.machine.actions import Decide
from paraph.daemon.operations.incomplete import MAX_INCOMPLETES, IncompleteCheck
from paraph.daemon.responses import ResponseLog
from paraph.daemon.signers import SignerTemplates
from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.template_changes import obstacle
from paraph.daemon.wire.answers import Outcome, Response
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.fleet import LOCK_AFTER_REJECTIONS, Accepted
from paraph.daemon.wire.reasons import Next, Reason, RequestError
from paraph.daemon.wire.requests import Call
from paraph.daemon.wire.signers import public_name
from paraph.models.replay import is_fingerprint
from paraph.models.signature import Signature
from paraph.models.template import encode_signature
from paraph.models.verifier import Verdict, Verifier


class VerifyHandler:
    def __init__(
        self, store: Store, verifier: Verifier, settings: VerifierSettings, responses: ResponseLog
    ) -> None:
        self._store, self._verifier = store, verifier
        self._settings, self._responses = settings, responses
        self._incomplete = IncompleteCheck(store)
        self._prepared: dict[bytes, SignerTemplates] = {}  # It holds one, by its encoded form.

    def prepare(self, call: Call) -> SignerTemplates | None:
        """Decode the template and use it once, because it caches much on its first use."""
        with suppress(Exception):  # `decide` will meet the same error, and answer for it.
            encoded = self._store.customers.template(self._store.customers.require(call.customer))
            if encoded not in self._prepared:
                signers = SignerTemplates(encoded)
                self._prepared = {encoded: signers}
                for template in signers.templates.values():
                    self._verifier.verify(template, template.references[0])
            return self._prepared[encoded] if self._prepared[encoded].templates else None
        return None

    def forget(self) -> None:
        """Drop the prepared template, so that no pen data stays in memory between requests."""
        self._prepared = {}

    def decide(self, work: Decide) -> Response:
        """The customer is read inside the transaction, so nothing stale can decide."""
        store, call, signature = self._store, work.call, work.captured.signature
        if reason := obstacle(store, call):
            raise RequestError(reason)
        customer = store.customers.require(call.customer)
        encoded = store.customers.template(customer)
        signers = self._prepared.get(encoded) or SignerTemplates(encoded)
        if self._incomplete.catches(customer, signers, signature):
            return self._end_incomplete(work, customer)
        signer, verdict = self._score(call, customer, signers, signature)
        is_mismatch = verdict.reason == Reason.MISMATCH
        if is_mismatch and self._incomplete.excuses(customer, signers, signature):
            return self._end_incomplete(work, customer)
        response = scored = _response_for(call.request.request_id, signer, verdict, customer)
        if self._settings.shadow:
            response = Response.failure(call.op, call.request.request_id, Reason.SHADOW)
        store.events.append(
            replace(
                self._responses.decision_event(call, response, work.captured),
                verdict=scored.outcome,
                verdict_reason=scored.reason,
                score=float(verdict.score),
                threshold=float(verdict.threshold),
                scores={name: float(score) for name, score in verdict.scores.items()},
                differed_most=verdict.differed_most,
                channels=sorted(verdict.channels),
                signers=len(signers.templates),
                signer=scored.signer,
                template_version=customer.version,
                from_cache=work.from_cache,
            )
        )
        kept = encode_signature(signature)
        store.signatures.add(call, customer, signer, kept, confirmable=not verdict.replayed)
        self._update_customer(work, customer, verdict)
        return response

    def _update_customer(self, work: Decide, customer: Customer, verdict: Verdict) -> None:
        store, request_id = self._store, work.call.request.request_id
        if verdict.accepted:
            store.customers.add_fingerprint(customer, verdict.fingerprint)
            store.customers.update(customer, incompletes=0)
        if work.from_cache is not None:
            store.cache.touch(customer)
            if verdict.accepted:
                order, now_unix = store.office.position.number, store.clock.unix()
                store.outbox.add(Accepted(customer.name, order, now_unix, verdict.fingerprint))
        if not self._settings.shadow:
            rejections = 0 if verdict.accepted else customer.rejections + 1
            store.customers.update(customer, rejections=rejections)
            if rejections >= LOCK_AFTER_REJECTIONS:
                store.events.append(AdminEvent(AdminAction.LOCK, request_id, customer.name))

    def _score(
        self, call: Call, customer: Customer, signers: SignerTemplates, signature: Signature
    ) -> tuple[str, Verdict]:
        percent = self._settings.percent_for(self._settings.policy_for(call.request.policy))
        # Some come from other boxes, and one that is malformed must not stop every decision.
        recent = list(filter(is_fingerprint, self._store.customers.fingerprints(customer)))
        signer, verdict = signers.verify(self._verifier, signature, percent, recent)
        if not all(map(math.isfinite, (verdict.score, verdict.threshold))):
            raise RequestError(Reason.INTERNAL)
        return signer, verdict

    def _end_incomplete(self, work: Decide, customer: Customer) -> Response:
        call = work.call
        response = Response.failure(call.op, call.request.request_id, Reason.INCOMPLETE)
        if customer.incompletes >= MAX_INCOMPLETES:
            message = "Too many incomplete signatures in a row. Call a supervisor."
            response = replace(response, message=message, next=Next.REFER)
        self._store.events.append(self._responses.decision_event(call, response, work.captured))
        return response


def _response_for(request_id: str, signer: str, verdict: Verdict, customer: Customer) -> Response:
    if verdict.accepted:
        return Response(
            request_id,
            Outcome.ACCEPTED,
            None,
            "The signature matches.",
            None,
            signer=public_name(signer),
        )
    reason = Reason.REPLAY if verdict.reason == Reason.REPLAY else Reason.MISMATCH
    if customer.rejections + 1 >= LOCK_AFTER_REJECTIONS:
        message = "Too many rejections in a row. An admin must unlock the customer."
        return Response(request_id, Outcome.REJECTED, reason, message, Next.REFER)
    return Response(request_id, Outcome.REJECTED, reason, reason.message, reason.next)
