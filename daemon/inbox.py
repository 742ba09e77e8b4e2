"""The queue through which other threads reach the one that owns the state."""

import threading
from collections import deque
from typing import Generic, TypeVar

from paraph.daemon.wire.operations import MAX_IMPORT_BYTES, MAX_REQUEST_BYTES
from paraph.daemon.wire.requests import Call, Malformed

MAX_WAITING_BYTES = MAX_IMPORT_BYTES + 500 * MAX_REQUEST_BYTES  # That is about 1,500 requests.

Item = TypeVar("Item")


class Inbox(Generic[Item]):
    """Items from the pad, the broker and the workers go before requests, and are never dropped.

    In a flood the oldest requests are dropped, because requests go stale in seconds.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._items: deque[Item] = deque()
        self._requests: deque[tuple[Call | Malformed, int]] = deque()
        self._waiting_bytes = 0
        self.dropped = 0

    def post(self, item: Item) -> None:
        with self._changed:
            self._items.append(item)
            self._changed.notify()

    def post_request(self, request: Call | Malformed) -> None:
        bundle = request.request.bundle if isinstance(request, Call) else None
        size = max(MAX_REQUEST_BYTES, len(bundle or "") + len(request.correlation or b""))
        with self._changed:
            self._requests.append((request, size))
            self._waiting_bytes += size
            while self._waiting_bytes > MAX_WAITING_BYTES:
                self._oldest_request()
                self.dropped += 1
            self._changed.notify()

    def drop_requests(self) -> None:
        with self._changed:
            self.dropped += len(self._requests)
            self._requests.clear()
            self._waiting_bytes = 0

    def take(self, timeout_s: float, *, requests: bool) -> Item | Call | Malformed | None:
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._items or (requests and self._requests), timeout_s
            ):
                return None
            return self._items.popleft() if self._items else self._oldest_request()

    def _oldest_request(self) -> Call | Malformed:
        request, size = self._requests.popleft()
        self._waiting_bytes -= size
        return request
