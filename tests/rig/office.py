"""`paraph office` as a process, and its commands."""

import base64
import json
import subprocess
import urllib.request
from pathlib import Path

from tests.rig.processes import PARAPH, PATIENCE_S, Process, free_port, paraph, wait_for


class Office(Process):
    """`settings` maps dotted configuration keys to values."""

    def __init__(self, folder, settings):
        folder.mkdir(exist_ok=True)
        self.config, self.log = folder / "office.toml", folder / "office.log"
        self.settings = {"state_dir": str(folder / "state"), "web.port": free_port(), **settings}
        self.url = f"http://127.0.0.1:{self.settings['web.port']}/"
        given = {key: value for key, value in self.settings.items() if value is not None}
        self.config.write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in given.items()))

    def start(self):
        self.log.write_text("")
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*PARAPH, "office", "--config", self.config], stderr=log
            )
        wait_for(self._serving, "the office")

    def _serving(self):
        assert self.process.poll() is None, self.log.read_text()
        return "its page at" in self.log.read_text()

    def run(self, *arguments):
        return paraph("office", *arguments, "--config", self.config)

    def command(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def objects(self, *arguments):
        return [json.loads(line) for line in self.command(*arguments, "--json").splitlines()]

    @property
    def login(self):
        """This is the login that the office makes at its first start."""
        return "office", Path(self.settings["state_dir"], "page-password").read_text().strip()

    def get(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        secret = base64.b64encode(":".join(self.login).encode()).decode()
        direct.addheaders = [("Authorization", f"Basic {secret}")]
        with direct.open(self.url + path, timeout=PATIENCE_S) as response:
            return response.read().decode()

    def events(self):
        return [json.loads(line) for line in self.get("events.jsonl").splitlines()]
