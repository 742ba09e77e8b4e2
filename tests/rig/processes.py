"""Each process is started on entering, and ended by its own handle on leaving."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from paraph.drivers.formats import write_signature

PATIENCE_S = 60  # for a loaded machine; nothing waits this long when all is well
PARAPH = [sys.executable, "-m", "paraph.cli"]


def wait_for(condition, what="a condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def paraph(*arguments, **options):
    command = [*PARAPH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)


class Process:
    process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.kill()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Mosquitto(Process):
    """`settings` are the lines of its configuration after the listener's."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.port = free_port()
        self.log = folder / f"mosquitto-{self.port}.log"
        self.config = folder / f"mosquitto-{self.port}.conf"
        self.config.write_text(
            f"user {getpass.getuser()}\nset_tcp_nodelay true\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "the tests need mosquitto: run `make setup`"
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([program, "-c", self.config], stderr=log)
        wait_for(self._listening, "mosquitto")

    def _listening(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Simulator(Process):
    def __init__(self, folder, model="wacom-v", *options):
        self.model, self.link, self._options = model, folder / "pad", options

    def start(self):
        command = [*PARAPH, "simulate", "--pad", self.model, "--link", self.link, *self._options]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)
        assert self.process.stdout.readline() == "ready\n"

    def tell(self, line):
        """A file's path, `:unplug` or `:plug`. Returns the simulator's reply."""
        print(line, file=self.process.stdin)
        return self.process.stdout.readline().strip()

    def play(self, signature):
        """A Signature, or the path of one."""
        if not isinstance(signature, Path):
            write_signature(self.link.with_name("playing.csv"), signature)
            signature = self.link.with_name("playing.csv")
        assert self.tell(signature) == "played"

    def kill(self):
        super().kill()
        self.process.stdin.close()
        self.process.stdout.close()


class Daemon(Process):
    """`settings` maps dotted configuration keys to values, such as {"verifier.shadow": True}."""

    def __init__(self, folder, port, pad, site="shop", device="till", settings=None, env=None):
        self.prefix = f"paraph/v1/{site}/{device}/"
        self.config, self.log = folder / "paraph.toml", folder / "daemon.log"
        self.state_dir = folder / "state"
        self.env = env or {}
        self.settings = {"site": site, "device": device, "state_dir": str(self.state_dir)}
        self.settings |= {"mqtt.port": port, "pad.model": pad.model, "pad.path": str(pad.link)}
        self.settings |= settings or {}

    def write_config(self):
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in self.settings.items())
        self.config.write_text("".join(lines))
        return self.config

    def start(self):
        command = [*PARAPH, "run", "--config", self.write_config()]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | self.env)

    def resident_mb(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6
