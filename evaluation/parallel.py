"""Runs long work on every core, and shows its progress on standard error."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import track

from paraph.errors import ParaphError

JOBS_AHEAD = 32  # for each worker; this bounds the results that wait in memory

Item = TypeVar("Item")
Result = TypeVar("Result")

_job: Callable[[int], Any]  # set in each worker


def map_in_parallel(
    function: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    with in_parallel(function, items, description) as results:
        return list(results)


@contextmanager
def in_parallel(
    function: Callable[[Item], Result], items: Sequence[Item], description: str, niceness: int = 0
) -> Iterator[Iterator[Result]]:
    """Give the results in order, as they come. Workers are forked, so a closure will do."""
    workers = max(1, min(len(items), len(os.sched_getaffinity(0))))
    pool = ProcessPoolExecutor(
        workers,
        multiprocessing.get_context("fork"),
        initializer=_start_worker,
        initargs=(lambda index: function(items[index]), niceness),
    )
    jobs = (pool.submit(_run_job, index) for index in range(len(items)))

    def results(running: deque[Future[Result]]) -> Iterator[Result]:
        while running:
            running.extend(islice(jobs, 1))
            yield running.popleft().result()

    try:
        # The first job forks the workers, before the progress bar starts its thread.
        first = deque(islice(jobs, JOBS_AHEAD * workers))
        with closing(with_progress(results(first), len(items), description)) as shown:
            yield shown
    except BrokenProcessPool as error:
        raise ParaphError("worker_died", "a worker was killed, perhaps for memory") from error
    finally:
        pool.shutdown(cancel_futures=True)


def with_progress(items: Iterable[Item], total: int, description: str) -> Generator[Item]:
    """Yield the items. Show a bar on a terminal, or else print a line at each fifth of the way."""
    if sys.stderr.isatty():
        yield from track(items, description, total, console=Console(stderr=True), transient=True)
        return
    for done, item in enumerate(items, 1):
        yield item
        if 5 * done // total > 5 * (done - 1) // total:
            print(f"{description}: {done}/{total}", file=sys.stderr)


def _start_worker(job: Callable[[int], Any], niceness: int) -> None:
    global _job
    _job = job
    os.nice(niceness)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """The pool's workers would otherwise wait for ever after their parent is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_job(index: int) -> Any:
    return _job(index)
