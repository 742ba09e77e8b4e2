"""Follows docs/rollout.md by its own commands, on the package's broker, logins and ACL.

Only root's part is stood in for: /etc/paraph is a folder of the test, and the test is systemd.
"""

import json
import os
import shlex
import signal
import subprocess
from contextlib import ExitStack, contextmanager

from tests.daemon.box import genuine, stranger
from tests.deploy.installation import Installation
from tests.end_to_end.test_manual import blocks
from tests.rig import Simulator, wait_for
from tests.rig.processes import PARAPH, Process

(
    VARIABLES, START, RECORD, CAPTURE, SHADOW_SALE, TUNE, GO_LIVE, NEW_KEY, BACK_UP, RESTORE, RESUME
) = blocks("rollout.md", "sh")  # fmt: skip
SHADOW, LIVE = blocks("rollout.md", "toml")
LIVE_SALE = GO_LIVE.splitlines()[-1]


class InstalledBox(Process):
    def __init__(self, folder, pad):
        folder.mkdir()
        self.folder, self.pad, self.installation = folder, pad, Installation(folder)
        self._shipped = (folder / "paraph.toml").read_text().splitlines()
        self.configure("")

    def configure(self, addition):
        kept = [line for line in self._shipped if not line.startswith("device =")]
        lines = [f'state_dir = "{self.folder}/state"', 'device = "till-3"', *kept]
        lines += ["[pad]", f'model = "{self.pad.model}"', f'path = "{self.pad.link}"', addition]
        (self.folder / "paraph.toml").write_text("\n".join(lines))

    def start(self):
        command = [*PARAPH, "run", "--config", self.folder / "paraph.toml"]
        self.process = subprocess.Popen(command)
        watch = RECORD.split(" -c ")[0] + RECORD.split("recorder")[1].split("-t ")[0]
        with self.background(f"{watch} -t 'paraph/v1/+/+/status'") as statuses:
            assert any('"ready"' in line or '"restored"' in line for line in statuses.stdout)

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def background(self, text):
        script = f'sudo() {{ "$@"; }}\nparaph() {{ {shlex.join(PARAPH)} "$@"; }}\n{VARIABLES}{text}'
        script = script.replace("18883", str(self.installation.broker.port))
        script = script.replace("/etc/paraph", str(self.folder)).replace("/mnt/usb", ".")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(
            ["sh", "-c", script], cwd=self.folder.parent, start_new_session=True, **pipes
        ) as shell:
            try:
                yield shell
            finally:
                if shell.poll() is None:
                    os.killpg(shell.pid, signal.SIGTERM)

    def follow(self, block, signature=None):
        """Run the lines, and sign when the pad waits. Return what they printed."""
        before, _, rest = block.partition("sudo systemctl ")
        printed = ""
        with self.background(before) as shell:
            for line in shell.stdout:
                printed += line
                if line.startswith("waiting"):
                    self.pad.play(signature)
            assert shell.wait() == 0, printed
        if rest:
            verb, _, rest = rest.partition(" paraph\n")
            getattr(self, verb)()
            printed += self.follow(rest, signature)
        return printed


def test_a_shop_goes_from_unboxing_to_live_decisions_and_replaces_its_box(tmp_path):
    events = tmp_path / "events.jsonl"
    with Simulator(tmp_path) as pad, ExitStack() as stack:
        box = InstalledBox(tmp_path / "first", pad)
        stack.enter_context(box.installation.broker)
        stack.enter_context(box)
        box.configure(SHADOW)
        assert "warning verifier" in box.follow(START)
        stack.enter_context(box.background(RECORD))

        for sale in range(3):
            assert "not_enrolled" in box.follow(f"{LIVE_SALE} || true")
            assert f"references: {sale + 1}" in box.follow(CAPTURE, genuine(sale))
        printed = box.follow(SHADOW_SALE, genuine(3))
        assert "reason: shadow" in printed
        assert "references: 4" in printed

        wait_for(lambda: events.read_text().count('"confirm"') == 4, "the recorder")
        assert "1 scored signatures in 1 sales" in box.follow(TUNE)
        assert (tmp_path / "tune.png").read_bytes().startswith(b"\x89PNG")

        box.configure(LIVE)
        assert "accepted: " in box.follow(GO_LIVE, genuine(4))
        assert "rejected: " in box.follow(LIVE_SALE, stranger())
        wait_for(lambda: '"outcome":"rejected"' in events.read_text(), "the recorder")
        box.follow(NEW_KEY + BACK_UP)
        key = box.follow("sudo paraph keys show $CONFIG")
        box.kill()
        recorded = map(json.loads, events.read_text().splitlines())
        assert {e["false_accept_percent"] for e in recorded if e.get("score")} == {2, 1}

        new = InstalledBox(tmp_path / "second", pad)
        stack.enter_context(new.installation.broker)
        stack.enter_context(new)
        new.configure(LIVE)
        new.follow(RESTORE)
        assert "reason: restored" in new.follow(f"{LIVE_SALE} || true")
        new.follow(RESUME)
        assert "accepted: " in new.follow(LIVE_SALE, genuine(5))
        assert new.follow("sudo paraph keys show $CONFIG") == key
