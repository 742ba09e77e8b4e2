"""The office's loop: one thread that answers letters and stores events.

Neither needs a persistent session or an acknowledgement, as the tills send again whatever the
office has not signed for. Under overload, or without its database, it simply drops them.
"""

import logging
import secrets
import threading
import time
from collections import deque
from functools import partial

from paraph.daemon.wire.client import Client, ClientEvent, Connected, Disconnected, Message
from paraph.daemon.wire.topics import Topics
from paraph.models.errors import ParaphError
from paraph.office import intake
from paraph.office.clerk import Clerk
from paraph.office.config import OfficeConfig
from paraph.office.database import Database

EVENT_BATCH = 50  # a letter may have to wait for one batch
LETTERS_IN_A_ROW = 20
TRAY_BYTES = 32 << 20
PRUNE_EVERY_S = 2

log = logging.getLogger(__name__)


class Tray:
    """Messages from the network thread, up to a total size."""

    def __init__(self, arrived: threading.Event) -> None:
        self._arrived, self._lock = arrived, threading.Lock()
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
        self._arrived.set()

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
        self.clerk = Clerk(config, database)
        self._arrived = threading.Event()
        self.letters, self.events = Tray(self._arrived), Tray(self._arrived)
        self._links: dict[str, Connected | Disconnected] = {}
        tills = [Topics(site, "+") for site in config.sites or ["+"]]
        # Two connections, so that a flood of events cannot queue before a letter at the broker.
        self._post = self._client("letters", [till.office_ask for till in tills], self.letters)
        self._feed = self._client("events", [till.event("+") for till in tills], self.events)
        self._prune_due_mono = 0.0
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
                self._arrived.wait(0.25)
                self._arrived.clear()
                self._turn()
        finally:
            self._post.stop()
            self._feed.stop()

    def _turn(self) -> None:
        letters = self.letters.take(LETTERS_IN_A_ROW)
        work = [partial(self._answer, letter) for letter in letters]
        if events := self.events.take(EVENT_BATCH):
            work.append(partial(self.clerk.take_events, [event.payload for event in events]))
        if work:
            self._arrived.set()  # there may be more
        if time.monotonic() >= self._prune_due_mono:
            self._prune_due_mono = time.monotonic() + PRUNE_EVERY_S
            work.append(partial(self._prune))
        for job in work:
            try:
                job()
            except Exception as error:  # one till's message must not stop the whole chain
                if str(error) != self._trouble:
                    log.error("%s", error, exc_info=not isinstance(error, ParaphError))
                self._trouble = str(error)

    def _answer(self, letter: Message) -> None:
        if reply := self.clerk.answer(letter):
            self._post.publish(reply)

    def _prune(self) -> None:
        with self._db.changing() as connection:
            intake.prune(connection, self._db.unix() - self._config.events_days * 86_400)
        self._trouble = ""

    def _client(self, name: str, topics: list[str], tray: Tray) -> Client:
        def post(event: ClientEvent) -> None:
            if isinstance(event, Message):
                tray.put(event)
            elif isinstance(event, Connected | Disconnected) and event != self._links.get(name):
                self._links[name] = event
                log.info("broker, for %s: %s", name, getattr(event, "cause", "connected"))

        # Whoever connects with a client's id evicts it, so ours cannot be guessed.
        return Client(self._config.mqtt, f"paraph-office-{secrets.token_hex(8)}", topics, post)
