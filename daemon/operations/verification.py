"""`verify`: from a captured signature to the decision and its records."""

import math
from importlib.metadata import version

from paraph.daemon.config import VerifierSettings
from paraph.daemon.operations import Denied, enrolled
from paraph.daemon.store import Store
from paraph.daemon.store.customers import LOCK_AFTER_REJECTIONS, Customer
from paraph.daemon.wire.answers import Outcome, Response
from paraph.daemon.wire.events import AdminAction, AdminEvent, DecisionEvent
from paraph.daemon.wire.reasons import Next, Reason
from paraph.daemon.wire.requests import Call
from paraph.models.signature import Signature
from paraph.models.template import decode_template, encode_signature
from paraph.models.verifier import Verdict, Verifier


def versions_of(verifier: Verifier) -> dict[str, str]:
    return {"paraph": version("paraph"), **verifier.versions}


def decide(
    store: Store,
    verifier: Verifier,
    settings: VerifierSettings,
    versions: dict[str, str],
    call: Call,
    signature: Signature,
) -> Response:
    """The template is read and scored inside the transaction, so it cannot be a stale one."""
    customer = enrolled(store, call.customer)
    if customer.locked:
        raise Denied(Reason.LOCKED)
    policy = settings.policy_for(call.request.policy)
    template = decode_template(store.customers.template(customer))
    verdict = verifier.verify(template, signature, policy, store.customers.fingerprints(customer))
    if not all(map(math.isfinite, (verdict.score, verdict.threshold))):
        raise Denied(Reason.INTERNAL)

    request_id = call.request.request_id
    judged = _judgement(request_id, verdict, customer)
    response = Response.failure(call.op, request_id, Reason.SHADOW) if settings.shadow else judged
    store.events.append(
        DecisionEvent(
            request_id=request_id,
            customer=customer.name,
            transaction=call.request.transaction,
            policy=policy,
            outcome=response.outcome,
            reason=response.reason,
            versions=versions,
            verdict=judged.outcome,
            verdict_reason=judged.reason,
            score=float(verdict.score),
            threshold=float(verdict.threshold),
            scores={name: float(score) for name, score in verdict.scores.items()},
            differed_most=verdict.differed_most,
            template_version=customer.version,
            pad=signature.pad,
        )
    )
    confirmable = judged.reason is not Reason.REPLAY
    store.signatures.add(call, customer, encode_signature(signature), confirmable=confirmable)
    if verdict.accepted:
        store.customers.add_fingerprint(customer, verdict.fingerprint)
    if not settings.shadow:
        _count(store, request_id, customer, verdict)
    return response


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
