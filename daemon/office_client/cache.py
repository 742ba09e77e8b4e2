"""Applies what the office has said to the store. Each function needs a transaction."""

from typing import assert_never

from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.store.office import CacheEntry
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.fleet import Order, OrderKind, Standing, digest_of


def usable(store: Store, name: str) -> Customer | None:
    customer = store.customers.find(name)
    return customer if customer and not store.cache.of(customer).stale else None


def copy_held(store: Store, name: str) -> tuple[int, bytes]:
    """Give the version and digest of the cached template, if the office has it too."""
    customer = usable(store, name)
    if not customer or store.cache.of(customer).as_of is None:
        return 0, b""
    return customer.version, digest_of(store.customers.template(customer))


def known_as_of(store: Store, name: str) -> int:
    """Give the number of the latest order that the box has applied to this customer."""
    customer = store.customers.find(name)
    as_of = store.cache.of(customer).as_of if customer else None
    return max(as_of or 0, store.office.cursor)


def apply_order(store: Store, order: Order) -> None:
    if order.number <= known_as_of(store, order.customer):
        return
    customer = store.customers.find(order.customer)
    match order.kind:
        case OrderKind.ERASE:
            _erase(store, order.customer, order.number)
        case OrderKind.REPLACE:
            if customer and (
                customer.version < order.version or store.cache.of(customer).as_of is None
            ):
                mark_stale(store, customer, order.number)
        case OrderKind.LOCK:
            if customer:
                store.customers.update(customer, locked_by_order=True)
            if customer and not customer.locked:
                _record(store, AdminAction.LOCK, order)
        case OrderKind.UNLOCK:
            if customer and (customer.locked or customer.rejections):
                store.customers.update(customer, locked_by_order=False, rejections=0)
                _record(store, AdminAction.UNLOCK, order)
        case unknown:
            assert_never(unknown)


def _record(store: Store, action: AdminAction, order: Order) -> None:
    store.events.append(AdminEvent(action, customer=order.customer, order=order.number))


def mark_stale(store: Store, customer: Customer, as_of: int) -> None:
    """The customer's row stays, because signatures are stored with it."""
    store.cache.mark(customer, CacheEntry(as_of, stale=True))
    store.signatures.forbid_confirming(customer)


def apply_standing(store: Store, name: str, standing: Standing) -> None:
    """A standing may arrive before the orders that it reflects. Those orders are then skipped."""
    known = known_as_of(store, name)
    if standing.erased > known:
        _erase(store, name, standing.erased)
    customer = store.customers.find(name)
    if not standing.version:
        if customer and (standing.erased or store.cache.of(customer).stale):
            store.erase(name)
        elif customer:  # The office may have lost this customer, so the box will offer them.
            store.cache.mark(customer, CacheEntry(None, stale=False))
        return

    customer = customer or store.customers.add(name)
    copy = store.cache.of(customer)
    if standing.template:
        store.customers.set_template(customer, standing.template, standing.version)
        store.cache.touch(customer)
    current = copy.as_of is not None and not copy.stale and customer.version == standing.version
    if standing.template or not current:
        store.signatures.forbid_confirming(customer)
    store.cache.mark(customer, CacheEntry(standing.as_of, stale=not (current or standing.template)))

    # The office's count applies, unless it has not yet received this box's latest rejections.
    informed = standing.signed_seq >= store.events.last_seq or standing.unlocked > known
    rejections = standing.rejections if informed else max(standing.rejections, customer.rejections)
    store.customers.update(customer, rejections=rejections, locked_by_order=standing.locked)
    held = set(store.customers.fingerprints(customer))
    for fingerprint in standing.fingerprints:
        if fingerprint not in held:
            store.customers.add_fingerprint(customer, fingerprint)


def _erase(store: Store, name: str, number: int) -> None:
    """A box that never had the customer leaves no event, which would name them."""
    if store.erase(name):
        store.events.append(AdminEvent(AdminAction.ERASE, customer=name, order=number))
