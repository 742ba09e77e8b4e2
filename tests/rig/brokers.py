"""A second MQTT 5 broker, and a relay that shows what a client sends to one."""

import os
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from tests.rig.processes import Process, free_port, wait_for

PUBLISH, PUBACK, SUBSCRIBE = 3, 4, 8


class RabbitMq(Process):
    """`program` is the `rabbitmq-server` of version 3.13 or later, with Erlang beside it."""

    def __init__(self, folder, program, max_packet_bytes):
        self.port, self.log, self._program = free_port(), folder / "rabbitmq.log", Path(program)
        (folder / "plugins").write_text("[rabbitmq_mqtt].")
        (folder / "rabbitmq.conf").write_text(
            "listeners.tcp = none\n"
            "distribution.listener.interface = 127.0.0.1\n"
            f"mqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            f"mqtt.max_packet_size_authenticated = {max_packet_bytes}\n"
        )
        self._env = os.environ | {
            "PATH": f"{self._program.parent}:{os.environ['PATH']}",
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_NODENAME": "paraph@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_ALLOW_INPUT": "1",  # The script then gives its process to the broker.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-noinput",
        }

    def start(self):
        # Erlang would otherwise start a name server that outlives the test.
        self._names = subprocess.Popen(["epmd"], env=self._env)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([self._program], env=self._env, stdout=log, stderr=log)
        wait_for(self._started, "RabbitMQ")

    def kill(self):
        super().kill()
        self._names.kill()
        self._names.wait()

    def _started(self):
        assert self.process.poll() is None, self.log.read_text()
        return "Server startup complete" in self.log.read_text()


class Relay:
    """Passes each connection on to `broker_port`, and keeps the packets that the client sent."""

    def __init__(self, broker_port):
        self.broker_port = broker_port
        self.acknowledging = True  # If not, the broker's PUBACKs are lost.
        self.connections = []  # Each is a list of (packet type, the bytes after the length).
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._links = []

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _close(self._listener)
        self.cut()

    def cut(self):
        _close(*self._links)

    def sent(self, kind):
        """The packets of this type on the latest connection."""
        return [body for each in self.connections[-1:] for type_, body in each if type_ == kind]

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                broker = socket.create_connection(("127.0.0.1", self.broker_port))
                self._links = [client, broker]
                self.connections.append([])
                for way in (client, broker, self.connections[-1]), (broker, client, []):
                    threading.Thread(target=self._pass_on, args=way, daemon=True).start()

    def _pass_on(self, source, target, seen):
        with suppress(OSError, IndexError, ValueError), source.makefile("rb") as stream:
            while len(head := stream.read(2)) == 2:
                while head[-1] & 0x80:
                    head += bytes([stream.read(1)[0]])
                body = stream.read(sum((byte & 0x7F) << 7 * n for n, byte in enumerate(head[1:])))
                seen.append((head[0] >> 4, body))
                if self.acknowledging or head[0] >> 4 != PUBACK:
                    target.sendall(head + body)
        _close(source, target)


def _close(*links):
    for link in links:
        with suppress(OSError):
            link.shutdown(socket.SHUT_RDWR)
        link.close()
