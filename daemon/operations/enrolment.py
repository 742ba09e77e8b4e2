"""Handles `enrol`, `replace` and `confirm`, once their template has been trained.

Training takes a while, so each checks again whatever allowed the request. With an office, the
office checks and saves the template, and only `record` runs here.
"""

from msgspec import structs

from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.wire.answers import Response
from paraph.daemon.wire.events import AdminEvent
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.daemon.wire.requests import Call
from paraph.daemon.workers.jobs import TrainingResult


class EnrolmentHandler:
    def __init__(self, store: Store) -> None:
        self._store = store

    def enrol(self, call: Call, result: TrainingResult) -> Response:
        return self._save(call, self._store.customers.add(call.customer), result)

    def replace(self, call: Call, result: TrainingResult) -> Response:
        return self._save(call, self._store.customers.require(call.customer), result)

    def confirm(self, call: Call, result: TrainingResult) -> Response:
        customer = self._store.signatures.require_confirmable(call).customer
        if customer.version != result.based_on:
            raise RequestError(Reason.NOT_CONFIRMABLE)
        return self._save(call, customer, result)

    def record(self, call: Call, name: str, result: TrainingResult, version: int) -> Response:
        """Note that the template is saved. An office may have erased the customer since."""
        store = self._store
        if target := store.signatures.find(call.target):
            store.signatures.mark_confirmed(target)
        elif not call.target and (customer := store.customers.find(name)):
            store.signatures.forbid_confirming(customer)
            store.signatures.add(call, customer, None, confirmable=False)
        quality = {key: getattr(result, key) for key in ("references", "complexity", "consistency")}
        event = AdminEvent.of(call, name)
        store.events.append(structs.replace(event, template_version=version, **quality))
        message = f"The customer now has {result.references} reference signatures."
        return structs.replace(Response.done(call, message), **quality)

    def _save(self, call: Call, customer: Customer, result: TrainingResult) -> Response:
        self._store.customers.set_template(customer, result.template, customer.version + 1)
        return self.record(call, customer.name, result, customer.version + 1)
