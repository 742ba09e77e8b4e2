"""The daemon's end of a child process."""

import logging
import subprocess
import sys
import threading
from collections.abc import Callable

import msgspec

from paraph.daemon.work.jobs import Measuring, Result, Training

TIMEOUT_S = 180  # ten of the longest signatures on a slow board, with room to spare

log = logging.getLogger(__name__)


class Child:
    """It starts loading its libraries at once, and then waits for its one job."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._waiter: threading.Thread | None = None
        self._stopped = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"paraph.daemon.work.{name}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the daemon, which then stops the child
        )

    def submit(self, job: Training | Measuring, done: Callable[[Result | None], object]) -> None:
        """`done` is called on another thread, with None if the child died or hung."""
        self._waiter = threading.Thread(target=self._wait, args=(job, done), daemon=True)
        self._waiter.start()

    def stop(self) -> None:
        self._stopped = True
        self._process.kill()
        if self._waiter is None:
            self._process.communicate()

    def _wait(self, job: Training | Measuring, done: Callable[[Result | None], object]) -> None:
        result = None
        try:
            output, _ = self._process.communicate(msgspec.msgpack.encode(job), TIMEOUT_S)
            result = msgspec.msgpack.decode(output, type=Result)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()
        except msgspec.DecodeError:
            pass
        if not self._stopped:
            if result is None:
                log.error("the %s process ended with %s", self._name, self._process.returncode)
            done(result)
