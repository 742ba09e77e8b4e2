"""Wires the daemon's parts together, and runs the loop of the one thread that owns them."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

import msgspec

from paraph.daemon import systemd
from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.controller import Controller
from paraph.daemon.inbox import Inbox
from paraph.daemon.machine.events import Event, PadChanged, Tick
from paraph.daemon.machine.state import Rules
from paraph.daemon.office_client import OfficeClient
from paraph.daemon.office_client.rpc import RpcClient
from paraph.daemon.operations import Handlers, TargetHandler
from paraph.daemon.operations.admin import AdminHandler
from paraph.daemon.operations.capture import CaptureHandler
from paraph.daemon.operations.enrolment import EnrolmentHandler
from paraph.daemon.operations.verify import VerifyHandler
from paraph.daemon.pad_input import PadInput
from paraph.daemon.publisher import Publisher
from paraph.daemon.responses import ResponseLog
from paraph.daemon.status import Counters, StatusReporter, offline_status
from paraph.daemon.store import Store
from paraph.daemon.store.database import StoreError
from paraph.daemon.store.keys import BoxKeys
from paraph.daemon.wire import client as mqtt
from paraph.daemon.wire.envelope import OpenedEnvelope
from paraph.daemon.wire.health import Status
from paraph.daemon.wire.requests import Call, Malformed, parse_request
from paraph.daemon.workers.jobs import MakeWorker, WorkerProcess
from paraph.daemon.workers.stability_queue import (
    RunInBackground,
    StabilityJobEnded,
    StabilityQueue,
    start_thread,
)
from paraph.daemon.workers.trainer import Trainer
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.reader import PadReader
from paraph.drivers.status import PadStatus
from paraph.errors import ParaphError
from paraph.models.quality import check_sample, find_outlier
from paraph.models.verifier import Verifier

TICK_S = 0.25  # A timeout can be this late.
REOPEN_EVERY_S = 2
PRUNE_EVERY_S = 30
WATCHDOG_EVERY_S = 1
READER_SILENCE_S = 20
DIED = "The daemon died, or lost the broker."

FromBroker = mqtt.Connected | mqtt.Disconnected | mqtt.Delivered | OpenedEnvelope
Posted = FromBroker | PadStatus | PenInput | StabilityJobEnded | Event

log = logging.getLogger(__name__)


class Service:
    """The whole daemon.

    Only the MQTT client, the pad reader and the workers have threads or processes. Tests replace
    those three and the clock, and call `step` and `tick` in place of `run`.
    """

    def __init__(
        self,
        config: Config,
        keys: BoxKeys,
        verifier: Verifier,
        clock: Clock,
        *,
        make_client: Callable[..., mqtt.Client] = mqtt.Client,
        make_reader: Callable[..., PadReader] = PadReader,
        make_worker: MakeWorker = WorkerProcess,
        run_in_background: RunInBackground = start_thread,
    ) -> None:
        self._config, self._clock, self._key = config, clock, keys.device.public
        self._versions = versions = {"paraph": version("paraph"), **verifier.versions}
        self._inbox = inbox = Inbox[Posted]()
        self.store = store = Store(config, keys, clock)
        self._reader = make_reader(config.pad, inbox.post)
        # Whoever connects with a client's id evicts it, so ours ends in a secret. It must stay the
        # same, or the will of a connection from before a power cut would overwrite the new status.
        secret = keys.store.hash("client id", b"").hex()
        self._client = make_client(
            config.mqtt,
            f"paraph-{config.site}-{config.device}-{secret}",
            [config.topics.request("+"), *([config.topics.office_reply] if config.office else [])],
            self._from_broker,
            will=self._retained(offline_status(self._key, versions, "connection_lost", DIED)),
        )
        self._publisher = publisher = Publisher(self._client, config.topics, store)
        self._pad = pad = PadInput(self._reader, config.pad, clock)
        self._responses = responses = ResponseLog(config, store, keys.device, versions)
        self._stability = StabilityQueue(store, inbox.post, run_in_background)
        self.office: OfficeClient | None = None
        if config.office:
            rpc = RpcClient(config.office, config.topics, store, keys.device, publisher)
            self.office = OfficeClient(config.office, store, rpc)
        counters, office_timeout_s = Counters(), config.office.timeout_s if config.office else None
        self.controller = Controller(
            rules=Rules(config.verifier.references, check_sample, find_outlier, office_timeout_s),
            clock=clock,
            responses=responses,
            handlers=Handlers(
                verify=VerifyHandler(store, verifier, config.verifier, responses),
                capture=CaptureHandler(store),
                target=TargetHandler(responses),
                enrolment=EnrolmentHandler(store),
                admin=AdminHandler(
                    store, keys.device, config.peers, publisher.resend_from, bool(config.office)
                ),
            ),
            pad=pad,
            trainer=Trainer(store, inbox.post, make_worker),
            publisher=publisher,
            office=self.office,
            counters=counters,
        )
        self._reporter = StatusReporter(
            key=self._key,
            versions=versions,
            store=store,
            pad=pad,
            publisher=publisher,
            inbox=inbox,
            office=self.office,
            counters=counters,
            is_busy=lambda: self.controller.state.session is not None,
            started_mono=clock.mono(),
        )
        self._due_mono: dict[str, float] = {}
        self._logged: dict[str, str] = {}
        self._stopping = False

    def run(self) -> None:
        self.start()
        try:
            while not self._stopping:
                self.step(TICK_S)
        finally:
            self._shut_down()

    def stop(self) -> None:
        """Make `run` return. This is safe in a signal handler."""
        self._stopping = True

    def start(self) -> None:
        """A missing pad, broker or store is only reported, because a restart would cure none."""
        log.info("starting as %s with key %s", self._config.topics.of("#"), self._key.key_id)
        with suppress(StoreError):
            self._open_store()
        self._reader.start()
        self._client.start()
        systemd.notify("READY=1")

    def step(self, timeout_s: float) -> bool:
        """Handle one item from the inbox, do what is due, and say whether there was an item."""
        item = self._inbox.take(timeout_s, requests=not self._publisher.congested)
        had_session = self.controller.state.session is not None
        with suppress(StoreError):  # The store keeps its fault, and the status reports it.
            if item is not None:
                self._handle(item)
            if not isinstance(item, PenInput) or not self.controller.state.session:
                self._publisher.send_events()
        if self._due("tick", TICK_S) or (had_session and not self.controller.state.session):
            self.tick()
        self._stability.pause(self.controller.state.is_signing)
        self._publisher.status(self._reporter.status())
        return item is not None

    def tick(self) -> None:
        """Do the work that depends on time rather than on a message."""
        self.controller.handle_event(Tick())
        self._poll_office()
        self._maintain_store()
        self._report_liveness()

    def _from_broker(self, event: mqtt.ClientEvent) -> None:
        """Parse a message on the network thread, so that a large payload is freed at once."""
        if not isinstance(event, mqtt.Message):
            self._inbox.post(event)
        elif self.office and event.topic == self._config.topics.office_reply:
            if reply := self.office.rpc.open_reply(event.payload):
                self._inbox.post(reply)
        elif not event.retained:
            op = event.topic.rpartition("/")[2]
            if re.fullmatch(r"[\w-]{1,64}", op):  # Any other has no topic for its answer.
                self._inbox.post_request(parse_request(op, event.payload, event.correlation))

    def _handle(self, item: Posted | Call | Malformed) -> None:
        match item:
            case Call() | Malformed():
                self.controller.handle_request(item)
            case PenInput():
                self.controller.handle_pen_input(item)
            case PadStatus():
                self._log_change("pad", item.message, healthy=item.ready)
                self._pad.set_status(item)
                self.controller.handle_event(PadChanged(item.ready, item.display is not None))
            case StabilityJobEnded():
                self._stability.record(item)
            case OpenedEnvelope():
                self._poll_office(item)
            case mqtt.Delivered():
                self._publisher.delivered(item)
            case mqtt.Connected():
                self._log_change("broker", "connected", healthy=True)
                self._publisher.set_connected(True)
                self._due_mono.pop("metrics", None)
            case mqtt.Disconnected(cause):
                self._log_change("broker", cause, healthy=False)
                self._publisher.set_connected(False)
                self._inbox.drop_requests()
            case _:
                self.controller.handle_event(item)

    def _poll_office(self, reply: OpenedEnvelope | None = None) -> None:
        if not (office := self.office) or self.store.fault:
            return
        with suppress(StoreError):
            if reply and (event := office.rpc.deliver(reply)):
                self.controller.handle_event(event)
            office.background.poll(self._reporter.status())
        problem = office.rpc.problem
        self._log_change("office", problem.message if problem else "connected", healthy=not problem)

    def _open_store(self) -> None:
        store, office = self.store, self._config.office
        store.open()
        with store.transaction():
            if not office:  # The position and the orders stay, in case the office comes back.
                store.cache.forget_stale()
                store.office.set_revoked(False)
            elif store.office.id is None:
                store.office.join(office.public_key.key_id)
        running = [call.key for call in self.controller.state.calls]
        for call, response in self._responses.recover(running):
            self._publisher.answer(call, response)

    def _maintain_store(self) -> None:
        store, fault = self.store, self.store.fault
        self._log_change("store", fault.message if fault else "open", healthy=not fault)
        try:
            self._stability.advance()
            if store.fault:
                if self._due("reopen", REOPEN_EVERY_S):
                    self._open_store()
                return
            with store.transaction():
                store.events.mark_sent(self._publisher.sent_seq)
                if self._due("prune", PRUNE_EVERY_S):
                    store.prune()
        except StoreError:
            pass  # The next tick logs it.
        except RuntimeError as error:
            self._log_change("stability", f"cannot start a thread: {error}", healthy=False)

    def _report_liveness(self) -> None:
        if not (self._client.alive and self._reader.is_alive()):
            raise ParaphError("internal", "the MQTT or pad thread died; the log above says why")
        reading = self._clock.mono() - self._reader.heartbeat_mono < READER_SILENCE_S
        if reading and self._due("watchdog", WATCHDOG_EVERY_S):
            systemd.notify(f"WATCHDOG=1\nSTATUS={self._reporter.status().state}")
        if self._due("metrics", self._config.metrics_interval_s):
            self._publisher.metrics(self._reporter.metrics())

    def _shut_down(self) -> None:
        systemd.notify("STOPPING=1")
        self.controller.interrupt()
        with suppress(StoreError), self.store.transaction():
            self.store.events.mark_sent(self._publisher.sent_seq)
            self._publisher.send_events()
        stopped = offline_status(self._key, self._versions, "stopped", "The daemon was stopped.")
        if self.office:
            with suppress(StoreError):
                self.office.background.announce_stop(stopped)
        self._client.stop(self._retained(stopped))
        self._reader.stop()
        self.store.close()

    def _retained(self, status: Status) -> mqtt.Message:
        return mqtt.Message(self._config.topics.status, msgspec.json.encode(status), retained=True)

    def _due(self, task: str, every_s: float) -> bool:
        now_mono = self._clock.mono()
        if now_mono < self._due_mono.get(task, now_mono):
            return False
        self._due_mono[task] = now_mono + every_s
        return True

    def _log_change(self, part: str, message: str, *, healthy: bool) -> None:
        """Log only changes and not retries, so that a week's outage is one line."""
        if self._logged.get(part) != message:
            self._logged[part] = message
            log.log(logging.INFO if healthy else logging.WARNING, "%s: %s", part, message)
