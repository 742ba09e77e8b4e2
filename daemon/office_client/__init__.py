"""The box's side of the protocol with the office.

`rpc` sends questions and matches their replies. `request_checks` asks about a running request,
`sync` fetches orders and empties the outbox, and `cache` applies what the office has said.
"""

from collections.abc import Callable

from paraph.daemon.config import OfficeSettings
from paraph.daemon.machine import actions as do
from paraph.daemon.machine.events import Event
from paraph.daemon.office_client import cache
from paraph.daemon.office_client.request_checks import RequestChecks
from paraph.daemon.office_client.rpc import RpcClient
from paraph.daemon.office_client.sync import Heartbeat, OutboxSender
from paraph.daemon.publisher import Publisher
from paraph.daemon.store import Store
from paraph.daemon.store.office import CacheEntry
from paraph.daemon.wire.answers import Outcome, Response
from paraph.daemon.wire.envelope import OpenedEnvelope
from paraph.daemon.wire.fleet import Accepted, Change
from paraph.daemon.wire.health import Status
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.requests import Call
from paraph.daemon.wire.topics import Topics


class OfficeClient:
    """Give the state machine the returned events before anything else can change the store."""

    def __init__(
        self,
        settings: OfficeSettings,
        topics: Topics,
        store: Store,
        key: PrivateKey,
        publisher: Publisher,
    ) -> None:
        self._store = store
        self.rpc = rpc = RpcClient(topics, key, settings.public_key, store.clock, publisher)
        self.heartbeat = heartbeat = Heartbeat(settings, store, key.public, rpc, publisher)
        self._checks = RequestChecks(settings, store, rpc, heartbeat)
        self._outbox = OutboxSender(store, rpc, heartbeat)

    def perform(self, action: do.OfficeAction) -> list[Event]:
        if isinstance(action, do.AskOfficeEarly):
            self._checks.begin_early(action.call)
        else:
            self._checks.begin_final(action.work)
        return self._checks.take_events()

    def poll(self, reply: OpenedEnvelope | None) -> list[Event]:
        """Take in a reply if there is one, and act on the deadlines that are due."""
        if reply:
            self.rpc.deliver(reply)
        self._checks.poll()
        return self._checks.take_events()

    def sync(self, status: Status) -> None:
        """Send what is due. Call this a few times a second, and after each reply."""
        if not self._store.fault:
            self._outbox.poll()
            self.heartbeat.poll(status, list(self._checks.running))
        self.rpc.repeat()

    def forget(self, call: Call) -> None:
        self._checks.close(call)

    def run_handler(self, work: do.Work, handler: Callable[..., Response]) -> Response:
        """Run a handler that the office has agreed to, and queue what the office must be told."""
        store, check = self._store, self._checks.running[work.call.key]
        name, template = check.customer, None
        if isinstance(work, do.Decide):
            return self._decide(name, lambda: handler(from_cache=check.from_cache))
        assert check.go_ahead, "a change is carried out only after a go-ahead"
        if isinstance(work, do.SaveTemplate):
            response, template = handler(version=check.go_ahead.version), work.result.template
            customer = store.customers.require(name)
            store.cache.mark(customer, CacheEntry(check.go_ahead.standing.as_of, stale=False))
            store.cache.touch(customer)
        else:
            response = handler()
        if response.outcome is Outcome.DONE:
            store.outbox.add(Change(work.call.key, name, check.go_ahead.grant, template))
        return response

    def _decide(self, name: str, handler: Callable[[], Response]) -> Response:
        store = self._store
        customer = store.customers.require(name)
        known = set(store.customers.fingerprints(customer))
        response = handler()
        store.cache.touch(customer)
        for fingerprint in set(store.customers.fingerprints(customer)) - known:
            as_of = cache.known_as_of(store, name)
            store.outbox.add(Accepted(name, as_of, store.clock.unix(), fingerprint))
        return response
