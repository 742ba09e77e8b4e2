"""The office's loop: one thread that answers letters and stores events.

Neither needs a persistent session or an acknowledgement, as the tills send again whatever the
office has not signed for. Under overload, or without its database, it simply drops them.
"""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from paraph.daemon.wire.client import Client, ClientEvent, Connected, Disconnected, Message
from paraph.daemon.wire.fleet import Sync
from paraph.daemon.wire.topics import Topics
from paraph.errors import ParaphError
from paraph.office import events as intake
from paraph.office.config import OfficeConfig
from paraph.office.database import Database
from paraph.office.message_handler import Asked, MessageHandler

EVENT_BATCH = 50  # a letter may have to wait for one batch
BATCH_DELAY_S = 0.1  # for a batch to fill, as each costs a commit
LETTERS_IN_A_ROW = 20
TRAY_BYTES = 32 << 20
PRUNE_EVERY_S = 2

log = logging.getLogger(__name__)


class BoundedQueue:
    """Messages from the network thread, up to a total size. It wakes the loop for a `batch`."""

    def __init__(self, arrived: threading.Event, batch: int) -> None:
        self._arrived, self._batch, self._lock = arrived, batch, threading.Lock()
        self._messages: deque[Message] = deque()
        self._bytes = 0
        self.dropped = 0

    def put(self, message: Message) -> None:
        with self._lock:
            if self._bytes + _weight(message) > TRAY_BYTES:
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


class Service:
    def __init__(self, config: OfficeConfig, database: Database) -> None:
        self._config, self._db = config, database
        self.clerk = MessageHandler(config, database)
        self._arrived = threading.Event()
        self.letters, self.events = (
            BoundedQueue(self._arrived, 1),
            BoundedQueue(self._arrived, EVENT_BATCH),
        )
        self._links: dict[str, Connected | Disconnected] = {}
        tills = [Topics(site, "+") for site in config.sites or ["+"]]
        # Two connections, so that a flood of events cannot queue before a letter at the broker.
        self._post = self._client("letters", [till.office_ask for till in tills], self.letters)
        self._feed = self._client("events", [till.event("+") for till in tills], self.events)
        self._heartbeats: list[Asked] = []
        self._batches_due_mono = self._prune_due_mono = 0.0
        self._trouble = ""
        self._stopping = False

    @property
    def connected(self) -> bool:
        return list(self._links.values()) == [Connected(), Connected()]

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True

    def run(self) -> None:
        self._feed.start()
        self._post.start()
        try:
            while not self._stopping:
                if not (self._post.alive and self._feed.alive):
                    raise ParaphError("internal", "an MQTT thread died; the log above says why")
                if not (self.letters.ready or self.events.ready):
                    self._arrived.wait(BATCH_DELAY_S)
                self._arrived.clear()
                self._turn()
        finally:
            self._post.stop()
            self._feed.stop()

    def _turn(self) -> None:
        """A customer may be waiting for any letter but a heartbeat, so heartbeats come last."""
        for asked in filter(None, map(self.clerk.read, self.letters.take(LETTERS_IN_A_ROW))):
            if isinstance(asked.question, Sync):
                self._heartbeats.append(asked)
            else:
                self._attempt(partial(self._answer, [asked]))
        now_mono = time.monotonic()
        due = now_mono >= self._batches_due_mono
        if due:
            self._batches_due_mono = now_mono + BATCH_DELAY_S
        if (due or self.events.ready) and (events := self.events.take(EVENT_BATCH)):
            self._attempt(partial(self.clerk.take_events, [event.payload for event in events]))
        if self._heartbeats and (due or len(self._heartbeats) >= LETTERS_IN_A_ROW):
            self._attempt(partial(self._answer, self._heartbeats))
            self._heartbeats = []
        if now_mono >= self._prune_due_mono:
            self._prune_due_mono = now_mono + PRUNE_EVERY_S
            self._attempt(self._prune)

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # one till's message must not stop the whole chain
            if str(error) != self._trouble:
                log.error("%s", error, exc_info=not isinstance(error, ParaphError))
            self._trouble = str(error)

    def _answer(self, batch: list[Asked]) -> None:
        for reply in self.clerk.answer(batch):
            self._post.publish(reply)

    def _prune(self) -> None:
        with self._db.changing() as connection:
            intake.prune(connection, self._db.unix() - self._config.events_days * 86_400)
        self._trouble = ""

    def _client(self, name: str, topics: list[str], tray: BoundedQueue) -> Client:
        def post(event: ClientEvent) -> None:
            if isinstance(event, Message):
                tray.put(event)
            elif isinstance(event, Connected | Disconnected) and event != self._links.get(name):
                self._links[name] = event
                log.info("broker, for %s: %s", name, getattr(event, "cause", "connected"))

        # Whoever connects with a client's id evicts it, so ours cannot be guessed.
        return Client(self._config.mqtt, f"paraph-office-{secrets.token_hex(8)}", topics, post)
