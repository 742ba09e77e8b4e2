"""`verify`: from a captured signature to the decision and its records."""

import math
from contextlib import suppress
from importlib.metadata import version

from paraph.daemon.config import VerifierSettings
from paraph.daemon.operations import Denied, enrolled
from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.wire.answers import Outcome, Response
from paraph.daemon.wire.events import AdminAction, AdminEvent, DecisionEvent
from paraph.daemon.wire.fleet import LOCK_AFTER_REJECTIONS
from paraph.daemon.wire.reasons import Next, Reason
from paraph.daemon.wire.requests import Call
from paraph.models.policy import Policy
from paraph.models.signature import Signature
from paraph.models.template import Template, decode_template, encode_signature
from paraph.models.verifier import Verdict, Verifier


def versions_of(verifier: Verifier) -> dict[str, str]:
    return {"paraph": version("paraph"), **verifier.versions}


class VerifyHandler:
    def __init__(self, store: Store, verifier: Verifier, settings: VerifierSettings) -> None:
        self._store, self._verifier, self._settings = store, verifier, settings
        self._prepared: dict[bytes, Template] = {}  # at most one, by its encoded form
        self.versions = versions_of(verifier)

    def prepare(self, call: Call) -> None:
        """A template works out much of itself when it is first used, so it is given a trial run."""
        with suppress(Exception):  # `decide` will meet the same error, and answer for it
            encoded = self._store.customers.template(enrolled(self._store, call.customer))
            if encoded in self._prepared:
                return
            template = decode_template(encoded)
            self._prepared = {encoded: template}
            self._verifier.verify(template, template.references[0])

    def forget(self) -> None:
        self._prepared = {}

    def decide(self, call: Call, signature: Signature, from_cache: bool | None = None) -> Response:
        """The customer is read again inside the transaction, so nothing stale can decide."""
        store, request_id = self._store, call.request.request_id
        customer = enrolled(store, call.customer)
        if customer.locked:
            raise Denied(Reason.LOCKED)
        policy = self._settings.policy_for(call.request.policy)
        verdict = self._score(customer, signature, policy)
        response = judged = _judgement(request_id, verdict, customer)
        if self._settings.shadow:
            response = Response.failure(call.op, request_id, Reason.SHADOW)
        store.events.append(
            DecisionEvent(
                request_id=request_id,
                customer=customer.name,
                transaction=call.request.transaction,
                policy=policy,
                outcome=response.outcome,
                reason=response.reason,
                versions=self.versions,
                verdict=judged.outcome,
                verdict_reason=judged.reason,
                score=float(verdict.score),
                threshold=float(verdict.threshold),
                scores={name: float(score) for name, score in verdict.scores.items()},
                differed_most=verdict.differed_most,
                template_version=customer.version,
                pad=signature.pad,
                from_cache=from_cache,
            )
        )
        confirmable = judged.reason is not Reason.REPLAY
        store.signatures.add(call, customer, encode_signature(signature), confirmable=confirmable)
        if verdict.accepted:
            store.customers.add_fingerprint(customer, verdict.fingerprint)
        if not self._settings.shadow:
            _count(store, request_id, customer, verdict)
        return response

    def _score(self, customer: Customer, signature: Signature, policy: Policy) -> Verdict:
        encoded = self._store.customers.template(customer)
        template = self._prepared.get(encoded) or decode_template(encoded)
        recent = self._store.customers.fingerprints(customer)
        verdict = self._verifier.verify(template, signature, policy, recent)
        if not all(map(math.isfinite, (verdict.score, verdict.threshold))):
            raise Denied(Reason.INTERNAL)
        return verdict


def _judgement(request_id: str, verdict: Verdict, customer: Customer) -> Response:
    if verdict.accepted:
        return Response(request_id, Outcome.ACCEPTED, None, "The signature matches.", None)
    reason = Reason.REPLAY if verdict.reason == Reason.REPLAY else Reason.MISMATCH
    if customer.rejections + 1 >= LOCK_AFTER_REJECTIONS:
        return Response(request_id, Outcome.REJECTED, reason, Reason.LOCKED.message, Next.REFER)
    return Response(request_id, Outcome.REJECTED, reason, reason.message, reason.next)


def _count(store: Store, request_id: str, customer: Customer, verdict: Verdict) -> None:
    rejections = 0 if verdict.accepted else customer.rejections + 1
    if rejections != customer.rejections:
        store.customers.set_rejections(customer, rejections)
    if rejections >= LOCK_AFTER_REJECTIONS:
        store.events.append(AdminEvent(AdminAction.LOCK, request_id, customer.name))
