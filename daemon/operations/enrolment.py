"""Handles `enrol`, `replace` and `confirm`, once their template has been trained.

Training takes a while, so each checks again whatever allowed the request. With an office, the
office assigns the template's `version`.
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

    def enrol(self, call: Call, result: TrainingResult, version: int = 0) -> Response:
        self._store.customers.add(call.customer)
        return self.replace(call, result, version)

    def replace(self, call: Call, result: TrainingResult, version: int = 0) -> Response:
        customer = self._store.customers.require(call.customer)
        self._store.signatures.forbid_confirming(customer)
        self._store.signatures.add(call, customer, None, confirmable=False)
        return self._save(call, customer, result, version)

    def confirm(self, call: Call, result: TrainingResult, version: int = 0) -> Response:
        target = self._store.signatures.require_confirmable(call)
        if target.customer.version != result.based_on:
            raise RequestError(Reason.NOT_CONFIRMABLE)
        self._store.signatures.mark_confirmed(target)
        return self._save(call, target.customer, result, version)

    def _save(
        self, call: Call, customer: Customer, result: TrainingResult, version: int
    ) -> Response:
        version = version or customer.version + 1
        self._store.customers.set_template(customer, result.template, version)
        quality = {key: getattr(result, key) for key in ("references", "complexity", "consistency")}
        event = AdminEvent.of(call, customer.name)
        self._store.events.append(structs.replace(event, template_version=version, **quality))
        message = f"The customer now has {result.references} reference signatures."
        return structs.replace(Response.done(call, message), **quality)
