"""The background work with the office: the heartbeat, and the outbox."""

import math
from functools import partial

from paraph.daemon.config import OfficeSettings
from paraph.daemon.office_client import cache
from paraph.daemon.office_client.rpc import RpcClient
from paraph.daemon.store import Store
from paraph.daemon.wire import fleet
from paraph.daemon.wire.health import DeviceState, Status
from paraph.daemon.wire.reasons import Reason

REFUSED_PAUSE_S = 5
# After these refusals an item stays in the outbox, because an operator can mend their cause.
CURABLE = (Reason.NOT_APPROVED, Reason.REVOKED, Reason.NOT_PERMITTED)


class BackgroundSync:
    def __init__(self, settings: OfficeSettings, store: Store, rpc: RpcClient) -> None:
        self._settings, self._store, self._rpc = settings, store, rpc
        self._sync_due_mono = self._outbox_due_mono = -math.inf
        self._signed_seq: int | None = None
        self._sending: tuple[int, fleet.QuestionBody] | None = None
        self._may_offer = False

    def poll(self, status: Status) -> None:
        """Send what is due. Call this a few times a second, and after each reply."""
        rpc, now_mono = self._rpc, self._store.clock.mono()
        if now_mono >= self._outbox_due_mono:
            self._send_next()
        if not rpc.is_open("sync") and (rpc.has_news or now_mono >= self._sync_due_mono):
            sync, rpc.has_news, self._sync_due_mono = self._sync(status), False, -math.inf
            on_reply = partial(self._on_synced, sync, self._store.events.sent_seq)
            rpc.ask("sync", sync, on_reply)
        rpc.send_due()

    def announce_stop(self, status: Status) -> None:
        """Send a last heartbeat, so that the office need not wait for the silence."""
        self._rpc.ask("sync", self._sync(status), lambda _: None)

    def _sync(self, status: Status) -> fleet.Sync:
        events, key_id = self._store.events, self._rpc.key.public.key_id
        unsigned = events.read(events.signed_seq + 1, fleet.MAX_VOUCHED)
        lost = [each for each in self._store.office.lost_orders() if each not in self._rpc.returned]
        return fleet.Sync(
            epoch=self._store.epoch or "",
            first_seq=events.first_seq(),
            last_seq=events.last_seq,
            vouched=[e.encode() for e in unsigned if e.body is None or e.link.key_id != key_id],
            returned=lost[: fleet.MAX_RETURNED],
            state=status.state,
            reason=status.reason if status.state is DeviceState.UNAVAILABLE else None,
            pad=status.pad.model if status.pad and status.pad.connected else None,
            acknowledged=self._rpc.acknowledged,
        )

    def _on_synced(self, sync: fleet.Sync, sent_seq: int, reply: fleet.ReplyBody) -> None:
        store = self._store
        self._sync_due_mono = store.clock.mono() + self._settings.sync_interval_s
        self._rpc.has_news |= bool(sync.returned)
        if isinstance(reply, fleet.Refusal):
            self._rpc.returned.update(sync.returned)
            self._rpc.acknowledged = reply.acknowledged
        if not isinstance(reply, fleet.Synced):
            return
        store.office.drop_orders(below=0, returned=sync.returned)
        store.events.mark_signed(reply.signed_seq)
        store.cache.evict(keep=self._settings.max_cached)
        if not (store.office.joined_restored or store.office.lost_orders(1)):
            store.resume()
        self._may_offer = reply.may_enrol and not store.restored
        # If the office's count stands still between two heartbeats, the missing events were lost.
        if reply.signed_seq < sent_seq and self._signed_seq in (None, reply.signed_seq):
            self._rpc.publisher.resend_from(reply.signed_seq + 1)
        if sync.vouched and reply.signed_seq != self._signed_seq:
            self._rpc.has_news = True
        self._signed_seq = reply.signed_seq

    def _send_next(self) -> None:
        """Send one item at a time: first the outbox, and then the box's own customers."""
        store, item = self._store, self._store.outbox.first()
        if not item and self._may_offer and (own := store.cache.own_customer()):
            rejections = min(own.rejections, fleet.LOCK_AFTER_REJECTIONS)
            template = store.customers.template(own)
            item = 0, fleet.Offer(own.name, template, rejections, own.locked_by_order)
        if not item:
            self._rpc.withdraw("outbox")
        elif item != self._sending or not self._rpc.is_open("outbox"):
            self._rpc.ask("outbox", item[1], partial(self._on_delivered, *item))
        self._sending = item

    def _on_delivered(self, row: int, item: fleet.QuestionBody, reply: fleet.ReplyBody) -> None:
        store = self._store
        if isinstance(reply, fleet.Refusal) and reply.reason in CURABLE:
            self._outbox_due_mono = store.clock.mono() + REFUSED_PAUSE_S
            return
        store.outbox.remove(row)
        if not isinstance(item, fleet.Offer | fleet.Change) or store.outbox.is_ahead(item.customer):
            return
        if isinstance(reply, fleet.Standing):
            cache.apply_standing(store, item.customer, reply, item.template)
        elif item.template and (customer := store.customers.find(item.customer)):
            store.customers.update(customer, as_of=None, stale=False)
