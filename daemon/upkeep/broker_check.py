"""What `paraph check` asks of the broker. It sends no request that the daemon would admit."""

import queue
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from paraph.daemon.config import Config
from paraph.daemon.upkeep.findings import Finding, Grade
from paraph.daemon.wire.client import (
    Client,
    ClientEvent,
    Connected,
    Delivered,
    Disconnected,
    Message,
    MqttSettings,
)
from paraph.daemon.wire.health import Status
from paraph.daemon.wire.requests import Op
from paraph.models.errors import ParaphError

PATIENCE_S = 5
TILL_OPS = (Op.VERIFY, Op.FINISH, Op.CANCEL, Op.RESULT)


class Echo(Struct, frozen=True):
    """The payload of `check`."""

    nonce: str


@dataclass
class _Connection:
    client: Client
    arriving: queue.SimpleQueue[ClientEvent]
    heard: list[ClientEvent] = field(default_factory=list)

    def wait(self, wanted: Callable[[ClientEvent], object]) -> ClientEvent | None:
        deadline_mono = time.monotonic() + PATIENCE_S
        with suppress(queue.Empty):
            while (left_s := deadline_mono - time.monotonic()) > 0:
                self.heard.append(event := self.arriving.get(timeout=left_s))
                if wanted(event) or isinstance(event, Disconnected):
                    return event
        return None

    @property
    def messages(self) -> list[Message]:
        return [event for event in self.heard if isinstance(event, Message)]


def check_broker(config: Config) -> tuple[list[Finding], Status | None]:
    """Also gives the daemon's retained status, if there is one."""
    topics, where = config.topics, "{}:{}".format(*config.mqtt.address)
    try:
        with _connected(config.mqtt, [topics.check, topics.status, topics.request("+")]) as own:
            findings = [_round_trip(config, own, where), _anonymous(config, own)]
    except ParaphError as error:
        failure = Finding("broker", Grade.FAILED, f"{where}: {error}")
        return [failure, Finding("anonymous", Grade.WARNING, "not tried: mend the broker")], None
    status = None
    for message in own.messages:
        if message.topic == topics.status:
            with suppress(ValueError):
                status = msgspec.json.decode(message.payload, type=Status)
    return findings, status


@contextmanager
def _connected(settings: MqttSettings, subscriptions: list[str]) -> Iterator[_Connection]:
    arriving: queue.SimpleQueue[ClientEvent] = queue.SimpleQueue()
    client_id = f"paraph-check-{secrets.token_hex(5)}"  # the daemon's own would evict it
    client = Client(settings, client_id, subscriptions, arriving.put, send_retained=True)
    connection = _Connection(client, arriving)
    client.start()
    try:
        first = connection.wait(lambda event: isinstance(event, Connected))
        if isinstance(first, Disconnected):
            raise ParaphError("refused", f"{first.cause}; {_remedy(first.cause)}")
        if first is None:
            raise ParaphError(
                "silent", "no answer; check [mqtt] host, port and tls, and the network"
            )
        yield connection
    finally:
        client.stop()


def _remedy(cause: str) -> str:
    if "not yet valid" in cause or "expired" in cause:
        return "check this box's clock, and the dates in the broker's certificate"
    if "certificate" in cause.lower():
        return "check [mqtt] ca_file and cert_file, and that the certificate names this host"
    if "the broker refused" in cause:
        return "check the login under [mqtt]"
    return "start the broker, or check [mqtt] host, port and tls"


def _echoed(config: Config, own: _Connection) -> bool:
    payload = msgspec.json.encode(Echo(secrets.token_hex(8)))
    own.client.publish(Message(config.topics.check, payload))
    end = own.wait(
        lambda event: (
            (isinstance(event, Message) and event.payload == payload)
            or (isinstance(event, Delivered) and event.denied)
        )
    )
    return isinstance(end, Message)


def _round_trip(config: Config, own: _Connection, where: str) -> Finding:
    began_mono = time.monotonic()
    if not _echoed(config, own):
        remedy = "give this login the lines of the role `device` in roles.acl"
        return Finding(
            "broker", Grade.FAILED, f"nothing came back on {config.topics.check}; {remedy}"
        )
    taken_ms = (time.monotonic() - began_mono) * 1000
    security = "with TLS" if config.mqtt.uses_tls else "without TLS"
    return Finding("broker", Grade.OK, f"{where}, {security}: a round trip took {taken_ms:.0f} ms")


def _anonymous(config: Config, own: _Connection) -> Finding:
    """The probes are malformed, and count only if they reach the daemon's own login."""
    login = dict.fromkeys(("username", "password", "password_file", "cert_file", "key_file"))
    settings = msgspec.structs.replace(config.mqtt, tls=config.mqtt.uses_tls or None, **login)
    probe = msgspec.json.encode({"request_id": f"paraph-check-{secrets.token_hex(8)}"})
    try:
        with _connected(settings, []) as stranger:
            for op in Op:
                stranger.client.publish(Message(config.topics.request(op), probe))
                reply = stranger.wait(lambda event: isinstance(event, Delivered))
                if not isinstance(reply, Delivered):
                    stranger.wait(lambda event: isinstance(event, Connected))  # it may hang up
    except ParaphError as error:
        if error.code == "refused":
            return Finding("anonymous", Grade.OK, "the broker admits no client without a login")
        return Finding("anonymous", Grade.WARNING, "the broker did not answer; run this again")
    _echoed(config, own)  # whatever got through has arrived before this
    passed = [each.topic.rpartition("/")[2] for each in own.messages if each.payload == probe]
    if not passed:
        return Finding("anonymous", Grade.OK, "a client without a login can make no request")
    grade = Grade.WARNING if set(passed) <= set(TILL_OPS) else Grade.FAILED
    remedy = "set `allow_anonymous false` on the broker, and give it paraph's roles.acl"
    return Finding("anonymous", grade, f"anyone can ask for {', '.join(passed)}; {remedy}")
