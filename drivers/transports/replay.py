"""A recording that stands in for a pad. It plays once, in real time, for each capture."""

import time
from collections import deque

from paraph.drivers.pad import Pad
from paraph.drivers.recordings.files import Recording
from paraph.drivers.transports import Chunk

LEAD_IN_S = 0.1


class Replay:
    def __init__(self) -> None:
        self._due: deque[Chunk] = deque()

    def play(self, chunks: list[Chunk]) -> None:
        shift_s = time.monotonic() + LEAD_IN_S - (chunks[0].arrival_mono if chunks else 0)
        self._due = deque(Chunk(chunk.arrival_mono + shift_s, chunk.data) for chunk in chunks)

    def read(self, timeout_s: float) -> list[Chunk]:
        wait_s = self._due[0].arrival_mono - time.monotonic() if self._due else timeout_s
        time.sleep(min(max(wait_s, 0), timeout_s))
        now_mono, chunks = time.monotonic(), []
        while self._due and self._due[0].arrival_mono <= now_mono:
            chunks.append(self._due.popleft())
        return chunks

    def close(self) -> None:
        self._due.clear()


class RecordedPad(Pad):
    def __init__(self, recording: Recording) -> None:
        self._replay = Replay()
        self._chunks = recording.chunks
        super().__init__(self._replay, recording.description)

    def set_inking(self, enabled: bool) -> None:
        self._replay.play(self._chunks if enabled else [])
        self.recent.clear()
