"""With swap and without the memory cgroup, as on a stock Raspberry Pi."""

import ctypes
import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import wait_for
from tests.vm.guest.system import run, unit_property

PROCESS_MADVISE, MADV_PAGEOUT = 440, 21  # Both numbers are the same on every architecture.


@pytest.fixture
def swap():
    assert "memory" not in Path("/sys/fs/cgroup/cgroup.controllers").read_text()
    run("fallocate -l 32M /swap && chmod 600 /swap && mkswap /swap && swapon /swap")
    yield
    run("swapoff /swap && rm /swap")


def swapped_kb(pid):
    """Ask the kernel to swap out all that it may of a process, as it would when short of memory."""
    process, libc = Path("/proc", str(pid)), ctypes.CDLL(None, use_errno=True)
    descriptor = os.pidfd_open(pid)
    for start, end in re.findall(r"^(\w+)-(\w+) rw-p", (process / "maps").read_text(), re.M):
        span = (ctypes.c_ulong * 2)(int(start, 16), int(end, 16) - int(start, 16))
        done = libc.syscall(PROCESS_MADVISE, descriptor, span, ctypes.c_ulong(1), MADV_PAGEOUT, 0)
        assert done >= 0 or ctypes.get_errno() == errno.EINVAL  # A locked span is refused so.
    os.close(descriptor)
    return int(re.search(r"VmSwap:\s*(\d+)", (process / "status").read_text())[1])


def test_neither_the_daemon_nor_its_trainer_can_be_swapped_out(box, pen, swap):
    daemon = int(unit_property("paraph", "MainPID"))
    request_id = box.client.send("enrol", customer="never-enrolled", timeout_s=600)
    box.client.wait("progress", request_id=request_id, step="waiting")
    wait_for(lambda: run(f"cat /proc/{daemon}/task/*/children"))
    trainer = int(run(f"cat /proc/{daemon}/task/*/children"))
    wait_for(lambda: "pipe_read" in Path(f"/proc/{trainer}/wchan").read_text())

    holding = [sys.executable, "-uc", "import os; held = os.urandom(1 << 20); print(); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(holding, **pipes) as unprotected:
        unprotected.stdout.readline()
        assert swapped_kb(unprotected.pid) > 0
    assert (swapped_kb(daemon), swapped_kb(trainer)) == (0, 0)
    box.client.ask("cancel", target=request_id)
