"""Limits BLAS to one thread. Our matrices are small, and more threads make them far slower."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

# The limit applies to the whole process, so overlapping callers would undo each other's setting.
_lock = threading.RLock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit the BLAS libraries that are already loaded, and restore their setting afterwards."""
    with _lock, _controller(len(sys.modules)).limit(limits=1, user_api="blas"):
        yield


@lru_cache(maxsize=1)
def _controller(_modules_loaded: int) -> ThreadpoolController:
    """Cached until the next import, because finding the libraries takes milliseconds."""
    return ThreadpoolController()
