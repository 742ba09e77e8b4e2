"""Tests the built package on a real kernel and systemd: `make vm-test`.

The first boot installs it and runs the tests in guest/. Then the power is cut in mid-write, and
each further boot checks what the cuts before it left.

`make vm-test` takes ARCH and POWER_CUTS, and caches the base image in ~/.cache/paraph. To run some
of the tests: `python -m tests.vm amd64 --power-cuts 0 -k watchdog`.
"""

import argparse
import random
import shlex
import shutil
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from tests.vm.machine import PROJECT, Machine, ensure_image

# As an image builder would: no systemd runs in this chroot, as it has no /run.
INSTALL = """
cp paraph.deb /var/tmp
mount --bind / /mnt
mount --bind /proc /mnt/proc
mount --bind /dev /mnt/dev
chroot /mnt dpkg --force-unsafe-io --install /var/tmp/paraph.deb
umount --recursive /mnt
"""
PYTHON = "/usr/lib/paraph/bin/python -B -u"
PYTEST = f"{PYTHON} -m pytest -p no:cacheprovider -vx --tb=short --confcutdir tests/vm/guest"
POWER_CUT = f"{PYTHON} -m tests.vm.guest.power_cuts"
COMMIT_S = 0.5  # about how long one takes on the disk that the guest has slowed down


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.vm", description=__doc__)
    parser.add_argument("arch", choices=["amd64", "arm64"])
    parser.add_argument("--power-cuts", type=int, default=1)
    options, for_pytest = parser.parse_known_args()
    image = ensure_image(options.arch)
    version = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["version"]

    with tempfile.TemporaryDirectory(prefix="paraph-vm-") as folder:
        machine = Machine(options.arch, image, Path(folder))
        for name, built in {
            "paraph.deb": f"dist/paraph_{version}_{options.arch}.deb",
            "released.deb": f"dist/released/paraph_0.1.0_{options.arch}.deb",
        }.items():
            shutil.copy(PROJECT / built, machine.share / name)
        for part in ("rig", "vm"):
            shutil.copytree(PROJECT / "tests" / part, machine.share / "tests" / part)
        (machine.share / "tests/__init__.py").touch()

        job = f"{INSTALL}{PYTEST} {shlex.join(for_pytest)} tests/vm/guest\n"
        for cut in range(1, options.power_cuts + 1):
            with machine.booted(f"{job}{POWER_CUT} --cut {cut}"):
                cut_power_in_mid_write(machine)
            print(f"power cut {cut} of {options.power_cuts}", flush=True)
            job = ""
        with machine.booted(job or POWER_CUT):
            if machine.wait_for(machine.status) != "0":
                sys.exit("the tests in the VM failed")


def cut_power_in_mid_write(machine):
    armed = machine.share / "armed"
    machine.wait_for(lambda: armed.exists() or machine.status())
    if not armed.exists():
        sys.exit("the tests in the VM failed")
    before_ns = machine.disk.stat().st_mtime_ns
    machine.wait_for(lambda: machine.disk.stat().st_mtime_ns != before_ns)
    time.sleep(random.uniform(0, COMMIT_S))
    machine.cut_power()
    armed.unlink()


if __name__ == "__main__":
    main()
