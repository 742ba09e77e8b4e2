"""`paraph demo --office` runs three boxes in two shops, their office, and a flow of customers."""

import random
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from rich.console import Console

from paraph.cli.demo.box import START_S, Box, running_box
from paraph.cli.demo.broker import embedded_broker
from paraph.cli.demo.history import add_history
from paraph.cli.demo.script import Script
from paraph.cli.demo.signers import SEED, DemoSigner, synthetic_signer
from paraph.daemon.store.keys import load_keys
from paraph.daemon.wire.client import MqttSettings
from paraph.daemon.wire.topics import Topics
from paraph.errors import ParaphError
from paraph.office import approvals, devices
from paraph.office.changes import Changes
from paraph.office.config import FIRST_LOGIN, OfficeConfig, WebSettings
from paraph.office.database import OfficeDatabase
from paraph.office.service import OfficeService
from paraph.office.web.access import PASSWORD_FILE
from paraph.office.web.pages import make_app
from paraph.office.web.server import serving
from paraph.settings import read_password
from paraph.simulator.signers import Signer

BOXES = (Topics("harbour", "till-1"), Topics("station", "till-1"), Topics("station", "till-2"))
OFFICE = "[office]\npublic_key = '{}'\nsync_interval_s = 2\ntimeout_s = 8\n"
FORGER_SHARE = 0.2


def run_fleet(signer: DemoSigner, console: Console) -> None:
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="paraph-demo-")))
        broker = stack.enter_context(embedded_broker())
        database, address = stack.enter_context(_running_office(folder, broker))
        console.print("[bold]paraph demo[/]: three boxes and their back office, at")
        console.print(f"   {address}", soft_wrap=True)
        boxes = {}
        for topics in BOXES:
            name = f"{topics.site}/{topics.device}"
            (folder / name).mkdir(parents=True)
            running = running_box(folder / name, broker, topics, OFFICE.format(database.key.public))
            boxes[name] = stack.enter_context(running)
        for name, box in boxes.items():
            console.print(f"   [dim]approved  [/] {name}, key {_approve(database, box)}")
        keys = (load_keys(box.folder / "state").device for box in boxes.values())
        add_history(database, keys=dict(zip(BOXES, keys, strict=True)))
        console.print("   [dim]history   [/] a month of made-up sales, by regular-01 and others")
        _show_first_customer(signer, boxes, console)
        invitation = f"Customers keep coming. Watch [bold]{address}[/] and end with Ctrl-C."
        console.print(f"\n{invitation}", soft_wrap=True)
        _serve_customers(boxes, console)


@contextmanager
def _running_office(folder: Path, broker: MqttSettings) -> Iterator[tuple[OfficeDatabase, str]]:
    config = OfficeConfig(folder / "office", mqtt=broker, web=WebSettings(port=0))
    database = OfficeDatabase(config)
    service = OfficeService(config, database)
    loop = threading.Thread(target=service.run, name="office")
    with serving(make_app(config, database, service), config.web) as address:
        password = read_password(config.state_dir / PASSWORD_FILE)
        loop.start()
        try:  # The address holds the login, so nobody has to type it.
            yield database, address.replace("://", f"://{FIRST_LOGIN}:{password}@")
        finally:
            service.stop()
            loop.join()


def _approve(database: OfficeDatabase, box: Box) -> str:
    key_id = load_keys(box.folder / "state").device.public.key_id
    for _ in range(START_S * 5):
        with database.changing() as connection:
            if devices.find(connection, key_id):
                changes = Changes(connection, database.keys, database.unix())
                approvals.approve(changes, key_id, rights=devices.Rights.CHANGE, origin="demo")
                return key_id
        time.sleep(0.2)
    raise ParaphError("not_ready", "a box did not announce itself to the office")


def _show_first_customer(signer: DemoSigner, boxes: dict[str, Box], console: Console) -> None:
    (first, enrolling), (second, verifying), (third, unplugged) = boxes.items()
    genuine = iter(signer.genuine)
    console.print(f"\n[bold cyan]At {first}[/]")
    if Script(enrolling, console).enrol(signer, genuine):
        console.print(f"\n[bold cyan]At {second}, in another shop[/]")
        script = Script(verifying, console)
        if again := next(genuine, None):
            script.verify("The customer signs at this box", signer.customer, again)
        if signer.forgery:
            script.verify("A forger imitates the signature", signer.customer, signer.forgery)
    unplugged.pad.unplug()
    console.print(f"\n[bold cyan]At {third} the pad comes unplugged[/], which the page will show")
    del boxes[third]


def _serve_customers(boxes: dict[str, Box], console: Console) -> None:
    scripts = {name: Script(box, Console(quiet=True)) for name, box in boxes.items()}
    chance, signers = random.Random(SEED), {}
    for attempt in count(100):
        name, seed = chance.choice(list(boxes)), SEED + 1 + chance.randrange(3)
        boxes[name].till.events.clear()
        customer, script = f"customer-{seed}", scripts[name]
        if seed not in signers:
            newcomer = synthetic_signer(seed)
            if script.enrol(newcomer, iter(newcomer.genuine)):
                signers[seed] = Signer(seed)
                console.print(f"   {name}  {customer} enrols")
            continue
        forged = chance.random() < FORGER_SHARE
        signature = (signers[seed].forge if forged else signers[seed].sign)(attempt)
        outcome = script.verify("", customer, signature).outcome
        console.print(f"   {name}  {'a forger of ' * forged}{customer}: {outcome}")
