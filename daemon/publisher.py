"""Everything that the daemon sends, and the outbox that sends each event at least once."""

import logging

import msgspec
from msgspec import Struct

from paraph.daemon.store import Store
from paraph.daemon.wire.answers import Progress, Response
from paraph.daemon.wire.client import Client, Delivered, Message
from paraph.daemon.wire.health import Metrics, Status
from paraph.daemon.wire.requests import Call, Malformed
from paraph.daemon.wire.topics import Topics

EVENT_WINDOW = 10  # half of what paho keeps in flight, so that an answer never queues behind them
CONGESTED_AT = 50
DENIED_PAUSE_S = 10

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, client: Client, topics: Topics, store: Store) -> None:
        self._client, self._topics, self._store = client, topics, store
        self._undelivered: set[int] = set()
        self._events_in_flight: dict[int, int] = {}  # seq by message id, oldest first
        self._next_seq: int | None = None
        self._paused_until_mono = 0.0
        self._status: Status | None = None
        self._denying = False
        self.connected = False
        self.connects = 0
        self.denied = 0
        self.sent_seq = 0

    @property
    def congested(self) -> bool:
        """The broker lags, so no more requests should be taken for now."""
        return len(self._undelivered) >= CONGESTED_AT

    def link_changed(self, connected: bool) -> None:
        self.connected, self._status = connected, None
        self.connects += connected

    def answer(self, to: Call | Malformed, response: Response) -> None:
        self._send(self._topics.response(to.op), response, correlation=to.correlation)

    def report(self, call: Call, progress: Progress) -> None:
        self._send(self._topics.progress, progress, correlation=call.correlation)

    def status(self, status: Status) -> None:
        if self.connected and status != self._status:
            self._status = status
            self._send(self._topics.status, status, retained=True)

    def metrics(self, metrics: Metrics) -> None:
        if self.connected and not self.congested:
            self._send(self._topics.metrics, metrics)

    def ask_office(self, message: Message) -> None:
        """It is not queued while the broker is away: the till asks again, if it still cares."""
        if self.connected and not self.congested:
            self._publish(message)

    def rewind(self, seq: int) -> None:
        self._next_seq = min(seq, self._next_seq or self._store.events.sent_seq + 1)

    def send_events(self) -> None:
        room = EVENT_WINDOW - len(self._events_in_flight)
        if not (self.connected and room) or self._store.clock.mono() < self._paused_until_mono:
            return
        self._next_seq = self._next_seq or self._store.events.sent_seq + 1
        for event in self._store.events.read(self._next_seq, room):
            mid = self._publish(Message(self._topics.event(event.link.type), event.encode()))
            if mid is None:
                return
            self._events_in_flight[mid] = event.link.seq
            self._next_seq = event.link.seq + 1

    def delivered(self, delivery: Delivered) -> None:
        """A broker acknowledges in order, so each event's acknowledgement covers those before."""
        self._undelivered.discard(delivery.mid)
        seq = self._events_in_flight.pop(delivery.mid, None)
        if delivery.denied:
            self.denied += 1
            if not self._denying:
                log.error("the broker denies the daemon's messages: check its ACL")
            self._denying = True
            if seq:
                self.rewind(seq)
                self._events_in_flight.clear()
                self._paused_until_mono = self._store.clock.mono() + DENIED_PAUSE_S
        elif seq:
            self.sent_seq = max(self.sent_seq, seq)

    def _send(
        self, topic: str, body: Struct, *, retained: bool = False, correlation: bytes | None = None
    ) -> None:
        self._publish(Message(topic, msgspec.json.encode(body), retained, correlation))

    def _publish(self, message: Message) -> int | None:
        mid = self._client.publish(message)
        if mid is not None:
            self._undelivered.add(mid)
        return mid
