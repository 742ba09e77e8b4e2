"""`erase`, `lock`, `unlock`, `export`, `import`, `events` and `resume`."""

from msgspec.structs import replace

from paraph.daemon.operations import Denied, enrolled, new_customer
from paraph.daemon.store import Store
from paraph.daemon.wire.answers import Response
from paraph.daemon.wire.bundle import Parcel, open_bundle, seal_bundle
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.fleet import LOCK_AFTER_REJECTIONS
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.errors import InputError
from paraph.models.template import decode_template


def erase(store: Store, call: Call) -> Response:
    if not store.erase(call.customer):
        return Response.failure(call.op, call.request.request_id, Reason.NOT_ENROLLED)
    return _done(store, call, "The customer is erased.")


def lock(store: Store, call: Call) -> Response:
    store.customers.set_rejections(enrolled(store, call.customer), LOCK_AFTER_REJECTIONS)
    return _done(store, call, "The customer is locked.")


def unlock(store: Store, call: Call) -> Response:
    store.customers.set_rejections(enrolled(store, call.customer), 0)
    return _done(store, call, "The customer is unlocked.")


def export(store: Store, key: PrivateKey, peers: dict[str, PublicKey], call: Call) -> Response:
    """The template, or with a `target` the signature that was kept from that verification."""
    peer = peers.get(call.request.peer or "")
    if peer is None:
        raise Denied(Reason.UNKNOWN_PEER)
    customer = enrolled(store, call.customer)
    if call.target:
        kept = store.signatures.find(call.target)
        if not kept or not kept.signature or kept.customer.row != customer.row:
            raise Denied(Reason.NOT_KEPT)
        parcel = Parcel("signature", customer.name, kept.signature, request_id=kept.request_id)
    elif store.copies.of(customer).stale:
        raise Denied(Reason.NOT_ENROLLED)
    else:
        template = store.customers.template(customer)
        parcel = Parcel("template", customer.name, template, customer.rejections)
    response = _done(store, call, f"The {parcel.holds} is sealed to the peer.")
    return replace(response, bundle=seal_bundle(parcel, key, peer))


def import_(store: Store, key: PrivateKey, peers: dict[str, PublicKey], call: Call) -> Response:
    parcel = open_bundle(call.request.bundle or "", key, peers.values())
    if parcel.holds != "template" or parcel.customer != call.customer:
        raise Denied(Reason.BAD_BUNDLE)
    try:
        references = len(decode_template(parcel.data).references)
    except InputError:
        raise Denied(Reason.BAD_BUNDLE) from None
    customer = new_customer(store, call.customer)
    store.customers.set_template(customer, parcel.data, customer.version + 1)
    store.customers.set_rejections(customer, parcel.rejections)
    return replace(_done(store, call, "The customer is imported."), references=references)


def events(store: Store, call: Call) -> Response:
    """Says which events will be sent again: the oldest may have been pruned."""
    first = store.events.read(call.request.seq or 0, limit=1)
    last_seq = store.events.last_seq
    first_seq = first[0].link.seq if first else last_seq + 1
    response = Response.done(call.request.request_id, f"{last_seq - first_seq + 1} events follow.")
    return replace(response, first_seq=first_seq, last_seq=last_seq)


def resume(store: Store, call: Call) -> Response:
    declare_up_to_date(store, call.request.request_id)
    return Response.done(call.request.request_id, "The box is in service.")


def declare_up_to_date(store: Store, request_id: str | None = None) -> None:
    """Puts a restored box back in service. Any other is left as it is."""
    if store.restored:
        store.set_restored(False)
        store.events.append(AdminEvent(AdminAction.RESUME, request_id))


def _done(store: Store, call: Call, message: str) -> Response:
    request, action = call.request, AdminAction(call.op)
    event = AdminEvent(action, request.request_id, call.customer, request.target, request.peer)
    store.events.append(event)
    return Response.done(request.request_id, message)
