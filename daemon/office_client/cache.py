"""Applies what the office has said to the store. Each function needs a transaction."""

from typing import assert_never

from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.fleet import Offer, Order, OrderKind, Standing, digest_of
from paraph.daemon.wire.requests import request_key


def digest(store: Store, name: str) -> bytes:
    customer = store.customers.find(name)
    return digest_of(store.customers.template(customer)) if customer else b""


def apply_order(store: Store, order: Order) -> None:
    customer, position = store.customers.find(order.subject), order.signed.position
    if customer and not position.hash and (customer.as_of or 0) >= position.number:
        return  # An order without a hash is from 0.1.0, where a copy could be newer than it.
    # A restored office sends orders again. They must not erase or clear what came after them.
    is_new, changed = not store.office.has_order(order.signed.id), False
    match order.kind:
        case OrderKind.ERASE:
            changed = is_new and store.erase(order.subject)
        case OrderKind.ENROL | OrderKind.CONFIRM | OrderKind.REPLACE:
            _apply_template_order(store, customer, order, is_new=is_new)
        case OrderKind.LOCK | OrderKind.UNLOCK:
            changed = bool(customer and order.locked is (not customer.locked))
            if customer and is_new and order.locked is False:
                store.customers.update(customer, rejections=0, incompletes=0)
        case OrderKind.REVOKE:
            return
        case unknown:
            assert_never(unknown)
    if customer and order.locked is not None:
        store.customers.update(customer, locked_by_order=order.locked)
    # A request writes its own event, unless it ended as `unconfirmed`.
    key = request_key(order.request_id or "")
    has_event = key and (store.answers.is_running(key) or store.outbox.is_ahead(order.subject))
    if is_new and (changed or key) and not has_event:
        store.events.append(AdminEvent(AdminAction(order.kind), order.request_id, order.subject))


def _apply_template_order(
    store: Store, customer: Customer | None, order: Order, *, is_new: bool
) -> None:
    replaces = order.kind is OrderKind.REPLACE and not order.void
    if replaces and is_new:  # The erasure of one signer also comes as a `replace`.
        store.drop_ink(order.subject)
    if not customer:
        return
    template = store.customers.template(customer)
    has_it = digest_of(template) == order.digest
    if has_it and order.redone and not order.void:  # The restored office lacks this template.
        store.outbox.add(Offer(customer.name, template))
    elif (has_it and order.void) or (replaces and not has_it):
        store.cache.mark(customer, stale=True)
        if not (order.request_id or order.redone):  # What this box has yet to send is outdated.
            store.outbox.drop(customer.name)
        if is_new:
            store.customers.set_template(customer, b"", customer.version)


def apply_standing(store: Store, name: str, standing: Standing, sent: bytes | None = None) -> None:
    """`sent` is a template that the box has just given to the office."""
    template = sent if sent and digest_of(sent) == standing.digest else standing.template
    customer = store.customers.find(name) or (store.customers.add(name) if template else None)
    if not customer:
        return
    if standing.erased:
        store.erase(name)
        return
    if not standing.enrolled:  # The customer becomes the box's own, and it will offer them.
        store.customers.update(customer, as_of=None)
        return
    if template:
        store.customers.set_template(customer, template, standing.version)
        store.cache.touch(customer)
    store.cache.mark(customer, stale=digest(store, name) != standing.digest)
    # The office's count applies, unless it has not yet received this box's latest rejections.
    local = customer.rejections if standing.signed_seq < store.events.last_seq else 0
    rejections = max(standing.rejections, local)
    store.customers.update(customer, rejections=rejections, locked_by_order=standing.locked)
    held = set(store.customers.fingerprints(customer))
    for fingerprint in standing.fingerprints:
        if fingerprint not in held:
            store.customers.add_fingerprint(customer, fingerprint)
