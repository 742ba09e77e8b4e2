"""A simulated pad on a pseudo-terminal, in real time."""

import os
import select
import threading
import time
import tty
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Self

from paraph.drivers.transports.serial_port import is_pseudo_terminal
from paraph.errors import InputError
from paraph.files import naming
from paraph.models.signature import Signature
from paraph.simulator.catalogue import as_serial_device, make_device
from paraph.simulator.faults import NO_FAULTS, Faults
from paraph.simulator.fitting import HOVER_S

LISTEN_S = 0.05


class VirtualPad:
    """While it is plugged in, `link` is a symbolic link to the terminal that a host opens."""

    def __init__(self, model: str, link: str | os.PathLike[str]) -> None:
        self.model = model
        self.link = Path(link)
        self.device = make_device(model)
        self._line = as_serial_device(self.device)
        self._lock = threading.Lock()  # guards the device and the terminal
        self._unplugged = threading.Event()
        self._unplugged.set()

    def __enter__(self) -> Self:
        self.plug()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    def plug(self) -> None:
        """Plug in a freshly started device, on a new pseudo-terminal."""
        if not self._unplugged.is_set():
            return
        with naming(self.link):
            if self.link.is_symlink() and is_pseudo_terminal(str(self.link)):
                self.link.unlink()  # left by a simulator that was killed
            if os.path.lexists(self.link):
                raise InputError("file_error", "it exists already; choose another path to link")
            # Keep the host's end open too, or reads would fail while no host is connected.
            self._device_fd, self._host_fd = os.openpty()
            tty.setraw(self._host_fd)
            os.set_blocking(self._device_fd, False)
            self.link.symlink_to(os.ttyname(self._host_fd))
        self.device = make_device(self.model)
        self._line = as_serial_device(self.device)
        self._unplugged.clear()
        self._listener = threading.Thread(target=self._listen, name="virtual-pad", daemon=True)
        self._listener.start()

    def unplug(self) -> None:
        if self._unplugged.is_set():
            return
        self._unplugged.set()
        self._listener.join()
        with self._lock:
            if os.path.realpath(self.link) == os.ttyname(self._host_fd):
                self.link.unlink()
            os.close(self._device_fd)
            os.close(self._host_fd)

    def play(self, signature: Signature, faults: Faults = NO_FAULTS) -> None:
        """Play a signature in real time. Return when it ends or the pad is unplugged."""
        self._answer_host()  # its last command may be the one that starts the stream
        with self._lock:
            traffic = self._line.traffic(signature, faults)
        start_mono = time.monotonic()
        for at_s, clump in groupby(traffic, lambda chunk: chunk.arrival_mono):
            # The schedule is absolute, so that a late wake-up is caught up as on a real line.
            if self._unplugged.wait(start_mono + at_s - time.monotonic()):
                return
            self.send(b"".join(chunk.data for chunk in clump))
        if signature.duration_s + 2 * HOVER_S + faults.pause_s >= faults.unplug_after_s:
            self.unplug()

    def send(self, data: bytes) -> None:
        """Send bytes to the host. As on a real port, they are lost if its buffer is full."""
        with self._lock, suppress(BlockingIOError):
            if not self._unplugged.is_set():
                os.write(self._device_fd, data)

    def _listen(self) -> None:
        while not self._unplugged.is_set():
            if select.select([self._device_fd], [], [], LISTEN_S)[0]:
                self._answer_host()

    def _answer_host(self) -> None:
        with self._lock, suppress(BlockingIOError):
            if not self._unplugged.is_set():
                os.write(self._device_fd, self._line.receive(os.read(self._device_fd, 4096)))
