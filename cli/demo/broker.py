"""Runs an MQTT broker inside this process, so that the demo needs nothing installed."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from paraph.daemon.wire.client import MqttSettings
from paraph.errors import ParaphError


@contextmanager
def embedded_broker() -> Iterator[MqttSettings]:
    """Listens on a free loopback port and admits anonymous clients."""
    if not find_spec("amqtt"):
        raise ParaphError("missing_extra", "the demo needs a broker: pip install 'paraph[demo]'")
    from amqtt.broker import Broker

    for noisy in ("amqtt", "transitions", "asyncio"):  # They log every disconnection as a fault.
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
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
