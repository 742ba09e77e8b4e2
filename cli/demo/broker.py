"""Runs a broker for the demo. It listens on a free loopback port and admits anonymous clients."""

import asyncio
import getpass
import logging
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from paraph.daemon.wire.client import MqttSettings
from paraph.errors import ParaphError

MOSQUITTO_CONFIG = """\
user {user}
listener {port} 127.0.0.1
allow_anonymous true
set_tcp_nodelay true
"""


def find_mosquitto() -> str | None:
    """Debian puts it in /usr/sbin, which is only on root's path."""
    return shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


@contextmanager
def running_mosquitto(program: str, folder: Path) -> Iterator[MqttSettings]:
    config, log, port = folder / "mosquitto.conf", folder / "mosquitto.log", _free_port()
    config.write_text(MOSQUITTO_CONFIG.format(user=getpass.getuser(), port=port))
    with (
        log.open("wb") as output,
        subprocess.Popen([program, "-c", config], stderr=output) as broker,
    ):
        try:
            while not _is_listening(port):
                if broker.poll() is not None:
                    raise ParaphError("no_broker", f"mosquitto stopped: {log.read_text().strip()}")
                time.sleep(0.02)
            yield MqttSettings(port=port)
        finally:
            broker.terminate()
            broker.wait()


@contextmanager
def embedded_broker() -> Iterator[MqttSettings]:
    """It runs inside this process, so that the demo needs nothing installed."""
    if not find_spec("amqtt"):
        raise ParaphError("missing_extra", "the demo needs a broker: pip install 'paraph[demo]'")
    from amqtt.broker import Broker

    for noisy in ("amqtt", "transitions", "asyncio"):  # They log every disconnection as a fault.
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    port = _free_port()
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> Broker:
        broker = Broker(config)
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="broker", daemon=True).start()
    broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield MqttSettings(port=port, version="3.1.1")
    finally:
        asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
