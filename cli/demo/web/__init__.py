"""`paraph demo --web` serves a till and a virtual STU, with the real daemon between them."""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from rich.console import Console

from paraph.cli.demo.box import running_box
from paraph.cli.demo.broker import embedded_broker, find_mosquitto, running_mosquitto
from paraph.cli.demo.web.app import make_app
from paraph.cli.demo.web.checkout import PEER, Checkout
from paraph.cli.demo.web.customer import PAD_MODEL, SyntheticCustomer
from paraph.cli.demo.web.pen import SharedPen
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.topics import Topics
from paraph.office.config import WebSettings
from paraph.office.web.server import serving

SETTINGS = "[evidence]\npublic_key = '{key}'\n[peers]\n{peer} = '{key}'\n"


def run_web(topics: Topics, console: Console) -> None:
    console.print("[bold]paraph demo[/]: a till, the daemon and a pad to sign on")
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="paraph-demo-")))
        mosquitto = find_mosquitto()
        running = running_mosquitto(mosquitto, folder) if mosquitto else embedded_broker()
        broker = stack.enter_context(running)
        where = f"on port {broker.port}, under {topics.of('#')}"
        console.print(f"   [dim]broker    [/] {'mosquitto' if mosquitto else 'amqtt'} {where}")
        shop_key = PrivateKey.generate()
        settings = SETTINGS.format(key=shop_key.public, peer=PEER)
        box = stack.enter_context(running_box(folder, broker, topics, settings, PAD_MODEL))
        console.print("   [dim]pad       [/] a virtual STU-540 on a pseudo-terminal")
        console.print(f"   [dim]state     [/] {folder}, deleted at the end", soft_wrap=True)
        checkout = Checkout(box, SharedPen(box.pad), shop_key, SyntheticCustomer())
        address = stack.enter_context(serving(make_app(checkout), WebSettings(port=0)))
        console.print(f"\nOpen [bold]{address}[/] and end with Ctrl-C.", soft_wrap=True)
        checkout.run()
