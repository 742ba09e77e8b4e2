"""Asks the office about a running request, and tells the machine whether it may go on.

A request at the pad is asked about twice. The enquiry, while the customer signs, fetches the
template or ends a hopeless request early. The consultation, once they have signed, is the one that
counts. It is skipped only if the enquiry has shown the office to be out of reach.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from paraph.daemon.config import OfficeSettings
from paraph.daemon.machine.actions import Held, Keep
from paraph.daemon.machine.events import Cleared, Failed, Fetched, Input
from paraph.daemon.office_client import cache
from paraph.daemon.office_client.rpc import Line
from paraph.daemon.office_client.sync import Heartbeat
from paraph.daemon.operations import Denied
from paraph.daemon.operations import enrolment as learning
from paraph.daemon.store import Store
from paraph.daemon.store.database import StoreError
from paraph.daemon.wire.fleet import Claim, Fetch, GoAhead, Refusal, Reply, Standing
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call

ASK_AGAIN_S = 0.2  # after a reply that a change in flight has made useless


@dataclass
class Case:
    call: Call
    customer: str
    final: bool = False  # the consultation, and no longer the enquiry
    based_on: int | None = None
    nonce: str | None = None
    deadline_mono: float = math.inf
    again_mono: float = math.inf
    hindrance: Reason = Reason.OFFICE_UNREACHABLE  # to give, should the deadline come
    informed: bool = False  # the office has replied about this request
    from_cache: bool = False  # it has been given up on
    go_ahead: GoAhead | None = None


class Consultations:
    def __init__(
        self,
        settings: OfficeSettings,
        store: Store,
        line: Line,
        heartbeat: Heartbeat,
        post: Callable[[Input], object],
    ) -> None:
        self._settings, self._store, self._line = settings, store, line
        self._heartbeat, self._post = heartbeat, post
        self.cases: dict[str, Case] = {}

    def enquire(self, call: Call) -> None:
        case = self.cases[call.key] = Case(call, call.customer)
        self._attempt(case, self._begin)

    def consult(self, ending: Held) -> None:
        case = self.cases.setdefault(ending.call.key, Case(ending.call, ending.call.customer))
        case.final = True
        case.based_on = ending.learnt.based_on if isinstance(ending, Keep) else None
        self._attempt(case, self._give_up if case.from_cache else self._begin)

    def close(self, call: Call) -> None:
        if case := self.cases.pop(call.key, None):
            self._line.withdraw(case.nonce)

    def tend(self) -> None:
        now_mono = self._store.clock.mono()
        for case in self.cases.values():
            if now_mono >= case.deadline_mono:
                self._attempt(case, self._give_up)
            elif now_mono >= case.again_mono:
                self._attempt(case, self._ask)

    def _attempt(self, case: Case, work: Callable[[Case], None]) -> None:
        try:
            work(case)
        except Denied as denial:
            self._post(Failed(case.call.key, Reason.from_code(denial.code)))
        except StoreError as error:
            self._post(Failed(case.call.key, error.reason))

    def _begin(self, case: Case) -> None:
        if case.call.op is Op.CONFIRM:
            case.customer = learning.confirmable(self._store, case.call).customer.name
        case.deadline_mono = self._store.clock.mono() + self._settings.timeout_s
        case.hindrance = Reason.OFFICE_UNREACHABLE
        self._ask(case)

    def _ask(self, case: Case) -> None:
        call, store = case.call, self._store
        question: Fetch | Claim = Claim(call.key, call.op, case.customer, case.final, case.based_on)
        if call.op is Op.VERIFY:
            version, digest = cache.copy_held(store, case.customer)
            question = Fetch(case.customer, version, store.epoch or "", not case.informed, digest)
        self._line.withdraw(case.nonce)
        case.again_mono = math.inf
        case.nonce = self._line.ask(
            question, lambda reply: self._attempt(case, partial(self._hear, reply))
        )

    def _hear(self, reply: Reply, case: Case) -> None:
        store = self._store
        if isinstance(reply, Refusal):
            self._refused(case, reply.reason)
            return
        standing = reply.standing if isinstance(reply, GoAhead) else reply
        if not isinstance(standing, Standing):
            raise Denied(Reason.INTERNAL)
        overtaken = standing.as_of < cache.known_as_of(store, case.customer)
        if overtaken or store.outbox.has_change(case.customer):
            self._refused(case, Reason.CHANGING)
            return
        with store.transaction():
            cache.follow(store, case.customer, standing)
        case.deadline_mono, case.informed, case.from_cache = math.inf, True, False
        case.go_ahead = reply if isinstance(reply, GoAhead) else None
        if case.call.op is Op.ENROL and store.customers.find(case.customer):
            raise Denied(Reason.ALREADY_ENROLLED)  # here, from before the till had this office
        self._go_on(case, Reason.NOT_ENROLLED)

    def _refused(self, case: Case, reason: Reason) -> None:
        case.hindrance = reason
        if reason is Reason.CHANGING:
            now_mono = self._store.clock.mono()
            case.again_mono, case.from_cache = now_mono + ASK_AGAIN_S, False
            case.deadline_mono = min(case.deadline_mono, now_mono + self._settings.timeout_s)
        elif reason is Reason.NOT_APPROVED:  # as after a rotation: nothing is known against the box
            self._give_up(case)
        else:
            if reason is Reason.REVOKED:
                self._heartbeat.refused(reason)
            raise Denied(reason)

    def _give_up(self, case: Case) -> None:
        """The question stays open, as a late reply is still better than the cache."""
        store = self._store
        if store.membership.revoked:
            raise Denied(Reason.REVOKED)
        changing_elsewhere = case.hindrance is Reason.CHANGING and not store.outbox.has_change(
            case.customer
        )
        too_old = self._heartbeat.unheard_s > self._settings.max_cache_age_hours * 3600
        if case.call.op is not Op.VERIFY or changing_elsewhere or (too_old and not case.informed):
            raise Denied(case.hindrance)
        case.deadline_mono, case.from_cache = math.inf, True
        self._go_on(case, case.hindrance)

    def _go_on(self, case: Case, if_absent: Reason) -> None:
        call = case.call
        if call.op is Op.VERIFY:
            customer = cache.usable(self._store, case.customer)
            if not customer or customer.locked:
                raise Denied(Reason.LOCKED if customer else if_absent)
        if case.final:
            self._post(Cleared(call.key))
        elif call.op is Op.VERIFY:
            self._post(Fetched(call.key))
