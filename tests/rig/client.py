"""A client that knows only paho, JSON and the documented fields, as an integrator's would."""

import json
import socket
import threading
import uuid

import paho.mqtt.client as mqtt

from tests.rig.processes import PATIENCE_S


def new_id():
    return str(uuid.uuid4())


class PlainClient:
    """Keeps all that it hears under the prefix. Topics here are relative to that prefix."""

    def __init__(self, port, prefix, *, protocol=mqtt.MQTTv5):
        self.prefix, self._port = prefix, port
        self.heard = []  # (topic, body, paho's message)
        self._changed = threading.Condition()
        self.subscribed = threading.Event()
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=protocol)
        self.paho.reconnect_delay_set(1, 1)
        self.paho.on_connect = lambda client, *_: client.subscribe(f"{prefix}#", qos=1)
        self.paho.on_subscribe = lambda *_: self.subscribed.set()
        self.paho.on_disconnect = lambda *_: self.subscribed.clear()
        self.paho.on_message = self._hear
        self.paho.on_socket_open = lambda _, __, link: link.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )

    def __enter__(self):
        self.paho.connect("127.0.0.1", self._port)
        self.paho.loop_start()
        assert self.subscribed.wait(PATIENCE_S)
        return self

    def __exit__(self, *_):
        self.paho.disconnect()
        self.paho.loop_stop()

    def publish(self, op, payload, qos=1, **options):
        return self.paho.publish(f"{self.prefix}request/{op}", payload, qos, **options)

    def send(self, op, **fields):
        fields = {"request_id": new_id()} | fields
        self.publish(op, json.dumps(fields))
        return fields["request_id"]

    def ask(self, op, **fields):
        since = self.mark()
        return self.wait(f"response/{op}", since, request_id=self.send(op, **fields))

    def mark(self):
        """A place in what was heard, to wait for what comes after it."""
        return len(self.heard)

    def wait(self, topic, since=0, **fields):
        """The first body on the topic that has these fields."""
        return self.next_message(
            since, lambda where, body: where == topic and fields.items() <= body.items()
        )[1]

    def wait_status(self, state, **fields):
        """Until it is the latest status."""
        wanted = {"state": state, **fields}.items()
        with self._changed:
            reached = self._changed.wait_for(lambda: wanted <= self.status.items(), PATIENCE_S)
            assert reached, self.status
            return self.status

    @property
    def status(self):
        return next((body for topic, body, _ in reversed(self.heard) if topic == "status"), {})

    def bodies(self, prefix, since=0):
        return [body for topic, body, _ in self.heard[since:] if topic.startswith(prefix)]

    def next_message(self, since, matches):
        """The place after the first match, and its body."""
        place = since

        def found():
            nonlocal place
            while place < len(self.heard) and not matches(*self.heard[place][:2]):
                place += 1
            return place < len(self.heard)

        with self._changed:
            assert self._changed.wait_for(found, PATIENCE_S), self.heard[-5:]
            return place + 1, self.heard[place][1]

    def _hear(self, _, __, message):
        topic = message.topic.removeprefix(self.prefix)
        if not topic.startswith("request/"):
            with self._changed:
                self.heard.append((topic, json.loads(message.payload), message))
                self._changed.notify_all()
