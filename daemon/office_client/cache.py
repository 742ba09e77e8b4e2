"""Brings the store into line with what the office has said. Each function needs a transaction."""

from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.store.office_state import Copy
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.fleet import LOCK_AFTER_REJECTIONS, Order, OrderKind, Standing, digest_of


def usable(store: Store, name: str) -> Customer | None:
    customer = store.customers.find(name)
    return customer if customer and not store.copies.of(customer).stale else None


def copy_held(store: Store, name: str) -> tuple[int, bytes]:
    """The version and digest of a usable template that the office has too."""
    customer = usable(store, name)
    if not customer or store.copies.of(customer).as_of is None:
        return 0, b""
    return customer.version, digest_of(store.customers.template(customer))


def known_as_of(store: Store, name: str) -> int:
    """The latest order that the till has taken into account for this customer."""
    customer = store.customers.find(name)
    as_of = store.copies.of(customer).as_of if customer else None
    return max(as_of or 0, store.membership.cursor)


def carry_out(store: Store, order: Order) -> None:
    if order.number <= known_as_of(store, order.customer):
        return
    customer = store.customers.find(order.customer)
    if order.kind is OrderKind.ERASE:
        _erase(store, order.customer, order.number)
    elif customer and order.kind is OrderKind.REPLACE:
        if customer.version < order.version or store.copies.of(customer).as_of is None:
            outdate(store, customer, order.number)
    elif customer:
        rejections = LOCK_AFTER_REJECTIONS if order.kind is OrderKind.LOCK else 0
        if rejections != customer.rejections:
            store.customers.set_rejections(customer, rejections)
            action = AdminAction(order.kind)
            store.events.append(AdminEvent(action, customer=customer.name, order=order.number))


def outdate(store: Store, customer: Customer, as_of: int) -> None:
    """The row stays for the sake of the signatures that are kept with it."""
    store.copies.mark(customer, Copy(as_of, stale=True))
    store.signatures.forbid_confirming(customer)


def follow(store: Store, name: str, standing: Standing) -> None:
    """A standing may overtake the orders that it reflects, which are then passed over."""
    known = known_as_of(store, name)
    if standing.erased > known:
        _erase(store, name, standing.erased)
    customer = store.customers.find(name)
    if not standing.version:
        if customer and (standing.erased or store.copies.of(customer).stale):
            store.erase(name)
        elif customer:  # it may be one that the office has lost, and will be offered to it
            store.copies.mark(customer, Copy(None, stale=False))
        return

    customer = customer or store.customers.add(name)
    copy = store.copies.of(customer)
    if standing.template:
        store.customers.set_template(customer, standing.template, standing.version)
        store.copies.touch(customer)
    current = copy.as_of is not None and not copy.stale and customer.version == standing.version
    if standing.template or not current:
        store.signatures.forbid_confirming(customer)
    store.copies.mark(customer, Copy(standing.as_of, stale=not (current or standing.template)))

    # The office's count is the one that holds, unless it has yet to hear of rejections here.
    informed = standing.signed_seq >= store.events.last_seq or standing.unlocked > known
    rejections = standing.rejections if informed else max(standing.rejections, customer.rejections)
    if rejections != customer.rejections:
        store.customers.set_rejections(customer, rejections)
    held = set(store.customers.fingerprints(customer))
    for fingerprint in standing.fingerprints:
        if fingerprint not in held:
            store.customers.add_fingerprint(customer, fingerprint)


def _erase(store: Store, name: str, number: int) -> None:
    """A till that never held the customer makes no record of them now."""
    if store.erase(name):
        store.events.append(AdminEvent(AdminAction.ERASE, customer=name, order=number))
