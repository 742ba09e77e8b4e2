"""Runs `paraph run` in its own process, with a virtual pad plugged into it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from paraph.daemon.wire.client import MqttSettings
from paraph.daemon.wire.health import DeviceState
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.till import Till
from paraph.daemon.wire.topics import Topics
from paraph.errors import ParaphError
from paraph.simulator.virtual_pad import VirtualPad

PAD_MODEL = "wacom-v"
START_S = 60
CONFIG = """\
site = "{topics.site}"
device = "{topics.device}"
state_dir = "state"
[mqtt]
port = {broker.port}
version = "{broker.version}"
[pad]
model = "{model}"
path = '{folder}/pad'
"""


@dataclass(frozen=True)
class Box:
    pad: VirtualPad
    till: Till
    folder: Path


@contextmanager
def running_box(
    folder: Path,
    broker: MqttSettings,
    topics: Topics,
    further_settings: str = "",
    model: str = PAD_MODEL,
) -> Iterator[Box]:
    config, log = folder / "paraph.toml", folder / "daemon.log"
    settings = CONFIG.format(topics=topics, broker=broker, model=model, folder=folder)
    config.write_text(settings + further_settings)
    with (
        VirtualPad(model, folder / "pad") as pad,
        Till(broker, topics, list(Op), events=True) as till,
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "paraph.cli", "run", "--config", config], stderr=output
        ) as daemon,
    ):
        try:
            _await_ready(till, daemon, log)
            yield Box(pad, till, folder)
        finally:
            daemon.terminate()
            daemon.wait()  # After Ctrl-C, Popen would not wait, and the folder would go too soon.


def _await_ready(till: Till, daemon: "subprocess.Popen[bytes]", log: Path) -> None:
    for _ in range(START_S):
        if till.wait_until(lambda: till.status and till.status.state is DeviceState.READY, 1):
            return
        if daemon.poll() is not None:
            break
    last_line = log.read_text().strip().rpartition("\n")[2]
    raise ParaphError("not_ready", f"the daemon did not get ready: {last_line}")
