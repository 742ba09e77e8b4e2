"""Runs the present programs on copies of what release 0.1.0 wrote.

These tests use only commands, MQTT and the Python names in the manual, so that no change behind
those interfaces needs a change here.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import paraph
from tests import rig
from tests.rig.office import Office

RELEASE = Path(__file__).with_name("0.1.0")

ACCEPTED = ("accepted", None)
DONE = ("done", None)
LOCKED = ("no_decision", "locked")
NOT_ENROLLED = ("no_decision", "not_enrolled")
REPLAY = ("rejected", "replay")


def read_json(name):
    return json.loads((RELEASE / name).read_text())


def read_lines(name):
    return [json.loads(line) for line in (RELEASE / name).read_text().splitlines()]


def signature(name):
    return RELEASE / f"signatures/{name}.csv"


def run(*arguments, **options):
    """Gives the output of a `paraph` command that must succeed."""
    result = rig.paraph(*arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def ending(answer):
    return answer["outcome"], answer["reason"]


def verify(till, customer, name):
    """The signature is played only if the till asks for one."""
    return ending(till.verify(customer, signature(name)))


def refusal(till, customer):
    """Asks for a verification that must end before anyone signs."""
    return ending(till.client.ask("verify", customer=customer, transaction="t", timeout_s=20))


def assert_same_ink(found, name, tolerance_mm):
    """Compares points at equal shares of the pen's path, as formats differ in rate and origin."""

    def path(each):
        line = (each.x_mm + 1j * each.y_mm)[each.down]
        along = np.r_[0, np.cumsum(np.abs(np.diff(line)))]
        points = np.interp(np.linspace(0, along[-1], 100), along, line)
        return points - points.mean()

    assert np.abs(path(found) - path(paraph.read(signature(name)))).mean() < tolerance_mm


def copy_state(name, folder):
    """Also gives back the private modes, which git does not keep."""
    state = shutil.copytree(RELEASE / name, folder / "state")
    for path in [state, *state.rglob("*")]:
        path.chmod(0o700 if path.is_dir() else 0o600)


def clock_at(unix_s):
    """Gives an environment that sets the wall clock back, so that nothing frozen expires."""
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    assert libraries, "this needs libfaketime: run `make setup`"
    sleep_fix = Path(__file__).parents[1] / "faults/site"
    return {
        "LD_PRELOAD": str(libraries[0]),
        "PYTHONPATH": os.pathsep.join([str(sleep_fix), *sys.path]),
        "FAKETIME": f"{round(unix_s - time.time()):+}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_DISABLE_SHM": "1",
        "NO_FAKE_STAT": "1",
    }


class OfficeInThePast(Office):
    def __init__(self, folder, settings, env):
        super().__init__(folder, settings)
        self._env = env

    def start(self):
        with patch.dict(os.environ, self._env):
            super().start()

    def run(self, *arguments):
        with patch.dict(os.environ, self._env):
            return super().run(*arguments)
