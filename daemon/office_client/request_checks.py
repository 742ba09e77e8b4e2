"""Asks the office about a running request, and tells the state machine whether it may go on.

A request at the pad is checked twice. The early check, while the customer signs, fetches the
template or ends a hopeless request. The final check, once they have signed, is the one that counts.
It is skipped only if the early check has shown that the office is out of reach.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from paraph.daemon.config import OfficeSettings
from paraph.daemon.machine.actions import SaveTemplate, Work
from paraph.daemon.machine.events import Event, Failed, OfficeAgreed, TemplateFetched
from paraph.daemon.office_client import cache
from paraph.daemon.office_client.rpc import RpcClient
from paraph.daemon.office_client.sync import Heartbeat
from paraph.daemon.store import Store
from paraph.daemon.wire.fleet import Claim, Fetch, GoAhead, Refusal, Reply, Standing
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.daemon.wire.requests import Call

ASK_AGAIN_S = 0.2  # This is the pause while another change to the customer is on its way.


@dataclass
class RequestCheck:
    call: Call
    customer: str
    final: bool = False
    based_on: int | None = None
    nonce: str | None = None
    deadline_mono: float = math.inf
    again_mono: float = math.inf
    timeout_reason: Reason = Reason.OFFICE_UNREACHABLE
    informed: bool = False  # The office has replied about this request.
    from_cache: bool = False  # The box has stopped waiting for the office.
    go_ahead: GoAhead | None = None


class RequestChecks:
    def __init__(
        self, settings: OfficeSettings, store: Store, rpc: RpcClient, heartbeat: Heartbeat
    ) -> None:
        self._settings, self._store, self._rpc = settings, store, rpc
        self._heartbeat = heartbeat
        self._events: list[Event] = []
        self.running: dict[str, RequestCheck] = {}

    def begin_early(self, call: Call) -> None:
        check = self.running[call.key] = RequestCheck(call, call.customer)
        self._attempt(check, self._begin)

    def begin_final(self, work: Work) -> None:
        check = self.running.setdefault(work.call.key, RequestCheck(work.call, work.call.customer))
        check.final = True
        check.based_on = work.result.based_on if isinstance(work, SaveTemplate) else None
        self._attempt(check, self._give_up if check.from_cache else self._begin)

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def close(self, call: Call) -> None:
        if check := self.running.pop(call.key, None):
            self._rpc.withdraw(check.nonce)

    def poll(self) -> None:
        now_mono = self._store.clock.mono()
        for check in self.running.values():
            if now_mono >= check.deadline_mono:
                self._attempt(check, self._give_up)
            elif now_mono >= check.again_mono:
                self._attempt(check, self._ask)

    def _attempt(self, check: RequestCheck, work: Callable[[RequestCheck], None]) -> None:
        try:
            work(check)
        except RequestError as error:
            self._events.append(Failed(check.call.key, error.reason))

    def _begin(self, check: RequestCheck) -> None:
        if check.call.op is Op.CONFIRM:
            check.customer = self._store.signatures.require_confirmable(check.call).customer.name
        check.deadline_mono = self._store.clock.mono() + self._settings.timeout_s
        check.timeout_reason = Reason.OFFICE_UNREACHABLE
        self._ask(check)

    def _ask(self, check: RequestCheck) -> None:
        call, store = check.call, self._store
        question: Fetch | Claim = Claim(
            call.key, call.op, check.customer, check.final, check.based_on
        )
        if call.op is Op.VERIFY:
            version, digest = cache.copy_held(store, check.customer)
            question = Fetch(check.customer, version, store.epoch or "", not check.informed, digest)
        self._rpc.withdraw(check.nonce)
        check.again_mono = math.inf
        check.nonce = self._rpc.ask(
            question, lambda reply: self._attempt(check, partial(self._on_reply, reply))
        )

    def _on_reply(self, reply: Reply, check: RequestCheck) -> None:
        store = self._store
        if isinstance(reply, Refusal):
            self._refused(check, reply.reason)
            return
        standing = reply.standing if isinstance(reply, GoAhead) else reply
        if not isinstance(standing, Standing):
            raise RequestError(Reason.INTERNAL)
        overtaken = standing.as_of < cache.known_as_of(store, check.customer)
        if overtaken or store.outbox.has_change(check.customer):
            self._refused(check, Reason.CHANGING)
            return
        with store.transaction():
            cache.apply_standing(store, check.customer, standing)
        check.deadline_mono, check.informed, check.from_cache = math.inf, True, False
        check.go_ahead = reply if isinstance(reply, GoAhead) else None
        if check.call.op is Op.ENROL and store.customers.find(check.customer):
            raise RequestError(
                Reason.ALREADY_ENROLLED
            )  # The box enrolled them before it had this office.
        self._proceed(check, Reason.NOT_ENROLLED)

    def _refused(self, check: RequestCheck, reason: Reason) -> None:
        check.timeout_reason = reason
        if reason is Reason.CHANGING:
            now_mono = self._store.clock.mono()
            check.again_mono, check.from_cache = now_mono + ASK_AGAIN_S, False
            check.deadline_mono = min(check.deadline_mono, now_mono + self._settings.timeout_s)
        elif reason is Reason.NOT_APPROVED:  # After a key rotation, the cache may still decide.
            self._give_up(check)
        else:
            if reason is Reason.REVOKED:
                self._heartbeat.refused(reason)
            raise RequestError(reason)

    def _give_up(self, check: RequestCheck) -> None:
        """Fall back on the cache. The question stays open, as a late reply is still better."""
        store = self._store
        if store.office.revoked:
            raise RequestError(Reason.REVOKED)
        changing_elsewhere = (
            check.timeout_reason is Reason.CHANGING and not store.outbox.has_change(check.customer)
        )
        too_old = self._heartbeat.since_sync_s > self._settings.max_cache_age_hours * 3600
        if check.call.op is not Op.VERIFY or changing_elsewhere or (too_old and not check.informed):
            raise RequestError(check.timeout_reason)
        check.deadline_mono, check.from_cache = math.inf, True
        self._proceed(check, check.timeout_reason)

    def _proceed(self, check: RequestCheck, if_absent: Reason) -> None:
        call = check.call
        if call.op is Op.VERIFY:
            customer = cache.usable(self._store, check.customer)
            if not customer or customer.locked:
                raise RequestError(Reason.LOCKED if customer else if_absent)
        if check.final:
            self._events.append(OfficeAgreed(call.key))
        elif call.op is Op.VERIFY:
            self._events.append(TemplateFetched(call.key))
