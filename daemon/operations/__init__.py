"""What each operation does to the store. Each runs in the transaction that commits its answer."""

from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.wire.reasons import Reason
from paraph.errors import ParaphError


class Denied(ParaphError):  # noqa: N818
    """Undoes the operation, which ends with this reason."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason, reason.message)


def enrolled(store: Store, name: str) -> Customer:
    if customer := store.customers.find(name):
        return customer
    raise Denied(Reason.NOT_ENROLLED)


def new_customer(store: Store, name: str) -> Customer:
    if store.customers.find(name):
        raise Denied(Reason.ALREADY_ENROLLED)
    return store.customers.add(name)
