"""Applies what the office has said to the store. Each function needs a transaction."""

from typing import assert_never

from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.store.office import CacheEntry
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.fleet import Offer, Order, OrderKind, Standing, digest_of
from paraph.daemon.wire.requests import request_key


def digest(store: Store, name: str) -> bytes:
    customer = store.customers.find(name)
    return digest_of(store.customers.template(customer)) if customer else b""


def apply_order(store: Store, order: Order) -> None:
    customer, position = store.customers.find(order.subject), order.signed.position
    if customer and not position.hash and (store.cache.of(customer).as_of or 0) >= position.number:
        return  # Before orders were chained, a template could overtake them.
    changed = False
    match order.kind:
        case OrderKind.ERASE:
            # If the box has done this before, it now holds only what came after.
            changed = not store.office.has_order(order.signed.id) and store.erase(order.subject)
        case OrderKind.ENROL | OrderKind.CONFIRM | OrderKind.REPLACE:
            if customer:
                _apply_template_order(store, customer, order)
        case OrderKind.LOCK | OrderKind.UNLOCK:
            if customer and order.locked is not None:
                changed = customer.locked != order.locked
                counts = {} if order.locked else {"rejections": 0, "incompletes": 0}
                store.customers.update(customer, **counts)
        case OrderKind.REVOKE:
            return
        case unknown:
            assert_never(unknown)
    if customer and order.locked is not None:
        store.customers.update(customer, locked_by_order=order.locked)
    # A running request leaves its own event. One that ended as `unconfirmed` gets it here.
    if not store.answers.is_running(request_key(order.request_id or "")) and (
        changed or order.request_id
    ):
        action = AdminAction(order.kind)
        store.events.append(
            AdminEvent(action, order.request_id, order.subject, order=position.number)
        )


def _apply_template_order(store: Store, customer: Customer, order: Order) -> None:
    template = store.customers.template(customer)
    is_ours = digest_of(template) == order.digest
    if is_ours and order.redone and not order.void:
        store.outbox.add(Offer(customer.name, template))
    elif is_ours if order.void else not is_ours and order.kind is OrderKind.REPLACE:
        _mark(store, customer, stale=True)
        if not (order.request_id or order.redone):
            store.outbox.drop(customer.name)


def apply_standing(store: Store, name: str, standing: Standing, sent: bytes | None = None) -> None:
    """`sent` is a template that the box has just given to the office."""
    template = sent if sent and digest_of(sent) == standing.digest else standing.template
    customer = store.customers.find(name) or (store.customers.add(name) if template else None)
    if not customer:
        return
    if standing.erased:
        store.erase(name)
        return
    if not (standing.version or standing.awaited):  # The box will offer this customer.
        store.cache.mark(customer, CacheEntry(None, store.cache.of(customer).stale))
        return
    if template:
        store.customers.set_template(customer, template, standing.version)
        store.cache.touch(customer)
    if standing.template:
        store.signatures.forbid_confirming(customer)
    _mark(store, customer, stale=digest(store, name) != standing.digest)
    # The office's count applies, unless it has not yet received this box's latest rejections.
    local = customer.rejections if standing.signed_seq < store.events.last_seq else 0
    rejections = max(standing.rejections, local)
    store.customers.update(customer, rejections=rejections, locked_by_order=standing.locked)
    held = set(store.customers.fingerprints(customer))
    for fingerprint in standing.fingerprints:
        if fingerprint not in held:
            store.customers.add_fingerprint(customer, fingerprint)


def _mark(store: Store, customer: Customer, *, stale: bool) -> None:
    """A stale customer's row stays, because signatures are stored with it."""
    store.cache.mark(customer, CacheEntry(store.office.position.number, stale))
    if stale:
        store.signatures.forbid_confirming(customer)
