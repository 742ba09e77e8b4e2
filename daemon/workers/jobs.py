"""Starts the training process, and passes its job and its result as MessagePack over pipes."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

import msgspec
from msgspec import Struct

from paraph.errors import ParaphError
from paraph.memory import keep_memory_off_disk

MakeWorker = Callable[[], "WorkerProcess"]


class TrainingJob(Struct, frozen=True):
    """Learn a signer from the signatures alone, or add one signature to a customer's template."""

    signatures: list[bytes]
    signer: str | None = None
    template: bytes | None = None  # For `confirm`, it is empty if the customer is new.
    version: int | None = None  # This is that template's version.


class TrainingResult(Struct, frozen=True, tag=True):
    signer: str
    template: bytes  # This is a customer's template that holds only this signer.
    based_on: int | None  # For `confirm`, this is the version that was added to.
    references: int
    complexity: float | None  # Both are None while there are too few references for a template.
    consistency: float | None


class JobError(Struct, frozen=True, tag=True):
    """The job has no result, and would have none if it were tried again."""

    code: str


JobResult = TrainingResult | JobError


def serve(work: Callable[[TrainingJob], JobResult]) -> None:
    """Do one job inside a worker. If the daemon dies first, the pipes close and the worker ends."""
    keep_memory_off_disk()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if job := sys.stdin.buffer.read():
        try:
            result = work(msgspec.msgpack.decode(job, type=TrainingJob))
        except ParaphError as error:
            result = JobError(error.code)
        sys.stdout.buffer.write(msgspec.msgpack.encode(result))
        sys.stdout.buffer.flush()
        os._exit(0)  # The daemon waits for the exit, and a normal one takes about 50 ms.


TIMEOUT_S = 180  # This is ample for ten of the longest signatures on a slow board.

log = logging.getLogger(__name__)


class WorkerProcess:
    """The daemon's handle on a worker, which loads its libraries and then waits for its job."""

    def __init__(self) -> None:
        self._waiter: threading.Thread | None = None
        self._stopped = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "paraph.daemon.workers.training_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the daemon, which then stops the worker.
        )

    def submit(self, job: TrainingJob, done: Callable[[JobResult | None], object]) -> None:
        """`done` is called on another thread, with None if the worker died or hung."""
        self._waiter = threading.Thread(target=self._wait, args=(job, done), daemon=True)
        self._waiter.start()

    def stop(self) -> None:
        self._stopped = True
        self._process.kill()
        if self._waiter is None:
            self._process.communicate()

    def _wait(self, job: TrainingJob, done: Callable[[JobResult | None], object]) -> None:
        result = None
        try:
            output, _ = self._process.communicate(msgspec.msgpack.encode(job), TIMEOUT_S)
            result = msgspec.msgpack.decode(output, type=JobResult)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()
        except msgspec.DecodeError:
            pass
        if not self._stopped:
            if result is None:
                log.error("the training process ended with %s", self._process.returncode)
            done(result)
