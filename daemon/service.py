"""Wires the daemon's parts together and runs the loop of the one thread that owns them."""

import logging
import re
from contextlib import suppress

import msgspec

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.controller import Controller
from paraph.daemon.inbox import Inbox
from paraph.daemon.machine.events import Input, PadChanged, Tick
from paraph.daemon.office_client import OfficeClient
from paraph.daemon.operations.verify import versions_of
from paraph.daemon.pad_input import PadInput
from paraph.daemon.publisher import Publisher
from paraph.daemon.status import StatusReporter, offline
from paraph.daemon.store import Store
from paraph.daemon.store.database import StoreError
from paraph.daemon.store.keys import Keyring
from paraph.daemon.systemd import Supervisor
from paraph.daemon.wire.client import (
    Client,
    ClientEvent,
    Connected,
    Delivered,
    Disconnected,
    Message,
)
from paraph.daemon.wire.envelope import OpenedEnvelope
from paraph.daemon.wire.requests import Call, Malformed, parse_request
from paraph.daemon.workers.stability_queue import Measurement, StabilityQueue
from paraph.daemon.workers.trainer import Trainer
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.reader import PadReader
from paraph.drivers.status import PadStatus
from paraph.errors import ParaphError
from paraph.models.verifier import Verifier

TEND_EVERY_S = 0.25  # also how late a timeout can be
REOPEN_EVERY_S = 2
PRUNE_EVERY_S = 30
WATCHDOG_EVERY_S = 1
READER_SILENCE_S = 20

News = (
    Connected
    | Disconnected
    | Delivered
    | PadStatus
    | PenInput
    | Measurement
    | OpenedEnvelope
    | Input
)

log = logging.getLogger(__name__)


class Service:
    def __init__(self, config: Config, keys: Keyring, verifier: Verifier, clock: Clock) -> None:
        self._config, self._clock, self._key = config, clock, keys.device.public
        self._versions = versions_of(verifier)
        self._supervisor = Supervisor()
        self._inbox = inbox = Inbox[News]()
        self._store = store = Store(config, keys, clock)
        self._reader = PadReader(config.pad, inbox.post)
        # Whoever connects with a client's id evicts it, so ours ends in a secret. It stays the
        # same, or the will of a connection that a power cut left would overwrite the new status.
        secret = keys.store.hash("client id", b"").hex()
        self._client = Client(
            config.mqtt,
            f"paraph-{config.site}-{config.device}-{secret}",
            [config.topics.request("+"), *([config.topics.office_reply] if config.office else [])],
            self._from_broker,
            will=self._offline("connection_lost", "The daemon died, or lost the broker."),
        )
        self._publisher = publisher = Publisher(self._client, config.topics, store)
        station = PadInput(self._reader, config.pad.pause_s, clock)
        trainer = Trainer(store, inbox.post)
        self._liaison: OfficeClient | None = None
        if config.office:
            self._liaison = OfficeClient(
                config.office, config.topics, store, keys.device, publisher
            )
        parts = (keys.device, verifier, station, trainer, publisher, self._liaison)
        self._desk = desk = Controller(config, store, *parts)
        self._stability = StabilityQueue(store, inbox.post)
        self._vitals = StatusReporter(
            self._key, store, desk, station, publisher, inbox, clock.mono()
        )
        self._due_mono: dict[str, float] = {}
        self._logged: dict[str, str] = {}
        self._stopping = False

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True

    def run(self) -> None:
        """A missing pad, broker or store is a state to report: a restart would cure none."""
        log.info("starting as %s with key %s", self._config.topics.of("#"), self._key.key_id)
        with suppress(StoreError):
            self._open_store()
        self._reader.start()
        self._client.start()
        self._supervisor.ready()
        try:
            while not self._stopping:
                self._turn()
        finally:
            self._shut_down()

    def _turn(self) -> None:
        taken = self._inbox.take(TEND_EVERY_S, requests=not self._publisher.congested)
        verifying = self._desk.state.verifying
        with suppress(StoreError):  # the store keeps its fault, and the status reports it
            if taken is not None:
                self._handle(taken)
            if not isinstance(taken, PenInput) or not self._desk.state.session:
                self._publisher.send_events()
        if self._due("tend", TEND_EVERY_S) or self._desk.state.verifying != verifying:
            self._desk.tell(Tick())
            self._attend_office()
            self._tend_store()
            self._show_life()
        self._publisher.status(self._vitals.status())

    def _from_broker(self, event: ClientEvent) -> None:
        """On the network thread, so that a large payload is let go at once."""
        if not isinstance(event, Message):
            self._inbox.post(event)
            return
        if self._liaison and event.topic == self._config.topics.office_reply:
            if reply := self._liaison.line.read(event.payload):
                self._inbox.post(reply)
            return
        op = event.topic.rpartition("/")[2]
        if not event.retained and re.fullmatch(r"[\w-]{1,64}", op):  # else no topic can answer it
            self._inbox.post_request(parse_request(op, event.payload, event.correlation))

    def _handle(self, taken: News | Call | Malformed) -> None:
        match taken:
            case Call() | Malformed():
                self._desk.ask(taken)
            case PenInput():
                self._desk.feed(taken)
            case PadStatus():
                self._log_change("pad", taken.message, taken.ready)
                self._vitals.pad_changed(taken)
                self._desk.tell(PadChanged(taken.ready))
            case Measurement():
                self._stability.record(taken)
            case OpenedEnvelope():
                self._attend_office(taken)
            case Delivered():
                self._publisher.delivered(taken)
            case Connected():
                self._log_change("broker", "connected", True)
                self._publisher.link_changed(True)
                self._due_mono.pop("metrics", None)
            case Disconnected(cause):
                self._log_change("broker", cause, False)
                self._publisher.link_changed(False)
                self._inbox.drop_requests()
            case _:
                self._desk.tell(taken)

    def _attend_office(self, reply: OpenedEnvelope | None = None) -> None:
        if self._liaison:
            with suppress(StoreError):
                self._desk.attend_office(self._vitals.status(), reply)

    def _open_store(self) -> None:
        self._store.open()
        self._desk.recover()

    def _tend_store(self) -> None:
        store = self._store
        self._log_change("store", store.fault.message if store.fault else "open", not store.fault)
        try:
            self._stability.advance(self._desk.state.verifying)
            if store.fault:
                if self._due("reopen", REOPEN_EVERY_S):
                    self._open_store()
                return
            with store.transaction():
                store.events.mark_sent(self._publisher.sent_seq)
                if self._due("prune", PRUNE_EVERY_S):
                    store.prune()
        except StoreError:
            pass  # logged on the next round
        except OSError as error:
            self._log_change("stability", f"cannot start a process: {error}", False)

    def _show_life(self) -> None:
        if not (self._client.alive and self._reader.is_alive()):
            raise ParaphError("internal", "the MQTT or pad thread died; the log above says why")
        reading = self._clock.mono() - self._reader.heartbeat_mono < READER_SILENCE_S
        if reading and self._due("watchdog", WATCHDOG_EVERY_S):
            self._supervisor.alive(self._vitals.status().state)
        if self._due("metrics", self._config.metrics_interval_s):
            self._publisher.metrics(self._vitals.metrics())

    def _shut_down(self) -> None:
        self._supervisor.stopping()
        self._desk.interrupt()
        self._stability.stop()
        with suppress(StoreError), self._store.transaction():
            self._store.events.mark_sent(self._publisher.sent_seq)
            self._publisher.send_events()
        self._client.stop(self._offline("stopped", "The daemon was stopped."))
        self._reader.stop()
        self._store.close()

    def _offline(self, reason: str, message: str) -> Message:
        status = offline(self._key, self._versions, reason, message)
        return Message(self._config.topics.status, msgspec.json.encode(status), retained=True)

    def _due(self, chore: str, every_s: float) -> bool:
        now_mono = self._clock.mono()
        if now_mono < self._due_mono.get(chore, now_mono):
            return False
        self._due_mono[chore] = now_mono + every_s
        return True

    def _log_change(self, part: str, message: str, healthy: bool) -> None:
        """Changes and not retries, so that a week's outage is one line."""
        if self._logged.get(part) != message:
            self._logged[part] = message
            log.log(logging.INFO if healthy else logging.WARNING, "%s: %s", part, message)
