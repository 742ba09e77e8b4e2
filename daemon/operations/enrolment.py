"""Handles `enrol`, `replace` and `confirm`, once their signer has been trained.

With an office, the office saves the template, and only `record` runs here.
"""

from msgspec.structs import replace

from paraph.daemon.store import Store
from paraph.daemon.template_changes import plan_change
from paraph.daemon.wire.answers import Response
from paraph.daemon.wire.events import AdminEvent
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.requests import Call
from paraph.daemon.wire.signers import public_name
from paraph.daemon.workers.jobs import TrainingResult
from paraph.models.policy import MIN_REFERENCES


class EnrolmentHandler:
    def __init__(self, store: Store) -> None:
        self._store = store

    def save(self, call: Call, result: TrainingResult) -> Response:
        customers, change = self._store.customers, plan_change(self._store, call, result)
        customer = customers.find(change.customer) or customers.add(change.customer)
        customers.set_template(customer, change.template, customer.version + 1)
        return self.record(call, customer.name, result, customer.version + 1)

    def record(self, call: Call, name: str, result: TrainingResult, version: int) -> Response:
        """Note that the template is saved. An office may have erased the customer since."""
        store = self._store
        store.captures.remove(call.target)
        if target := store.signatures.find(call.target):
            store.signatures.mark_confirmed(target)
        elif not call.target and (customer := store.customers.find(name)):
            if call.op is Op.REPLACE:
                store.signatures.forbid_confirming(customer)
                store.drop_ink(name)
            store.signatures.add(call, customer, result.signer, None, confirmable=False)
        told = {key: getattr(result, key) for key in ("references", "complexity", "consistency")}
        told["signer"] = public_name(result.signer)
        store.events.append(replace(AdminEvent.of(call, name), template_version=version, **told))
        message = f"The signer now has {result.references} reference signatures."
        if result.references < MIN_REFERENCES:
            message = f"The signer has {result.references} of {MIN_REFERENCES} needed signatures."
        return replace(Response.done(call, message), **told)
