"""`paraph check` finds out whether a box is fit for service.

It changes nothing, and sends no request that would be admitted, so the daemon may be running.
"""

import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext, suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.maintenance.backup import each_event
from paraph.daemon.maintenance.restore import REPLACED
from paraph.daemon.store import Store
from paraph.daemon.store.keys import DEVICE_KEY, OFFER, STORE_KEY, key_path, read_keys
from paraph.daemon.store.state_dir import DATABASE, as_owner, has_store, in_use
from paraph.daemon.wire import client as mqtt
from paraph.daemon.wire.health import DeviceState, Echo, Status
from paraph.daemon.wire.operations import Op, Role
from paraph.daemon.wire.reasons import Reason
from paraph.drivers.formats.model_files import read_calibration, read_cohort
from paraph.drivers.reader import probe
from paraph.drivers.status import PadFault
from paraph.errors import ParaphError
from paraph.settings import credential


class Grade(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


class CheckResult(Struct, frozen=True):
    check: str
    result: Grade
    message: str  # Unless all is well, it gives the cause and then the remedy.


LOW_SPACE_BYTES = 100 << 20
NO_SPACE_BYTES = 10 << 20  # The write-ahead log alone may take about this much.
CLOCK_SLACK_S = 60
BROKER_TIMEOUT_S = 5
EARLIEST_UNIX = datetime(2025, 1, 1, tzinfo=UTC).timestamp()  # This is older than any paraph.
FIRST_START = "nothing yet, as the daemon has never started here"

Graded = tuple[Grade, str]


def check_box(config: Config, clock: Clock) -> Iterator[CheckResult]:
    box = _Box(config, clock)
    yield _run_check("permissions", box.permissions)
    yield _run_check("keys", box.keys)
    yield _run_check("store", box.store)
    yield _run_check("clock", box.clock)
    yield _run_check("verifier", box.verifier)
    round_trip, anonymous, box.status = check_broker(config)
    yield CheckResult("broker", *round_trip)
    yield CheckResult("anonymous", *anonymous)
    yield _run_check("daemon", box.daemon)
    if config.office:
        yield _run_check("office", box.office)
    yield _run_check("pad", box.pad)


def _run_check(name: str, check: Callable[[], Graded]) -> CheckResult:
    try:
        return CheckResult(name, *check())
    except ParaphError as error:
        return CheckResult(name, Grade.FAILED, error.message)
    except OSError as error:
        remedy = "run this as the daemon's user or as root, and check the disk"
        return CheckResult(name, Grade.FAILED, f"{error}; {remedy}")


class _Box:
    def __init__(self, config: Config, clock: Clock) -> None:
        self.status: Status | None = None
        self._config, self._clock, self._folder = config, clock, config.state_dir
        self._latest_event_unix = 0.0

    def permissions(self) -> Graded:
        folder = self._folder
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        try:
            with as_owner(nearest), tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
                file.write(b"paraph")
                os.fsync(file.fileno())
        except OSError as error:
            remedy = "check its owner, the free space, and that the disk is not read-only"
            return Grade.FAILED, f"cannot write in {nearest}: {error.strerror}; {remedy}"
        if nearest != folder:
            return Grade.OK, f"{folder} can be made"
        owner = folder.stat()
        for path in (*folder.glob(f"{DATABASE}*"), *folder.glob("keys"), *folder.glob("keys/*")):
            if (found := path.stat()).st_uid != owner.st_uid:
                remedy = f"chown -R {owner.st_uid}:{owner.st_gid} {folder}"
                return Grade.FAILED, f"{path} has another owner than its folder; run `{remedy}`"
            if found.st_mode & 0o077:
                return Grade.FAILED, f"others can open {path}; run `chmod -R go= {folder}`"
        free_bytes = shutil.disk_usage(folder).free
        if free_bytes < LOW_SPACE_BYTES:
            grade = Grade.FAILED if free_bytes < NO_SPACE_BYTES else Grade.WARNING
            return grade, f"only {free_bytes >> 20} MiB are free for {folder}; make room"
        return Grade.OK, f"{folder} is private and writable, with {free_bytes >> 20} MiB free"

    def keys(self) -> Graded:
        names = (DEVICE_KEY, STORE_KEY)
        paths = [key_path(self._folder, name) for name in names]
        if not has_store(self._folder) and not all(map(Path.exists, paths)):
            return Grade.OK, FIRST_START
        key_id = read_keys(self._folder).device.public.key_id
        for name, path in zip(names, paths, strict=True):
            if credential(name) and path.stat().st_mode & 0o007:
                return Grade.FAILED, f"others can open {path}; run `chmod o= {path}`"
        if (self._folder / OFFER).exists():
            return Grade.WARNING, "a new store key has not taken over; install it and restart"
        return Grade.OK, f"the device key's id is {key_id}"

    def store(self) -> Graded:
        if not has_store(self._folder):
            return Grade.OK, FIRST_START
        with closing(Store(self._config, read_keys(self._folder), self._clock)) as store:
            store.open_to_read()
            templates, events = store.customers.check_templates(), self._read_events(store)
            unsent = store.events.last_seq - store.events.sent_seq
            if store.restored:
                return Grade.FAILED, Reason.RESTORED.message
        if left := next(self._folder.glob(f"{REPLACED}*"), None):
            return Grade.WARNING, f"`erase` does not reach the former store in {left}; delete it"
        return Grade.OK, f"intact: {templates} templates, {events} events, {unsent} of them unsent"

    def clock(self) -> Graded:
        now_unix = self._clock.unix()
        shown = f"{datetime.fromtimestamp(now_unix, UTC):%Y-%m-%d %H:%M:%S} UTC"
        remedy = "run `timedatectl set-ntp true`, and let the box reach a time server"
        if self._clock.synced():
            return Grade.OK, f"{shown}, synchronised"
        if now_unix < max(EARLIEST_UNIX, self._latest_event_unix - CLOCK_SLACK_S):
            return Grade.FAILED, f"{shown} is in the past; {remedy}"
        return Grade.WARNING, f"{shown} is not synchronised; {remedy}"

    def verifier(self) -> Graded:
        chosen = self._config.verifier
        cohort, calibration = read_cohort(chosen.cohort), read_calibration(chosen.calibration)
        calibration.fit_for(chosen.engine, cohort.version, frozenset())
        if chosen.shadow:
            return Grade.WARNING, "tills get no verdicts; set `shadow = false` when the trial ends"
        return Grade.OK, f"engine {chosen.engine}, policy {chosen.policy}"

    def daemon(self) -> Graded:
        status = self.status
        if not self._running():
            return Grade.OK, "not running, so this check opens the pad itself"
        if status is None:
            return Grade.WARNING, "running, but no status can be read; check the broker and its ACL"
        if status.state is DeviceState.OFFLINE:
            return Grade.FAILED, "running, but not connected; see `journalctl -u paraph`"
        if status.state is DeviceState.UNAVAILABLE:
            return Grade.FAILED, f"unavailable ({status.reason}): {status.message}"
        return Grade.OK, f"running, and {status.state}"

    def office(self) -> Graded:
        state = self.status.office if self.status and self._running() else None
        if state is None:
            return Grade.WARNING, "not tried: only the running daemon can ask the office"
        if state == "connected":
            return Grade.OK, "connected, and this box's key is approved"
        if state == Reason.OFFICE_UNREACHABLE:
            return Grade.FAILED, "no reply; check the office, the bridge and [office] public_key"
        return Grade.FAILED, f"{Reason.from_code(state).message} See `paraph office devices`."

    def pad(self) -> Graded:
        """Opening a pad that the daemon holds would restart it under a customer's pen."""
        if not self._running():
            with as_owner(self._folder) if self._folder.exists() else nullcontext():
                found = probe(self._config.pad)
            return Grade.OK if found.ready else Grade.FAILED, found.message
        if not (self.status and self.status.pad):
            return Grade.WARNING, "not tried: mend the daemon's status, or stop the daemon"
        if not self.status.pad.connected:
            if self.status.reason in list(PadFault):
                return Grade.FAILED, str(self.status.message)
            return Grade.FAILED, "the daemon has none; `journalctl -u paraph` names the cause"
        if self.status.reason == Reason.PEN_FAULTY:
            return Grade.FAILED, f"{self.status.reason}: {self.status.message}"
        return Grade.OK, f"the daemon reads a {self.status.pad.model}"

    def _running(self) -> bool:
        return self._folder.exists() and in_use(self._folder)

    def _read_events(self, store: Store) -> int:
        count, earlier = 0, None
        for link in (event.link for event in each_event(store)):
            if earlier and not link.follows(earlier):
                raise store.damage(f"event {link.seq} does not follow event {earlier.seq}")
            if link.clock_synced:
                self._latest_event_unix = datetime.fromisoformat(link.time).timestamp()
            count, earlier = count + 1, link
        return count


class _Connection(mqtt.BlockingClient):
    """A connection to the broker, which is made on entering."""

    def __enter__(self) -> Self:
        self.messages: list[mqtt.Message] = []
        self.start()
        if isinstance(first := self.wait(mqtt.Connected), mqtt.Connected):
            return self
        self.stop()
        if isinstance(first, mqtt.Disconnected):
            raise ParaphError("refused", f"{first.cause}; {_remedy(first.cause)}")
        raise ParaphError("silent", "no answer; check [mqtt] host, port and tls, and the network")

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait(self, kind: type, echo: bytes | None = None) -> mqtt.ClientEvent | None:
        """Wait for an event of this kind, or with `echo` for that payload or for its denial."""
        for event in self.listen(BROKER_TIMEOUT_S):
            if isinstance(event, mqtt.Message):
                self.messages.append(event)
            denied = echo and isinstance(event, mqtt.Delivered) and event.denied
            wanted = isinstance(event, kind) and getattr(event, "payload", None) == echo
            if wanted or denied or isinstance(event, mqtt.Disconnected):
                return event
        return None

    def echoes(self, topic: str) -> bool:
        payload = msgspec.json.encode(Echo(secrets.token_hex(8)))
        self.publish(mqtt.Message(topic, payload))
        return isinstance(self.wait(mqtt.Message, echo=payload), mqtt.Message)


def check_broker(config: Config) -> tuple[Graded, Graded, Status | None]:
    """Grade the round trip and anonymous access. Also return the daemon's retained status."""
    topics, where = config.topics, "{}:{}".format(*config.mqtt.address)
    wanted, status = [topics.check, topics.status, topics.request("+")], None
    try:
        with _Connection(config.mqtt, "check", wanted) as own:
            round_trip, anonymous = _round_trip(config, own, where), _anonymous(config, own)
    except ParaphError as error:
        skipped = Grade.WARNING, "not tried: mend the broker"
        return (Grade.FAILED, f"{where}: {error}"), skipped, None
    for message in own.messages:
        if message.topic == topics.status:
            with suppress(ValueError):
                status = msgspec.json.decode(message.payload, type=Status)
    return round_trip, anonymous, status


def _remedy(cause: str) -> str:
    if "not yet valid" in cause or "expired" in cause:
        return "check this box's clock, and the dates in the broker's certificate"
    if "certificate" in cause.lower():
        return "check [mqtt] ca_file and cert_file, and that the certificate names this host"
    if "the broker refused" in cause:
        return "check the login under [mqtt]"
    return "start the broker, or check [mqtt] host, port and tls"


def _round_trip(config: Config, own: _Connection, where: str) -> Graded:
    began_mono = time.monotonic()
    if not own.echoes(config.topics.check):
        remedy = "give this login the lines of the role `device` in roles.acl"
        return Grade.FAILED, f"nothing came back on {config.topics.check}; {remedy}"
    taken_ms = (time.monotonic() - began_mono) * 1000
    security = "with TLS" if config.mqtt.uses_tls else "without TLS"
    return Grade.OK, f"{where}, {security}: a round trip took {taken_ms:.0f} ms"


def _anonymous(config: Config, own: _Connection) -> Graded:
    """The probes are malformed, and count only if they reach the daemon's own login."""
    probe = msgspec.json.encode({"request_id": f"paraph-check-{secrets.token_hex(8)}"})
    try:
        with _Connection(config.mqtt.with_login(), "check", []) as anonymous:
            for op in Op:
                anonymous.publish(mqtt.Message(config.topics.request(op), probe))
                if not isinstance(anonymous.wait(mqtt.Delivered), mqtt.Delivered):
                    anonymous.wait(mqtt.Connected)  # The broker may hang up on a denied message.
    except ParaphError as error:
        if error.code == "refused":
            return Grade.OK, "the broker admits no client without a login"
        return Grade.WARNING, "the broker did not answer; run this again"
    own.echoes(config.topics.check)  # Any probe that got through arrives before this echo.
    passed = [each.topic.rpartition("/")[2] for each in own.messages if each.payload == probe]
    if not passed:
        return Grade.OK, "a client without a login can make no request"
    grade = Grade.WARNING if set(passed) <= set(Op.allowed_for(Role.TILL)) else Grade.FAILED
    remedy = "set `allow_anonymous false` on the broker, and give it paraph's roles.acl"
    return grade, f"anyone can ask for {', '.join(passed)}; {remedy}"
