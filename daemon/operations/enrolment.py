"""`enrol`, `replace` and `confirm`: the operations that train."""

from msgspec.structs import replace

from paraph.daemon.operations import Denied, enrolled, new_customer
from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.store.signatures import Kept
from paraph.daemon.wire.answers import Response
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.daemon.workers.jobs import Training, TrainingResult


def confirmation_job(store: Store, call: Call) -> Training:
    kept = confirmable(store, call)
    if not (kept.fresh and kept.signature):
        raise Denied(Reason.NOT_CONFIRMABLE)
    customer = kept.customer
    return Training([kept.signature], store.customers.template(customer), customer.version)


def keep(store: Store, call: Call, learnt: TrainingResult, version: int = 0) -> Response:
    """Training took a while, so what allowed the request is checked again."""
    customer = _confirmed(store, call, learnt) if call.op is Op.CONFIRM else _signer(store, call)
    version = version or customer.version + 1  # where there is an office, it assigns them
    store.customers.set_template(customer, learnt.template, version)
    quality = {name: getattr(learnt, name) for name in ("references", "complexity", "consistency")}
    request = call.request
    event = AdminEvent(AdminAction(call.op), request.request_id, customer.name, request.target)
    store.events.append(replace(event, template_version=version, **quality))
    message = f"The customer now has {learnt.references} reference signatures."
    return replace(Response.done(request.request_id, message), **quality)


def _signer(store: Store, call: Call) -> Customer:
    customer = (new_customer if call.op is Op.ENROL else enrolled)(store, call.customer)
    store.signatures.forbid_confirming(customer)
    store.signatures.add(call, customer, None, confirmable=False)
    return customer


def _confirmed(store: Store, call: Call, learnt: TrainingResult) -> Customer:
    kept = confirmable(store, call)
    if kept.customer.version != learnt.based_on:
        raise Denied(Reason.NOT_CONFIRMABLE)
    store.signatures.mark_confirmed(kept)
    return kept.customer


def confirmable(store: Store, call: Call) -> Kept:
    kept = store.signatures.find(call.target)
    if not kept or not kept.confirmable or call.customer not in ("", kept.customer.name):
        raise Denied(Reason.NOT_CONFIRMABLE)
    if kept.customer.locked:
        raise Denied(Reason.LOCKED)
    return kept
