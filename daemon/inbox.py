"""Where the other threads leave things for the one that owns the state."""

import threading
from collections import deque
from typing import Generic, TypeVar

from paraph.daemon.wire.operations import MAX_IMPORT_BYTES, MAX_REQUEST_BYTES
from paraph.daemon.wire.requests import Call, Malformed

MAX_WAITING_BYTES = MAX_IMPORT_BYTES + 500 * MAX_REQUEST_BYTES  # about 1,500 ordinary requests

News = TypeVar("News")


class Inbox(Generic[News]):
    """News from the pad, the broker and the children goes before requests, and is never dropped.

    In a flood the oldest requests are dropped, as requests go stale in seconds.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._news: deque[News] = deque()
        self._requests: deque[tuple[Call | Malformed, int]] = deque()
        self._waiting_bytes = 0
        self.dropped = 0

    def post(self, news: News) -> None:
        with self._changed:
            self._news.append(news)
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

    def take(self, timeout_s: float, *, requests: bool) -> News | Call | Malformed | None:
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._news or (requests and self._requests), timeout_s
            ):
                return None
            return self._news.popleft() if self._news else self._oldest_request()

    def _oldest_request(self) -> Call | Malformed:
        request, size = self._requests.popleft()
        self._waiting_bytes -= size
        return request
