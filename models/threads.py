"""Holds BLAS to one thread. Our matrices are small, and more threads make them far slower."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

# The limit is the whole process's: callers that overlapped would restore each other's.
_lock = threading.RLock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For the libraries that are loaded by now. The program's own setting returns afterwards."""
    with _lock, _controller(len(sys.modules)).limit(limits=1, user_api="blas"):
        yield


@lru_cache(maxsize=1)
def _controller(_modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
