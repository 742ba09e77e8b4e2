"""What goes on between requests: the heartbeat that fetches orders, and the outbox's courier."""

import logging
import math
from functools import partial
from typing import Protocol

from paraph.daemon.config import OfficeSettings
from paraph.daemon.office_client import cache
from paraph.daemon.office_client.rpc import Line, Wire
from paraph.daemon.operations.admin import declare_up_to_date
from paraph.daemon.store import Store
from paraph.daemon.store.office_state import Copy
from paraph.daemon.wire.fleet import (
    LOCK_AFTER_REJECTIONS,
    MAX_VOUCHED,
    Accepted,
    Change,
    Offer,
    Orders,
    Receipt,
    Refusal,
    Reply,
    Sync,
)
from paraph.daemon.wire.health import Status
from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.reasons import Reason

SYNC_PATIENCE_S = 30  # then it is asked afresh, so that a reply is never older than this
NOTE_CONTACT_EVERY_S = 600  # and not at each heartbeat, to spare the card
REFUSED_PAUSE_S = 5

log = logging.getLogger(__name__)


class Outlet(Wire, Protocol):
    def rewind(self, seq: int) -> None: ...


class Heartbeat:
    def __init__(
        self, settings: OfficeSettings, store: Store, key: PublicKey, line: Line, outlet: Outlet
    ) -> None:
        self._settings, self._store, self._key = settings, store, key
        self._line, self._outlet = line, outlet
        self._nonce: str | None = None
        self._ticket = ""
        self._asked_mono = self._due_mono = self._heard_mono = -math.inf
        self._signed_seq: int | None = None
        self._trouble: Reason | None = Reason.INTERNAL  # so that the first state is logged
        self.may_offer = False

    @property
    def unheard_s(self) -> float:
        """How long ago the till last knew that it had every order."""
        in_memory_s = self._store.clock.mono() - self._heard_mono
        return min(in_memory_s, self._store.membership.unheard_s)

    def tend(self, status: Status, claims: list[str]) -> None:
        now_mono = self._store.clock.mono()
        if self._line.is_open(self._nonce):
            if now_mono < self._asked_mono + SYNC_PATIENCE_S:
                return
            self._line.withdraw(self._nonce)
            self._log(Reason.OFFICE_UNREACHABLE)
        elif now_mono < self._due_mono:
            return
        self._asked_mono, self._due_mono = now_mono, now_mono + self._settings.sync_interval_s
        sync = self._sync(status, claims)
        self._nonce = self._line.ask(sync, partial(self._hear, sync, self._store.events.sent_seq))

    def refused(self, reason: Reason) -> None:
        """A revoked box gives up its copies. Should it be approved again, it fetches them anew."""
        self.may_offer = False
        self._log(reason)
        if reason is Reason.REVOKED:
            with self._store.transaction():
                self._store.membership.set_revoked(True)
                if self._store.copies.evict(keep=0):
                    self._store.scrub_after_commit()

    def _sync(self, status: Status, claims: list[str]) -> Sync:
        store = self._store
        unsigned = store.events.read(store.events.signed_seq + 1, MAX_VOUCHED)
        oldest = store.events.read(1, limit=1)
        return Sync(
            ticket=self._ticket,
            cursor=store.membership.cursor,
            epoch=store.epoch or "",
            first_seq=oldest[0].link.seq if oldest else store.events.last_seq + 1,
            last_seq=store.events.last_seq,
            vouched=[
                event.encode()
                for event in unsigned
                if event.body is None or event.link.key_id != self._key.key_id
            ],
            claims=[*claims, *store.outbox.requests()],
            state=status.state,
            reason=status.reason,
            pad=status.pad.model if status.pad and status.pad.connected else None,
        )

    def _hear(self, sync: Sync, sent_seq: int, reply: Reply) -> None:
        if isinstance(reply, Refusal):
            self.refused(reply.reason)
        if not isinstance(reply, Orders):
            return
        self._obey(reply)
        self._log(None)
        self._line.hurry()
        self._ticket = reply.ticket
        self.may_offer = reply.may_change and reply.complete and not self._store.restored
        if reply.complete:
            self._heard_mono = self._asked_mono
        # Events that are merely slow move the office on between two heartbeats. Lost ones do not.
        if reply.signed_seq < sent_seq and self._signed_seq in (None, reply.signed_seq):
            self._outlet.rewind(reply.signed_seq + 1)
        vouching = sync.vouched and reply.signed_seq != self._signed_seq
        self._signed_seq = reply.signed_seq
        if reply.again or reply.orders or vouching:
            self._due_mono = -math.inf

    def _obey(self, reply: Orders) -> None:
        store = self._store
        with store.transaction():
            for order in reply.orders:
                cache.carry_out(store, order)
            store.membership.advance(reply.cursor)
            store.membership.set_revoked(False)
            store.events.mark_signed(reply.signed_seq)
            store.copies.evict(keep=self._settings.max_cached)
            if reply.complete:
                if not store.membership.joined_restored:
                    declare_up_to_date(store)
                if store.membership.unheard_s > NOTE_CONTACT_EVERY_S:
                    store.membership.mark_heard(store.clock.mono() - self._asked_mono)

    def _log(self, trouble: Reason | None) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            message = trouble.message if trouble else "in touch"
            log.log(logging.WARNING if trouble else logging.INFO, "office: %s", message)


class OutboxSender:
    """Takes one thing at a time to the office: the outbox first, then the till's own customers."""

    def __init__(self, store: Store, line: Line, heartbeat: Heartbeat) -> None:
        self._store, self._line, self._heartbeat = store, line, heartbeat
        self._nonce: str | None = None
        self._carrying: int | None = None  # the outbox's row
        self._paused_until_mono = -math.inf

    def tend(self) -> None:
        store = self._store
        row, item = store.outbox.first() or (None, None)
        if self._line.is_open(self._nonce):
            if row == self._carrying:
                return
            self._line.withdraw(self._nonce)  # it was erased, or something is more urgent
        elif store.clock.mono() < self._paused_until_mono and row == self._carrying:
            return
        self._carrying = row
        if row and item:
            self._nonce = self._line.ask(item, partial(self._delivered, row, item))
        elif self._heartbeat.may_offer and (own := store.copies.own_customer()):
            rejections = min(own.rejections, LOCK_AFTER_REJECTIONS)
            offer = Offer(own.name, store.customers.template(own), rejections)
            self._nonce = self._line.ask(offer, partial(self._offered, own.name))

    def _delivered(self, row: int, item: Change | Accepted, reply: Reply) -> None:
        store = self._store
        if not (receipt := self._receipt(reply)):
            return
        with store.transaction():
            removed, customer = store.outbox.remove(row), store.customers.find(item.customer)
            if removed and isinstance(item, Change) and not receipt.kept:
                log.warning("the office has set aside the change of request %s", item.request)
                if customer and item.template:
                    cache.outdate(store, customer, cache.known_as_of(store, customer.name))

    def _offered(self, name: str, reply: Reply) -> None:
        store = self._store
        if not (receipt := self._receipt(reply)):
            return
        with store.transaction():
            customer = store.customers.find(name)
            if not customer or store.copies.of(customer).as_of is not None:
                return
            if receipt.kept:
                template = store.customers.template(customer)
                store.customers.set_template(customer, template, receipt.version)
                store.copies.mark(customer, Copy(store.membership.cursor, stale=False))
            else:
                cache.outdate(store, customer, store.membership.cursor)

    def _receipt(self, reply: Reply) -> Receipt | None:
        if isinstance(reply, Receipt):
            return reply
        self._paused_until_mono = self._store.clock.mono() + REFUSED_PAUSE_S
        return None
