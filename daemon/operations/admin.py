"""Handles `erase`, `lock`, `unlock`, `export`, `import`, `events` and `resume`."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from paraph.daemon.signers import all_references
from paraph.daemon.store import Store
from paraph.daemon.template_changes import plan_change
from paraph.daemon.wire.answers import Response
from paraph.daemon.wire.bundle import BundleContent, open_bundle, seal_bundle
from paraph.daemon.wire.events import AdminEvent
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.daemon.wire.requests import Call
from paraph.errors import InputError


class AdminHandler(Struct, frozen=True):
    store: Store
    key: PrivateKey
    peers: dict[str, PublicKey]
    resend_from: Callable[[int], object]
    has_office: bool

    def erase(self, call: Call) -> Response:
        if call.request.signer and (left := plan_change(self.store, call, None).template):
            customer = self.store.customers.require(call.customer)
            self.store.customers.set_template(customer, left, customer.version + 1)
        # This must not raise, because events that name an unknown customer are blanked too.
        elif not self.store.erase(call.customer):
            return Response.failure(call.op, call.request.request_id, Reason.NOT_ENROLLED)
        return self.record(call)

    def lock(self, call: Call) -> Response:
        customers = self.store.customers
        customers.update(customers.require(call.customer), locked_by_order=True)
        return self.record(call)

    def unlock(self, call: Call) -> Response:
        customers = self.store.customers
        customer = customers.require(call.customer)
        customers.update(customer, locked_by_order=False, rejections=0, incompletes=0)
        return self.record(call)

    def record(self, call: Call) -> Response:
        """Note that an `erase`, `lock` or `unlock` is done, here or by the office."""
        if call.request.signer and (customer := self.store.customers.find(call.customer)):
            self.store.signatures.erase_signer(customer, call.request.signer)
            self.store.drop_ink(customer.name)
            return self._done(call, "The signer is erased.", call.request.signer)
        if call.op is Op.ERASE:  # Ending the customer's running request has written one more event.
            self.store.erase(call.customer)
        return self._done(call, f"The customer is {call.op.removesuffix('e')}ed.")

    def export(self, call: Call) -> Response:
        """Seal the template, or with a `target` the signature kept from that verification."""
        store, peer = self.store, self.peers.get(call.request.peer or "")
        if peer is None:
            raise RequestError(Reason.UNKNOWN_PEER)
        if not (customer := store.customers.find(call.customer)):
            raise RequestError(Reason.NOT_KEPT if self.has_office else Reason.NOT_ENROLLED)
        if call.target:
            kept = store.signatures.find(call.target)
            if not kept or not kept.signature or kept.customer.row != customer.row:
                raise RequestError(Reason.NOT_KEPT)
            content = BundleContent(
                "signature", customer.name, kept.signature, request_id=kept.request_id
            )
        elif customer.stale:
            raise RequestError(Reason.NOT_KEPT)
        else:
            content = BundleContent(
                holds="template",
                customer=customer.name,
                data=store.customers.template(customer),
                rejections=customer.rejections,
                locked=customer.locked_by_order,
            )
        response = self._done(call, f"The {content.holds} is sealed to the peer.")
        return replace(response, bundle=seal_bundle(content, self.key, peer))

    def import_(self, call: Call) -> Response:
        content = open_bundle(call.request.bundle or "", self.key, self.peers.values())
        if content.holds != "template" or content.customer != call.customer:
            raise RequestError(Reason.BAD_BUNDLE)
        try:
            references = len(all_references(content.data))
        except InputError:
            references = 0
        if not references:
            raise RequestError(Reason.BAD_BUNDLE)
        customers = self.store.customers
        customer = customers.add(call.customer)
        customers.set_template(customer, content.data, version=1)
        customers.update(customer, rejections=content.rejections, locked_by_order=content.locked)
        return replace(self._done(call, "The customer is imported."), references=references)

    def resend_events(self, call: Call) -> Response:
        """The answer says which events will come, because the oldest may have been pruned."""
        last_seq = self.store.events.last_seq
        first_seq = self.store.events.first_seq(at_least=call.request.seq or 0)
        self.resend_from(first_seq)
        response = Response.done(call, f"{last_seq - first_seq + 1} events follow.")
        return replace(response, first_seq=first_seq, last_seq=last_seq)

    def resume(self, call: Call) -> Response:
        """A box that now runs without its office also leaves that office for good."""
        if self.store.office.id and not self.has_office:
            self.store.office.join(None)
        self.store.resume(call.request.request_id)
        return Response.done(call, "The box is in service.")

    def _done(self, call: Call, message: str, signer: str | None = None) -> Response:
        self.store.events.append(replace(AdminEvent.of(call, call.customer), signer=signer))
        return Response.done(call, message)
