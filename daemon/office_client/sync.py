"""The background work with the office: the heartbeat fetches orders, and the outbox is sent."""

import logging
import math
from functools import partial

from paraph.daemon.config import OfficeSettings
from paraph.daemon.office_client import cache
from paraph.daemon.office_client.rpc import RpcClient
from paraph.daemon.publisher import Publisher
from paraph.daemon.store import Store
from paraph.daemon.store.office import CacheEntry
from paraph.daemon.wire import fleet
from paraph.daemon.wire.health import Status
from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.reasons import Reason

SYNC_TIMEOUT_S = 30  # A heartbeat is then sent afresh, so no reply is older than this.
NOTE_CONTACT_EVERY_S = 600  # Storing it at each heartbeat would wear the card.
REFUSED_PAUSE_S = 5

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(
        self,
        settings: OfficeSettings,
        store: Store,
        key: PublicKey,
        rpc: RpcClient,
        publisher: Publisher,
    ) -> None:
        self._settings, self._store, self._key = settings, store, key
        self._rpc, self._publisher = rpc, publisher
        self._nonce: str | None = None
        self._ticket = ""
        self._asked_mono = self._due_mono = self._synced_mono = -math.inf
        self._signed_seq: int | None = None
        self._problem: Reason | None = Reason.INTERNAL  # This gets the first state logged.
        self.may_offer = False

    @property
    def since_sync_s(self) -> float:
        """How long ago the box last knew that it had every order."""
        in_memory_s = self._store.clock.mono() - self._synced_mono
        return min(in_memory_s, self._store.office.since_sync_s)

    def poll(self, status: Status, claims: list[str]) -> None:
        now_mono = self._store.clock.mono()
        if self._rpc.is_open(self._nonce):
            if now_mono < self._asked_mono + SYNC_TIMEOUT_S:
                return
            self._rpc.withdraw(self._nonce)
            self._log(Reason.OFFICE_UNREACHABLE)
        elif now_mono < self._due_mono:
            return
        self._asked_mono, self._due_mono = now_mono, now_mono + self._settings.sync_interval_s
        sync = self._sync(status, claims)
        self._nonce = self._rpc.ask(
            sync, partial(self._on_reply, sync, self._store.events.sent_seq)
        )

    def refused(self, reason: Reason) -> None:
        """A revoked box deletes its cache. If it is approved again, it fetches templates anew."""
        self.may_offer = False
        self._log(reason)
        if reason is Reason.REVOKED:
            with self._store.transaction():
                self._store.office.set_revoked(True)
                if self._store.cache.evict(keep=0):
                    self._store.scrub_after_commit()

    def _sync(self, status: Status, claims: list[str]) -> fleet.Sync:
        store = self._store
        unsigned = store.events.read(store.events.signed_seq + 1, fleet.MAX_VOUCHED)
        return fleet.Sync(
            ticket=self._ticket,
            cursor=store.office.cursor,
            epoch=store.epoch or "",
            first_seq=store.events.first_seq(),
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

    def _on_reply(self, sync: fleet.Sync, sent_seq: int, reply: fleet.Reply) -> None:
        if isinstance(reply, fleet.Refusal):
            self.refused(reply.reason)
        if not isinstance(reply, fleet.Orders):
            return
        self._apply(reply)
        self._log(None)
        self._rpc.hurry()
        self._ticket = reply.ticket
        self.may_offer = reply.may_change and reply.complete and not self._store.restored
        if reply.complete:
            self._synced_mono = self._asked_mono
        # If the office's count stands still between two heartbeats, the missing events were lost.
        if reply.signed_seq < sent_seq and self._signed_seq in (None, reply.signed_seq):
            self._publisher.resend_from(reply.signed_seq + 1)
        vouching = sync.vouched and reply.signed_seq != self._signed_seq
        self._signed_seq = reply.signed_seq
        if reply.again or reply.orders or vouching:
            self._due_mono = -math.inf

    def _apply(self, reply: fleet.Orders) -> None:
        store = self._store
        with store.transaction():
            for order in reply.orders:
                cache.apply_order(store, order)
            store.office.advance(reply.cursor)
            store.office.set_revoked(False)
            store.events.mark_signed(reply.signed_seq)
            store.cache.evict(keep=self._settings.max_cached)
            if reply.complete:
                if not store.office.joined_restored:
                    store.resume()
                if store.office.since_sync_s > NOTE_CONTACT_EVERY_S:
                    store.office.mark_heard(store.clock.mono() - self._asked_mono)

    def _log(self, problem: Reason | None) -> None:
        if problem != self._problem:
            self._problem = problem
            message = problem.message if problem else "in touch"
            log.log(logging.WARNING if problem else logging.INFO, "office: %s", message)


class OutboxSender:
    """Sends one item at a time: first the outbox, then customers from before the office."""

    def __init__(self, store: Store, rpc: RpcClient, heartbeat: Heartbeat) -> None:
        self._store, self._rpc, self._heartbeat = store, rpc, heartbeat
        self._nonce: str | None = None
        self._sending_row: int | None = None
        self._paused_until_mono = -math.inf

    def poll(self) -> None:
        store = self._store
        row, item = store.outbox.first() or (None, None)
        if self._rpc.is_open(self._nonce):
            if row == self._sending_row:
                return
            self._rpc.withdraw(self._nonce)  # It was erased, or another item is more urgent.
        elif store.clock.mono() < self._paused_until_mono and row == self._sending_row:
            return
        self._sending_row = row
        if row and item:
            self._nonce = self._rpc.ask(item, partial(self._delivered, row, item))
        elif self._heartbeat.may_offer and (own := store.cache.own_customer()):
            rejections = min(own.rejections, fleet.LOCK_AFTER_REJECTIONS)
            offer = fleet.Offer(
                own.name, store.customers.template(own), rejections, own.locked_by_order
            )
            self._nonce = self._rpc.ask(offer, partial(self._offered, own.name))

    def _delivered(self, row: int, item: fleet.Change | fleet.Accepted, reply: fleet.Reply) -> None:
        store = self._store
        if not (receipt := self._receipt(reply)):
            return
        with store.transaction():
            removed, customer = store.outbox.remove(row), store.customers.find(item.customer)
            if removed and isinstance(item, fleet.Change) and not receipt.kept:
                log.warning("the office has set aside the change of request %s", item.request)
                if customer and item.template:
                    cache.mark_stale(store, customer, cache.known_as_of(store, customer.name))

    def _offered(self, name: str, reply: fleet.Reply) -> None:
        store = self._store
        if not (receipt := self._receipt(reply)):
            return
        with store.transaction():
            customer = store.customers.find(name)
            if not customer or store.cache.of(customer).as_of is not None:
                return
            if receipt.kept:
                template = store.customers.template(customer)
                store.customers.set_template(customer, template, receipt.version)
                store.cache.mark(customer, CacheEntry(store.office.cursor, stale=False))
            else:
                cache.mark_stale(store, customer, store.office.cursor)

    def _receipt(self, reply: fleet.Reply) -> fleet.Receipt | None:
        if isinstance(reply, fleet.Receipt):
            return reply
        self._paused_until_mono = self._store.clock.mono() + REFUSED_PAUSE_S
        return None
