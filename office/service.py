"""The office's loop: one thread that answers questions and stores events.

Neither needs a persistent session or an acknowledgement, as the boxes send again whatever the
office has not confirmed. Under overload, or without its database, it simply drops them.
"""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from paraph.daemon.wire.client import Client, ClientEvent, Connected, Disconnected, Message
from paraph.daemon.wire.fleet import Position, Sync
from paraph.daemon.wire.topics import Topics
from paraph.errors import ParaphError
from paraph.office import devices, erasures, orders, retention
from paraph.office.config import OfficeConfig
from paraph.office.database import KEY_CHANGED, OfficeDatabase
from paraph.office.message_handler import MessageHandler, ReceivedQuestion

EVENT_BATCH, HEARTBEAT_BATCH = 25, 10  # A customer's question may have to wait for one batch.
BATCH_DELAY_S = 0.1  # A batch gets this long to fill, because each costs a commit.
QUESTIONS_IN_A_ROW = 100  # The heartbeats that are read and still wait count towards this.
QUEUE_BYTES = 32 << 20
PRUNE_EVERY_S = 2

log = logging.getLogger(__name__)


class BoundedQueue:
    """Holds messages from the network thread, and wakes the loop once it has a `batch`."""

    def __init__(self, arrived: threading.Event, batch: int) -> None:
        self._arrived, self._batch, self._lock = arrived, batch, threading.Lock()
        self._messages: deque[Message] = deque()
        self._bytes = 0
        self.dropped = 0

    def put(self, message: Message) -> None:
        with self._lock:
            if self._bytes + _weight(message) > QUEUE_BYTES:
                self.dropped += 1
                return
            self._messages.append(message)
            self._bytes += _weight(message)
        if self.ready:
            self._arrived.set()

    @property
    def ready(self) -> bool:
        return len(self._messages) >= self._batch

    def take(self, most: int) -> list[Message]:
        with self._lock:
            taken = [self._messages.popleft() for _ in range(min(most, len(self._messages)))]
            self._bytes -= sum(map(_weight, taken))
        return taken


def _weight(message: Message) -> int:
    return len(message.payload) + len(message.topic) + 500


class OfficeService:
    def __init__(self, config: OfficeConfig, database: OfficeDatabase) -> None:
        self._config, self._db = config, database
        self.handler = MessageHandler(config, database)
        self._arrived = threading.Event()
        self.questions, self.events = (
            BoundedQueue(self._arrived, 1),
            BoundedQueue(self._arrived, EVENT_BATCH),
        )
        self._connections: dict[str, Connected | Disconnected] = {}
        boxes = [Topics(site, "+") for site in config.sites or ["+"]]
        # Two connections, so that a flood of events cannot queue before a question at the broker.
        self._question_client = self._client(
            "questions", [box.office_ask for box in boxes], self.questions
        )
        self._event_client = self._client("events", [box.event("+") for box in boxes], self.events)
        self._heartbeats: list[ReceivedQuestion] = []
        self._batches_due_mono = self._prune_due_mono = 0.0
        self._pruned_mono, self._scrubbed = time.monotonic(), Position()
        self._last_error = ""
        self._stopping = False

    @property
    def connected(self) -> bool:
        return list(self._connections.values()) == [Connected(), Connected()]

    def stop(self) -> None:
        """Make `run` return. This is safe in a signal handler."""
        self._stopping = True

    def run(self) -> None:
        with self._db.changing() as connection:  # It may have been restored by other means.
            devices.renew_tickets(connection)
        self._event_client.start()
        self._question_client.start()
        try:
            while not self._stopping:
                if not (self._question_client.alive and self._event_client.alive):
                    raise ParaphError("internal", "an MQTT thread died; the log above says why")
                if self._db.key_changed:
                    raise ParaphError("bad_key", KEY_CHANGED)
                if not (self.questions.ready or self.events.ready or self._heartbeats_ready):
                    self._arrived.wait(BATCH_DELAY_S)
                self._arrived.clear()
                self._turn()
        finally:
            self._question_client.stop()
            self._event_client.stop()

    @property
    def _heartbeats_ready(self) -> bool:
        return len(self._heartbeats) >= HEARTBEAT_BATCH

    def _turn(self) -> None:
        """A customer may be waiting for a reply, so questions go before each other job."""
        now_mono = time.monotonic()
        due = now_mono >= self._batches_due_mono
        if due:
            self._batches_due_mono = now_mono + BATCH_DELAY_S
        self._take_questions()
        if (due or self.events.ready) and (events := self.events.take(EVENT_BATCH)):
            self._attempt(partial(self.handler.store_events, [event.payload for event in events]))
            self._take_questions()
        if self._heartbeats_ready or (due and self._heartbeats):
            self._attempt(partial(self._answer, self._heartbeats[:HEARTBEAT_BATCH]))
            del self._heartbeats[:HEARTBEAT_BATCH]
        if now_mono >= self._prune_due_mono:
            self._prune_due_mono = now_mono + PRUNE_EVERY_S
            self._take_questions()
            self._attempt(self.maintain)

    def _take_questions(self) -> None:
        """Answer each at once, except a heartbeat, which waits for its batch."""
        messages = self.questions.take(QUESTIONS_IN_A_ROW - len(self._heartbeats))
        for received in filter(None, map(self.handler.read, messages)):
            if isinstance(received.question.body, Sync):
                self._heartbeats.append(received)
            else:
                self._attempt(partial(self._answer, [received]))

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # One box's message must not stop the whole fleet.
            if str(error) != self._last_error:
                log.error("%s", error, exc_info=not isinstance(error, ParaphError))
            self._last_error = str(error)

    def _answer(self, batch: list[ReceivedQuestion]) -> None:
        for reply in self.handler.answer(batch):
            self._question_client.publish(reply)

    def maintain(self) -> None:
        """Prune, and finish the scrub of any erasure, also of one that a command has ordered."""
        database, now_mono = self._db, time.monotonic()
        with database.changing() as connection:
            retention.prune(
                connection,
                keep_s=self._config.events_days * 86_400,
                elapsed_s=now_mono - self._pruned_mono,
                now_unix=database.unix(),
            )
            head = orders.head(connection)
            erased = head != self._scrubbed and erasures.any_after(
                connection, self._scrubbed.number
            )
        self._pruned_mono = now_mono
        if database.scrub_due or erased:
            database.scrub()
        self._scrubbed = head
        self._last_error = ""

    def _client(self, name: str, topics: list[str], queue: BoundedQueue) -> Client:
        def post(event: ClientEvent) -> None:
            if isinstance(event, Message):
                queue.put(event)
            elif isinstance(event, Connected | Disconnected) and event != self._connections.get(
                name
            ):
                self._connections[name] = event
                log.info("broker, for %s: %s", name, getattr(event, "cause", "connected"))

        # Whoever connects with a client's id evicts it, so ours cannot be guessed.
        return Client(self._config.mqtt, f"paraph-office-{secrets.token_hex(8)}", topics, post)
