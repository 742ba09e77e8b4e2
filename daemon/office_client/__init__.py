"""The box's side of the protocol with the office.

This module asks about running requests. `rpc` carries the questions and follows the orders in the
replies, `sync` sends the heartbeat and the outbox, and `cache` applies what the office has said.
"""

from functools import partial

from paraph.daemon.config import OfficeSettings
from paraph.daemon.machine import actions as do
from paraph.daemon.machine.events import Event, Failed, OfficeAgreed
from paraph.daemon.office_client import cache
from paraph.daemon.office_client.rpc import RpcClient
from paraph.daemon.office_client.sync import BackgroundSync
from paraph.daemon.store import Store
from paraph.daemon.template_changes import builds_on_template, obstacle, office_change
from paraph.daemon.wire import fleet
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.daemon.wire.requests import Call


class OfficeClient:
    def __init__(self, settings: OfficeSettings, store: Store, rpc: RpcClient) -> None:
        self._settings, self._store, self.rpc = settings, store, rpc
        self.background = BackgroundSync(settings, store, rpc)

    @property
    def cache_expired(self) -> bool:
        return self.rpc.since_sync_s > self._settings.max_cache_age_hours * 3600

    def perform(self, action: do.OfficeAction) -> list[Event]:
        store, call = self._store, action.call
        try:
            if isinstance(action, do.StopAsking) and self.rpc.changes_sent(call.key):
                raise RequestError(Reason.UNCONFIRMED)
            if store.office.revoked:
                raise RequestError(Reason.REVOKED)
            if isinstance(action, do.AskOffice) and call.op.spec.is_change:
                self._begin_change(call, action.work)
            elif isinstance(action, do.AskOffice) and not store.outbox.is_ahead(call.customer):
                self._fetch(call, first=action.work is None)
            else:
                return [self._without_office(call)]
        except RequestError as error:
            return [Failed(call.key, error.reason)]
        return []

    def _fetch(self, call: Call, *, first: bool) -> None:
        store, name = self._store, call.customer
        fingerprints = first or self.rpc.is_open(call.key)
        fetch = fleet.Fetch(name, store.epoch or "", cache.digest(store, name), fingerprints)
        self.rpc.ask(call.key, fetch, partial(self._on_standing, call))

    def _on_standing(self, call: Call, reply: fleet.ReplyBody) -> Event:
        if isinstance(reply, fleet.Standing) and not self._store.outbox.is_ahead(call.customer):
            cache.apply_standing(self._store, call.customer, reply)
            return self._if_usable(call, otherwise=Reason.NOT_ENROLLED, from_cache=False)
        # After a key rotation the box is not approved, yet nothing is known against it.
        if isinstance(reply, fleet.Refusal) and reply.reason is not Reason.NOT_APPROVED:
            return Failed(call.key, reply.reason)
        return self._without_office(call)

    def _begin_change(self, call: Call, work: do.Work | None) -> None:
        """A change that builds on the customer's template first fetches the latest one."""
        store = self._store
        name = store.confirm_target(call).customer if call.op is Op.CONFIRM else call.customer
        if builds_on_template(call):
            fetch = fleet.Fetch(name, store.epoch or "", cache.digest(store, name), False, call.op)
            self.rpc.ask(call.key, fetch, partial(self._on_fetched, call, work, name))
        else:
            self._send_change(call, work, name)

    def _on_fetched(
        self, call: Call, work: do.Work | None, name: str, reply: fleet.ReplyBody
    ) -> Event | None:
        if isinstance(reply, fleet.Refusal):
            return Failed(call.key, reply.reason)
        if isinstance(reply, fleet.Standing) and not self._store.outbox.is_ahead(name):
            cache.apply_standing(self._store, name, reply)
        try:
            self._send_change(call, work, name)
        except RequestError as error:
            return Failed(call.key, error.reason)
        return None

    def _send_change(self, call: Call, work: do.Work | None, name: str) -> None:
        store, held = self._store, self._store.customers.find(name)
        if held and call.op is Op.ERASE and call.request.signer:  # The reply may never come.
            store.signatures.erase_signer(held, call.request.signer)
        change = office_change(store, call, work, name)
        only_here = bool(held and held.as_of is None) or store.holds_ink(name)
        self.rpc.ask(call.key, change, partial(self._on_committed, call, change, only_here))

    def _on_committed(
        self, call: Call, change: fleet.Change, only_here: bool, reply: fleet.ReplyBody
    ) -> Event:
        if isinstance(reply, fleet.Refusal):
            # An office that has shut the box out does not say what became of an earlier attempt.
            in_doubt = self.rpc.problem is reply.reason and self.rpc.changes_sent(call.key) > 1
            return Failed(call.key, Reason.UNCONFIRMED if in_doubt else reply.reason)
        assert isinstance(reply, fleet.Standing)
        cache.apply_standing(self._store, change.customer, reply, change.template)
        if not (reply.committed or only_here) and call.op is Op.ERASE:
            return Failed(call.key, Reason.NOT_ENROLLED)
        return OfficeAgreed(call.key, change.customer, reply.committed)

    def _without_office(self, call: Call) -> Event:
        """Fall back on the cache. An open question stays open, as a late reply is still better."""
        reason = self.rpc.problem or Reason.OFFICE_UNREACHABLE
        if call.op.spec.is_change or self.cache_expired:
            return Failed(call.key, reason)
        return self._if_usable(call, otherwise=reason, from_cache=True)

    def _if_usable(self, call: Call, *, otherwise: Reason, from_cache: bool) -> Event:
        customer = self._store.customers.find(call.customer)
        reason = obstacle(self._store, call)
        if not customer or customer.stale or reason is Reason.NOT_ENROLLED:
            return Failed(call.key, otherwise)
        return (
            Failed(call.key, reason)
            if reason
            else OfficeAgreed(call.key, call.customer, from_cache=from_cache)
        )
