"""A simulated pad on a pseudo-terminal, in real time."""

import math
import os
import select
import threading
import time
import tty
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Self

from PIL import Image

from paraph.drivers.catalogue.profiles import check_model
from paraph.drivers.transports import Chunk
from paraph.drivers.transports.serial_port import is_pseudo_terminal
from paraph.errors import InputError
from paraph.files import naming
from paraph.models.signature import Signature
from paraph.simulator.buttons import tap
from paraph.simulator.catalogue import as_serial_device, make_device
from paraph.simulator.faults import NO_FAULTS, Faults
from paraph.simulator.fitting import HOVER_S
from paraph.simulator.live_pen import LivePen, PenPosition
from paraph.simulator.stu import Stu

LISTEN_S = 0.05
BITS_PER_BYTE = 10  # with its start and stop bits


class VirtualPad:
    """While it is plugged in, `link` is a symbolic link to the terminal that a host opens."""

    def __init__(
        self,
        model: str,
        link: str | os.PathLike[str],
        *,
        stu: str | None = None,
        rotation: int = 0,
        baud: float = math.inf,
    ) -> None:
        """`stu` is an STU's number, and `rotation` is as in `[pad]`. `baud` slows the host."""
        self.model = check_model(model)
        if stu and self.model != "wacom-stu":
            raise InputError("bad_option", f"a {model} is no STU; use the model wacom-stu")
        if rotation not in (0, 90, 180, 270):
            raise InputError("bad_option", "the rotation must be 0, 90, 180 or 270")
        self.link = Path(link)
        self._stu_number, self._rotation, self._baud = stu, rotation, baud
        self._switch_on()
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
        self._switch_on()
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
        last_s = signature.duration_s + 2 * HOVER_S + faults.pause_s
        if self._send_in_time(traffic) and last_s >= faults.unplug_after_s:
            self.unplug()

    def press(self, button: str) -> None:
        """Tap "ok", "clear" or "cancel" on an STU with the pen, in real time."""
        with self._lock:
            traffic = tap(self._stu, button, self._rotation, self._line)
        self._send_in_time(traffic)

    def move_pen(self, x: float, y: float, pressure: float, at_s: float | None = None) -> None:
        """Move the pen at once. A pressure of 0 lifts it, and 1 is the most.

        x and y run from 0 to 1, from the top left corner as the customer sees it. Positions that
        arrive in batches need `at_s`, the time of each on any one clock.
        """
        for _ in range(self._rotation // 90):
            x, y = y, 1 - x
        position = PenPosition(time.monotonic() if at_s is None else at_s, x, y, pressure)
        with self._lock:
            reports = self._pen.move(position)
        self.send(b"".join(reports))

    def screen(self) -> Image.Image:
        """Return what a customer sees on an STU: the host's picture, and the pad's own ink."""
        with self._lock:
            return self._stu.screen.rotate(-self._rotation, expand=True)

    def send(self, data: bytes) -> None:
        """Send bytes to the host. As on a real port, they are lost if its buffer is full."""
        with self._lock, suppress(BlockingIOError):
            if not self._unplugged.is_set():
                self._line.sent(data)
                os.write(self._device_fd, data)

    @property
    def _stu(self) -> Stu:
        if not isinstance(self.device, Stu):
            raise InputError("bad_option", f"a {self.model} has no screen; use the model wacom-stu")
        return self.device

    def _switch_on(self) -> None:
        self.device = Stu(self._stu_number) if self._stu_number else make_device(self.model)
        self._line = as_serial_device(self.device)
        self._pen = LivePen(self._line)

    def _send_in_time(self, traffic: list[Chunk]) -> bool:
        """Return False if the pad is unplugged meanwhile."""
        start_mono = time.monotonic()
        for at_s, clump in groupby(traffic, lambda chunk: chunk.arrival_mono):
            # The schedule is absolute, so that a late wake-up is caught up as on a real line.
            if self._unplugged.wait(start_mono + at_s - time.monotonic()):
                return False
            self.send(b"".join(chunk.data for chunk in clump))
        return True

    def _listen(self) -> None:
        while not self._unplugged.is_set():
            if select.select([self._device_fd], [], [], LISTEN_S)[0]:
                self._unplugged.wait(self._answer_host() * BITS_PER_BYTE / self._baud)

    def _answer_host(self) -> int:
        """Return the number of bytes that the host had sent."""
        received = b""
        with self._lock, suppress(BlockingIOError):
            if not self._unplugged.is_set():
                received = os.read(self._device_fd, 4096)
                os.write(self._device_fd, self._line.receive(received))
        return len(received)
