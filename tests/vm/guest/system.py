"""The guest's commands, and the emulator that it runs in."""

import json
import subprocess
from functools import cache
from pathlib import Path

MONITOR = Path("/dev/virtio-ports/monitor")


def run(command):
    """The output of a shell command that must succeed."""
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def unit_property(unit, name):
    return run(f"systemctl show --value --property {name} {unit}")


def qemu(command, **arguments):
    """One command of the QEMU Machine Protocol."""
    _exchange(_monitor(), command, arguments)


@cache
def _monitor():
    port = MONITOR.open("r+b", buffering=0)
    _exchange(port, "qmp_capabilities", {}, tolerated="CommandNotFound")  # if sent before
    return port


def _exchange(port, command, arguments, tolerated=None):
    port.write(json.dumps({"execute": command, "arguments": arguments}).encode() + b"\n")
    for reply in map(json.loads, port):
        if "error" in reply:
            assert reply["error"]["class"] == tolerated, reply
        if "error" in reply or "return" in reply:
            return
