"""What the daemon and its children say to each other, as MessagePack on their pipes."""

import os
import signal
import sys
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import Struct

from paraph.models.errors import ParaphError

Job = TypeVar("Job")


class Training(Struct, frozen=True):
    """Learn from the signatures alone, or add the one signature to a template."""

    signatures: list[bytes]
    template: bytes | None = None
    version: int | None = None  # of that template


class Learnt(Struct, frozen=True, tag=True):
    template: bytes
    based_on: int | None  # the version that was added to
    references: int
    complexity: float
    consistency: float


class Measuring(Struct, frozen=True):
    """The signature against the template's references; without one, those among themselves."""

    template: bytes
    signature: bytes | None


class Measured(Struct, frozen=True, tag=True):
    overall: float
    local: tuple[float, ...]
    snr_db: float


class Unfit(Struct, frozen=True, tag=True):
    """The job has no result, and would have none if it were tried again."""

    code: str


Result = Learnt | Measured | Unfit


def serve(kind: type[Job], work: Callable[[Job], Result]) -> None:
    """A child's whole life. Should the daemon die first, the pipes close and it leaves quietly."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if job := sys.stdin.buffer.read():
        try:
            result = work(msgspec.msgpack.decode(job, type=kind))
        except ParaphError as error:
            result = Unfit(error.code)
        sys.stdout.buffer.write(msgspec.msgpack.encode(result))
        sys.stdout.buffer.flush()
        os._exit(0)  # the daemon waits for the exit, and a tidy one would take some 50 ms
