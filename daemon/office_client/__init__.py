"""The till's side of a chain. Like the desk, it has no thread or socket of its own.

`line` carries questions and their replies. `consultations` are the questions about a running
request, and `upkeep` those that go on in the background. `cache` applies what the office has said.
"""

from collections import deque
from collections.abc import Callable, Iterator

from paraph.daemon.config import OfficeSettings
from paraph.daemon.machine.actions import Keep
from paraph.daemon.machine.events import Input
from paraph.daemon.office_client import cache
from paraph.daemon.office_client.approvals import Consultations
from paraph.daemon.office_client.rpc import Line
from paraph.daemon.office_client.sync import Heartbeat, OutboxSender, Outlet
from paraph.daemon.operations import enrolled
from paraph.daemon.operations import enrolment as learning
from paraph.daemon.store import Store
from paraph.daemon.store.office_state import Copy
from paraph.daemon.wire.answers import Outcome, Response
from paraph.daemon.wire.fleet import Accepted, Change, GoAhead
from paraph.daemon.wire.health import Status
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.requests import Call
from paraph.daemon.wire.topics import Topics


class OfficeClient:
    """After each call, give the machine its `news` before anything else can change the store.

    `decide`, `keep` and `perform` run in the transaction that commits a cleared request's answer,
    and add to it what the office must be told.
    """

    def __init__(
        self,
        settings: OfficeSettings,
        topics: Topics,
        store: Store,
        key: PrivateKey,
        outlet: Outlet,
    ) -> None:
        self._store = store
        self._news: deque[Input] = deque()
        self.line = line = Line(topics, key, settings.public_key, store.clock, outlet)
        self.heartbeat = heartbeat = Heartbeat(settings, store, key.public, line, outlet)
        self.consultations = Consultations(settings, store, line, heartbeat, self._news.append)
        self._courier = OutboxSender(store, line, heartbeat)

    def news(self) -> Iterator[Input]:
        while self._news:
            yield self._news.popleft()

    def keep_up(self, status: Status) -> None:
        """Call it a few times a second, and after each reply."""
        if not self._store.fault:
            self._courier.tend()
            self.heartbeat.tend(status, list(self.consultations.cases))
        self.line.repeat()

    def decide(self, call: Call, work: Callable[[bool], Response]) -> Response:
        store = self._store
        customer = enrolled(store, call.customer)
        known = set(store.customers.fingerprints(customer))
        response = work(self.consultations.cases[call.key].from_cache)
        store.copies.touch(customer)
        for fingerprint in set(store.customers.fingerprints(customer)) - known:
            as_of = cache.known_as_of(store, customer.name)
            store.outbox.add(Accepted(customer.name, as_of, store.clock.unix(), fingerprint))
        return response

    def keep(self, ending: Keep) -> Response:
        store, call = self._store, ending.call
        name, go_ahead = self._go_ahead(call)
        response = learning.keep(store, call, ending.learnt, go_ahead.version)
        customer = enrolled(store, name)
        store.copies.mark(customer, Copy(go_ahead.standing.as_of, stale=False))
        store.copies.touch(customer)
        store.outbox.add(Change(call.key, name, go_ahead.grant, ending.learnt.template))
        return response

    def perform(self, call: Call, work: Callable[[], Response]) -> Response:
        name, go_ahead = self._go_ahead(call)
        response = work()
        if response.outcome is Outcome.DONE:
            self._store.outbox.add(Change(call.key, name, go_ahead.grant, None))
        return response

    def _go_ahead(self, call: Call) -> tuple[str, GoAhead]:
        case = self.consultations.cases[call.key]
        assert case.go_ahead, "only a go-ahead clears a change"
        return case.customer, case.go_ahead
