"""The MQTT client: paho on its own thread, with its silent failures made into events.

Callbacks only post, because an exception in one ends paho's thread without a sign. The owner
should still treat a client that is no longer `alive` as fatal.

paho ignores the limits that a broker announces, and after a reconnection sends again all that it
holds. A broker answers a breach by disconnecting, which would then repeat for ever. So messages
wait here, and paho gets only those that the present connection allows.
"""

import logging
import math
import queue
import secrets
import socket
import ssl
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from paraph.errors import InputError, ParaphError
from paraph.settings import read_password

LOOPBACK = ("127.0.0.1", "::1", "localhost")
MAX_PACKET_BYTES = 16 << 20  # An MQTT 5 broker withholds anything larger.
MQTT_MAX_PACKET_BYTES = 256 << 20  # The protocol allows this, unless the broker names less.
MAX_QUEUED = 5000
MAX_IN_FLIGHT = 20
MAX_FILTERS_A_PACKET = 8  # AWS IoT allows no more, and MQTT has no way to announce that.
MAX_RECONNECT_DELAY_S = 2
LAST_MESSAGE_WAIT_S = 2

log = logging.getLogger(__name__)


class MqttSettings(Struct, frozen=True, forbid_unknown_fields=True):
    host: Annotated[str, Meta(min_length=1, max_length=253)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    version: Literal["5", "3.1.1", 5] = "5"
    keepalive_s: Annotated[int, Meta(ge=2, le=3600)] = 15
    username: str | None = None
    password: str | None = None
    password_file: Path | None = None
    tls: bool | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if self.tls is False and self._needs_tls:
            raise ValueError("`tls` cannot be false with a certificate or a host beyond loopback")
        if self.password and self.password_file:
            raise ValueError("give `password` or `password_file`, not both")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a `username`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")
        try:
            self.host.encode("idna")
        except UnicodeError:
            raise ValueError("`host` is not a host name") from None

    @property
    def _needs_tls(self) -> bool:
        return bool(self.host not in LOOPBACK or self.ca_file or self.cert_file)

    @property
    def uses_tls(self) -> bool:
        return self.tls or self._needs_tls

    def with_login(self, **login: str | Path | None) -> Self:
        """Replace the whole login. Without arguments, the result is anonymous."""
        none = dict.fromkeys(("username", "password", "password_file", "cert_file", "key_file"))
        return replace(self, tls=self.uses_tls or None, **none | login)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)


class Connected(Struct, frozen=True):
    """The client is connected and subscribed. Retained topics must be published again now."""


class Disconnected(Struct, frozen=True):
    """The connection is down, or an attempt failed. The client keeps trying."""

    cause: str


class Message(Struct, frozen=True):
    topic: str
    payload: bytes
    retained: bool = False
    correlation: bytes | None = None


class Oversize(Struct, frozen=True):
    """A packet that the broker would not take."""

    size_bytes: int
    limit_bytes: int

    def __str__(self) -> str:
        return f"{self.size_bytes} bytes, over the broker's limit of {self.limit_bytes}"


class Delivered(Struct, frozen=True):
    """A publication has ended. That does not mean that the broker stored it.

    Only MQTT 5 can tell that it was denied, or that it was too large and so was never sent.
    """

    mid: int
    denied: bool
    oversize: Oversize | None = None


class _BrokerLimits(Struct, frozen=True):
    packet_bytes: int
    in_flight: int


class _Publication(Struct, frozen=True):
    mid: int  # This is our own number, which outlasts the connection.
    message: Message


ClientEvent = Connected | Disconnected | Message | Delivered


class Client:
    """It uses QoS 1 and clean sessions. `post` may run on any thread, and must be quick."""

    def __init__(
        self,
        settings: MqttSettings,
        client_id: str,
        subscriptions: Sequence[str],
        post: Callable[[ClientEvent], object],
        *,
        will: Message | None = None,
        send_retained: bool = False,
    ) -> None:
        self._settings, self._subscriptions, self._post = settings, subscriptions, post
        self._send_retained = send_retained
        self._v5 = settings.version != "3.1.1"
        self._thread: threading.Thread | None = None
        self._refusal = ""
        protocol = paho.MQTTv5 if self._v5 else paho.MQTTv311
        self._paho = paho.Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol)
        self._paho.max_inflight_messages_set(0)  # `_send_waiting` keeps the count instead.
        # paho holds this lock while it calls `on_publish`, so a lock of our own could deadlock.
        self._sending = threading.Condition(self._paho._out_message_mutex)
        self._mids = count(1)
        self._waiting: deque[_Publication] = deque()
        self._in_flight: dict[int, _Publication] = {}  # The keys are paho's packet ids.
        self._limits: _BrokerLimits | None = None  # They are unknown until the broker accepts us.
        self._subscribes_left = 0
        self._logged_oversize: tuple[str, int] | None = None
        self._paho.reconnect_delay_set(1, MAX_RECONNECT_DELAY_S)
        if will:
            self._paho.will_set(will.topic, will.payload, qos=1, retain=will.retained)
        self._secure()
        self._paho.on_pre_connect = self._on_pre_connect
        self._paho.on_socket_open = self._on_socket_open
        self._paho.on_connect = self._on_connect
        self._paho.on_connect_fail = self._on_connect_fail
        self._paho.on_subscribe = self._on_subscribe
        self._paho.on_disconnect = self._on_disconnect
        self._paho.on_message = self._on_message
        self._paho.on_publish = self._on_publish

    def start(self) -> None:
        """Return at once, whether or not the broker is there."""
        options: dict[str, Any] = {}
        if self._v5:
            properties = _properties(PacketTypes.CONNECT, MaximumPacketSize=MAX_PACKET_BYTES)
            options = {"clean_start": True, "properties": properties}
        self._paho.connect_async(*self._settings.address, self._settings.keepalive_s, **options)
        self._paho.loop_start()
        self._thread = self._paho._thread  # paho has no public way to ask whether it runs.

    def stop(self, last: Message | None = None) -> None:
        """Send a last message and disconnect, which withdraws the will."""
        if last and self._paho.is_connected():
            with self._sending:
                self.publish(last)
                self._sending.wait_for(lambda: not self._queued, timeout=LAST_MESSAGE_WAIT_S)
        self._paho.disconnect()
        if self._thread:
            self._thread.join(timeout=1)

    @property
    def alive(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def publish(self, message: Message) -> int | None:
        """Queue a message, also while offline. Return its `mid`, or None if the queue is full.

        A `Delivered` with that `mid` follows, at the earliest when the broker's limits are known.
        """
        if "+" in message.topic or "#" in message.topic:  # paho would raise on its own thread.
            raise ValueError(f"cannot publish on the filter {message.topic!r}")
        with self._sending:
            if self._queued >= MAX_QUEUED:
                return None
            mid = next(self._mids)
            self._waiting.append(_Publication(mid=mid, message=message))
            self._send_waiting()
        return mid

    @property
    def _queued(self) -> int:
        return len(self._waiting) + len(self._in_flight)

    def _send_waiting(self) -> None:
        """Hand paho what the broker has room for, in order. The caller holds `_sending`."""
        while self._waiting and self._limits and len(self._in_flight) < self._limits.in_flight:
            publication = self._waiting.popleft()
            message = publication.message
            properties = self._publish_properties(message)
            size_bytes = _packet_bytes(message, properties)
            if size_bytes > self._limits.packet_bytes:
                oversize = Oversize(size_bytes=size_bytes, limit_bytes=self._limits.packet_bytes)
                self._give_up(publication, oversize)
                continue
            sent = self._paho.publish(
                message.topic, message.payload, 1, message.retained, properties
            )
            if sent.rc == paho.MQTT_ERR_QUEUE_SIZE:  # The packet id is still in use; try the next.
                self._waiting.appendleft(publication)
            else:
                self._in_flight[sent.mid] = publication
        self._sending.notify_all()

    def _publish_properties(self, message: Message) -> Properties | None:
        if not self._v5:
            return None
        given = {} if message.correlation is None else {"CorrelationData": message.correlation}
        return _properties(PacketTypes.PUBLISH, **given)

    def _give_up(self, publication: _Publication, oversize: Oversize) -> None:
        topic = publication.message.topic
        if self._logged_oversize != (topic, oversize.limit_bytes):  # Its sender may try again.
            self._logged_oversize = topic, oversize.limit_bytes
            log.error("a message on %s was not sent: it has %s", topic, oversize)
        self._post(Delivered(publication.mid, denied=False, oversize=oversize))

    def _secure(self) -> None:
        settings, password = self._settings, self._settings.password
        reading = "password_file"
        try:
            if settings.password_file:
                password = read_password(settings.password_file)
            if settings.uses_tls:
                reading = "ca_file"
                context = ssl.create_default_context(cafile=settings.ca_file)
                if settings.cert_file:
                    reading = "cert_file or key_file"
                    context.load_cert_chain(settings.cert_file, settings.key_file, password="")
                self._paho.tls_set_context(context)
        except (OSError, UnicodeDecodeError) as error:
            raise InputError("bad_config", f"cannot use the MQTT {reading}: {error}") from None
        if settings.username:
            self._paho.username_pw_set(settings.username, password)

    def _on_socket_open(self, _: paho.Client, __: None, sock: Any) -> None:
        # Nagle's algorithm would add some 40 ms to each answer.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_pre_connect(self, *_: Any) -> None:
        """Take back what was not acknowledged, because the next broker may have other limits."""
        with self._sending:
            self._limits = None
            self._paho._out_messages.clear()  # paho has no public way to withdraw a message.
            self._waiting.extendleft(reversed(self._in_flight.values()))
            self._in_flight.clear()

    def _on_connect(
        self, _: Any, __: None, ___: Any, code: ReasonCode, announced: Properties | None
    ) -> None:
        if code.is_failure:
            self._refusal = f"the broker refused the connection: {code}"
            return
        self._subscribe()
        with self._sending:
            self._limits = _BrokerLimits(
                packet_bytes=getattr(announced, "MaximumPacketSize", MQTT_MAX_PACKET_BYTES),
                in_flight=min(getattr(announced, "ReceiveMaximum", MAX_IN_FLIGHT), MAX_IN_FLIGHT),
            )
            self._send_waiting()

    def _subscribe(self) -> None:
        handling = 0 if self._send_retained else 2  # These are MQTT's codes for yes and no.
        options = SubscribeOptions(1, retainAsPublished=True, retainHandling=handling)
        starts = range(0, len(self._subscriptions), MAX_FILTERS_A_PACKET)
        self._subscribes_left = len(starts)
        for start in starts:
            topics = self._subscriptions[start : start + MAX_FILTERS_A_PACKET]
            if self._v5:
                self._paho.subscribe([(topic, options) for topic in topics])
            else:
                self._paho.subscribe([(topic, 1) for topic in topics])
        if not starts:
            self._post(Connected())

    def _on_subscribe(
        self, _: Any, __: None, ___: int, codes: list[ReasonCode], *____: Any
    ) -> None:
        if any(code.is_failure for code in codes):
            self._post(Disconnected("the broker refused a subscription: check its ACL"))
            return
        self._subscribes_left -= 1
        if not self._subscribes_left:
            self._post(Connected())

    def _on_connect_fail(self, *_: Any) -> None:
        # paho calls this from its `except` block and passes the error in no other way.
        self._post(Disconnected(str(sys.exception())))

    def _on_disconnect(self, _: Any, __: None, ___: Any, code: ReasonCode, *____: Any) -> None:
        self._post(Disconnected(self._refusal or f"the connection ended: {code}"))
        self._refusal = ""

    def _on_publish(self, _: Any, __: None, packet_id: int, code: ReasonCode, ___: Any) -> None:
        with self._sending:
            self._post(Delivered(self._in_flight.pop(packet_id).mid, denied=code.is_failure))
            self._send_waiting()

    def _on_message(self, _: paho.Client, __: None, got: paho.MQTTMessage) -> None:
        correlation = getattr(got.properties, "CorrelationData", None)
        self._post(Message(got.topic, bytes(got.payload), bool(got.retain), correlation))


class BlockingClient(Client):
    """A client for commands, which wait for what comes next. It gets retained messages too."""

    def __init__(self, settings: MqttSettings, purpose: str, subscriptions: Sequence[str]) -> None:
        self._arrived: queue.SimpleQueue[ClientEvent] = queue.SimpleQueue()
        client_id = f"paraph-{purpose}-{secrets.token_hex(5)}"
        super().__init__(settings, client_id, subscriptions, self._arrived.put, send_retained=True)

    def listen(self, timeout_s: float) -> Iterator[ClientEvent]:
        """Raises ParaphError if a message was too large, since no answer to it can come."""
        deadline_mono = time.monotonic() + timeout_s
        with suppress(queue.Empty):
            while (left_s := deadline_mono - time.monotonic()) > 0:
                event = self._arrived.get(timeout=left_s)
                if isinstance(event, Delivered) and event.oversize:
                    message = f"the request has {event.oversize}; raise that limit"
                    raise ParaphError("too_large", message)
                yield event


def _packet_bytes(message: Message, properties: Properties | None) -> int:
    """Measure a PUBLISH with QoS 1 as a broker's limit does, with all of its headers."""
    packed = properties.pack() if properties else b""  # type: ignore[no-untyped-call]
    # The topic's length and the packet id take two bytes each.
    rest = 4 + len(message.topic.encode()) + len(packed) + len(message.payload)
    # One byte gives the packet's type, and then the length of the rest takes seven bits a byte.
    return 1 + math.ceil(rest.bit_length() / 7) + rest


def _properties(packet: int, **values: object) -> Properties:
    properties = Properties(packet)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties
