"""Sends all of the daemon's MQTT messages, and each stored event at least once."""

import logging
import math

import msgspec
from msgspec import Struct

from paraph.daemon.store import Store
from paraph.daemon.wire.answers import Progress, Response
from paraph.daemon.wire.client import Client, Delivered, Message, Oversize
from paraph.daemon.wire.health import Metrics, Status
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call, Malformed
from paraph.daemon.wire.topics import Topics

# This is half of the client's most in flight, so that an answer seldom queues behind events.
EVENT_WINDOW = 10
# A broker drops what a slow subscriber leaves in its queue: mosquitto does past 1,000 messages.
EVENTS_A_SECOND = 100
EVENT_BURST = 500
CONGESTED_AT = 50
DENIED_PAUSE_S = 10

log = logging.getLogger(__name__)


class _Asker(Struct, frozen=True):
    """Just enough of a request to address another answer to it."""

    op: str
    request_id: str | None
    correlation: bytes | None


class Publisher:
    def __init__(self, client: Client, topics: Topics, store: Store) -> None:
        self._client, self._topics, self._store = client, topics, store
        self._undelivered: set[int] = set()
        self._seq_by_mid: dict[int, int] = {}  # These events are not yet acknowledged.
        self._asker_by_mid: dict[int, _Asker] = {}  # These answers may yet prove too large.
        self._next_seq: int | None = None
        self._resending = range(0)
        self._paused_until_mono = self._paced_mono = -math.inf
        self._status: Status | None = None
        self._denying = False
        self.connected = False
        self.connects = 0
        self.denied = 0
        self.sent_seq = 0

    @property
    def congested(self) -> bool:
        """Whether the broker lags so much that no more requests should be taken for now."""
        return len(self._undelivered) >= CONGESTED_AT

    def set_connected(self, connected: bool) -> None:
        self.connected, self._status = connected, None
        self.connects += connected

    def answer(self, to: Call | Malformed, response: Response) -> None:
        mid = self._send(self._topics.response(to.op), response, correlation=to.correlation)
        if mid is not None:
            self._asker_by_mid[mid] = _Asker(
                op=to.op, request_id=response.request_id, correlation=to.correlation
            )

    def progress(self, call: Call, progress: Progress) -> None:
        """A live picture is not worth queueing for a broker that is away or behind."""
        if progress.image is None or (self.connected and not self.congested):
            self._send(self._topics.progress, progress, correlation=call.correlation)

    def status(self, status: Status) -> None:
        if self.connected and status != self._status:
            self._status = status
            self._send(self._topics.status, status, retained=True)

    def metrics(self, metrics: Metrics) -> None:
        if self.connected and not self.congested:
            self._send(self._topics.metrics, metrics)

    def ask_office(self, message: Message) -> bool:
        """Return whether it was sent. It is not queued while the broker is away."""
        return self.connected and not self.congested and self._publish(message) is not None

    def resend_from(self, seq: int) -> None:
        """Send the events from `seq` on again. New events go first meanwhile."""
        first = min(seq, self._resending.start) if self._resending else seq
        self._resending = range(first, self._next_seq or self._store.events.sent_seq + 1)

    def send_events(self) -> None:
        now_mono = self._store.clock.mono()
        if not self.connected or now_mono < self._paused_until_mono:
            return
        self._next_seq = self._send_from(self._next_seq or self._store.events.sent_seq + 1)
        if resending := self._resending:
            self._resending = range(
                self._send_from(resending.start, resending.stop), resending.stop
            )

    def _send_from(self, seq: int, stop: float = math.inf) -> int:
        """Send as many events as the window and the pace allow, and return the next number."""
        now_mono = self._store.clock.mono()
        self._paced_mono = max(self._paced_mono, now_mono - EVENT_BURST / EVENTS_A_SECOND)
        allowed = int((now_mono - self._paced_mono) * EVENTS_A_SECOND)
        room = min(EVENT_WINDOW - len(self._seq_by_mid), allowed)
        for event in self._store.events.read(seq, room) if room > 0 else ():
            if event.link.seq >= stop:
                return event.link.seq
            mid = self._publish(Message(self._topics.event(event.link.type), event.encode()))
            if mid is None:
                break
            self._seq_by_mid[mid], seq = event.link.seq, event.link.seq + 1
            self._paced_mono += 1 / EVENTS_A_SECOND
        return seq

    def delivered(self, delivery: Delivered) -> None:
        """A broker acknowledges in order, so each event's acknowledgement covers those before."""
        self._undelivered.discard(delivery.mid)
        seq = self._seq_by_mid.pop(delivery.mid, None)
        asker = self._asker_by_mid.pop(delivery.mid, None)
        if asker and delivery.oversize:
            self._answer_too_large(asker, delivery.oversize)
        if delivery.denied:
            self.denied += 1
            if not self._denying:
                log.error("the broker denies the daemon's messages: check its ACL")
            self._denying = True
        if seq and (delivery.denied or delivery.oversize):
            # Skipping the event would leave a gap in the chain, so it waits for the broker's admin.
            self._next_seq = min(seq, self._next_seq or seq)
            self._seq_by_mid.clear()
            self._paused_until_mono = self._store.clock.mono() + DENIED_PAUSE_S
        elif seq:
            self.sent_seq = max(self.sent_seq, seq)

    def _answer_too_large(self, asker: _Asker, oversize: Oversize) -> None:
        """Send an error instead. It has no proof, because the stored answer still stands."""
        response = Response.failure(
            op=asker.op,
            request_id=asker.request_id,
            reason=Reason.TOO_LARGE,
            message=f"The answer has {oversize}. Raise that limit, and repeat the request.",
        )
        self._send(self._topics.response(asker.op), response, correlation=asker.correlation)

    def _send(
        self, topic: str, body: Struct, *, retained: bool = False, correlation: bytes | None = None
    ) -> int | None:
        return self._publish(Message(topic, msgspec.json.encode(body), retained, correlation))

    def _publish(self, message: Message) -> int | None:
        mid = self._client.publish(message)
        if mid is not None:
            self._undelivered.add(mid)
        return mid
