"""An emulated Debian 13 box without a network. Its disk lasts from one boot to the next."""

import hashlib
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

PROJECT = Path(__file__).parents[2]
# A stock Raspberry Pi boots without the memory cgroup too.
KERNEL_OPTIONS = "quiet panic=-1 mitigations=off cgroup_disable=memory"
SILENCE_S = 1800  # for the longest test on a loaded host; the guest has closer deadlines

# The emulator, and the guest's console. numpy's wheels need at least these processors.
EMULATORS = {
    "amd64": ("qemu-system-x86_64 -cpu Nehalem", "ttyS0"),
    "arm64": ("qemu-system-aarch64 -machine virt -cpu cortex-a72", "ttyAMA0"),
}


def ensure_image(arch):
    """Holds what the package depends on, and is cached until that or its recipe changes."""
    recipe = Path(__file__).with_name("build-image")
    control = (PROJECT / "deploy/debian/control").read_text()
    packages = re.search(r"^Depends: (.*)", control, re.MULTILINE)[1].split(", ")
    key = hashlib.sha256(recipe.read_bytes() + " ".join(packages).encode()).hexdigest()[:12]
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "paraph")
    image = cache / f"vm-{arch}-{key}"
    if not image.exists():
        print(f"building {image}", flush=True)
        cache.mkdir(parents=True, exist_ok=True)
        subprocess.run([*["sudo"] * bool(os.getuid()), recipe, arch, image, *packages], check=True)
    return image


class Machine:
    def __init__(self, arch, image, folder):
        self._arch, self._image = arch, image
        self.share, self.disk = folder / "share", folder / "disk.img"
        self._console = folder / "console.log"
        self.share.mkdir()
        subprocess.run(["cp", "--sparse=always", image / "root.img", self.disk], check=True)

    @contextmanager
    def booted(self, job):
        """Runs the shell script in /share, and passes on what it prints."""
        (self.share / "job").write_text(f"set -e\n{job}\n")
        (self.share / "status").write_text("")
        with ExitStack() as stack:
            self._output = stack.enter_context((self.share / "output").open("w+", errors="replace"))
            # Each pair joins a port in the guest to one of QEMU's own ends.
            ends = [stack.enter_context(end) for _ in range(2) for end in socket.socketpair()]
            descriptors = [end.fileno() for end in ends]
            self._qemu = subprocess.Popen(self._command(descriptors), pass_fds=descriptors)
            stack.callback(self.cut_power)
            self._deadline = time.monotonic() + SILENCE_S
            yield

    def cut_power(self):
        """Loses all that the guest's kernel has not yet handed to the disk."""
        self._qemu.kill()
        self._qemu.wait()
        self._pass_on_output()

    def status(self):
        """The job's exit status, or nothing while it runs."""
        return (self.share / "status").read_text().strip()

    def wait_for(self, condition):
        while True:
            running = self._qemu.poll() is None and time.monotonic() < self._deadline
            self._pass_on_output()
            if result := condition():
                return result
            if not running:
                sys.exit(f"the VM died or hung:\n{self._console.read_text(errors='replace')}")
            time.sleep(0.02)

    def _pass_on_output(self):
        if text := self._output.read():
            print(text, end="", flush=True)
            self._deadline = time.monotonic() + SILENCE_S

    def _command(self, descriptors):
        emulator, console = EMULATORS[self._arch]
        names = "monitor", "monitor-port", "adapter", "adapter-port"
        options = [
            ("-accel", "tcg"),
            # The guest's clock counts instructions, a thousand million to the second. A busy
            # host then neither trips its timeouts nor stretches a signature.
            ("-icount", "shift=0"),
            ("-m", "1024"),
            ("-nic", "none"),
            ("-display", "none"),
            ("-serial", f"file:{self._console}"),
            ("-kernel", self._image / "vmlinuz"),
            ("-initrd", self._image / "initrd"),
            ("-append", f"root=/dev/vda console={console} {KERNEL_OPTIONS}"),
            ("-drive", f"id=disk,file={self.disk},format=raw,if=virtio,cache=unsafe"),
            ("-virtfs", f"local,path={self.share},mount_tag=share,security_model=none"),
            *(
                ("-chardev", f"socket,id={name},fd={descriptor}")
                for name, descriptor in zip(names, descriptors, strict=True)
            ),
            ("-chardev", "wctablet,id=tablet"),
            ("-mon", "monitor,mode=control"),
            ("-device", "qemu-xhci"),
            ("-device", "virtio-serial-pci"),
            ("-device", "virtserialport,chardev=monitor-port,name=monitor"),
            ("-device", "virtserialport,chardev=adapter-port,name=adapter"),
        ]
        return [*emulator.split(), "-nodefaults", "-no-reboot", *chain(*options)]
