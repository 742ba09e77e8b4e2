"""Keeps a part of a signature from being judged, and bounds what a forger learns from that."""

import math

from paraph.daemon.signers import SignerTemplates
from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.models.signature import Signature

MAX_INCOMPLETES = 5  # After these, the ink's shape has no say until the customer is accepted.
LATE_REST_S = 30  # The rest of an incomplete signature may come this late, in any request.


class IncompleteCheck:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unfinished, self._unfinished_until_mono = "", -math.inf

    def catches(self, customer: Customer, signers: SignerTemplates, signature: Signature) -> bool:
        """Say whether the ink is only a part of a signature, and count it if it is."""
        if self._is_late_rest(customer, signature):
            return True
        if customer.incompletes >= MAX_INCOMPLETES:
            return signers.is_short(signature)
        return signers.is_part(signature) and self._count(customer)

    def excuses(self, customer: Customer, signers: SignerTemplates, signature: Signature) -> bool:
        """Ink that was scored because it is enough for one signer may be a part of another's."""
        may_count = len(signers.templates) > 1 and customer.incompletes < MAX_INCOMPLETES
        return may_count and signers.has_stretch_like(signature) and self._count(customer)

    def _count(self, customer: Customer) -> bool:
        self._store.customers.update(customer, incompletes=customer.incompletes + 1)
        self._unfinished = customer.name
        self._unfinished_until_mono = self._store.clock.mono() + LATE_REST_S
        return True

    def _is_late_rest(self, customer: Customer, signature: Signature) -> bool:
        """Only the very next signature is compared with the one that was left unfinished."""
        name, self._unfinished = self._unfinished, ""
        if name in ("", customer.name) or self._store.clock.mono() > self._unfinished_until_mono:
            return False
        if not (earlier := self._store.customers.find(name)):
            return False
        return SignerTemplates(self._store.customers.template(earlier)).has_stretch_like(signature)
