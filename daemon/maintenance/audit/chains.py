"""Finds gaps and forks among the validly signed events of one box and epoch."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from paraph.daemon.wire.chain import SignedEvent


class Problem(Struct, frozen=True):
    code: str
    where: str  # This is a file and line, or a box and epoch.
    message: str


class ChainSummary(Struct, frozen=True):
    box: str
    epoch: str
    first_seq: int
    last_seq: int
    events: int
    repeats: int
    blanked: int
    erasures: int
    key_ids: list[str]


class _Entry(NamedTuple):
    hash: str
    previous: str
    key_id: str
    blanked: bool


class Chain:
    def __init__(self, box: str, epoch: str) -> None:
        self.box, self.epoch = box, epoch
        self.reaches_seq = 0  # A later restore says that the chain had this many events.
        self._entries: dict[int, _Entry] = {}
        self._forks: set[int] = set()
        self._erasures: set[int] = set()
        self._repeats = 0

    def add(self, event: SignedEvent) -> None:
        """Add events in any order. An event and its blanked copy count as the same one."""
        link = event.link
        entry = _Entry(link.hash, link.previous, link.key_id, event.body is None)
        known = self._entries.setdefault(link.seq, entry)
        if known.hash != entry.hash:
            self._forks.add(link.seq)
        elif known is not entry:
            self._repeats += 1
            self._entries[link.seq] = known if entry.blanked else entry
        if event.records_erasure:
            self._erasures.add(link.seq)

    def summary(self) -> ChainSummary:
        entries = sorted(self._entries.items())
        return ChainSummary(
            box=self.box,
            epoch=self.epoch,
            first_seq=entries[0][0],
            last_seq=entries[-1][0],
            events=len(entries),
            repeats=self._repeats,
            blanked=sum(entry.blanked for _, entry in entries),
            erasures=len(self._erasures),
            key_ids=list(dict.fromkeys(entry.key_id for _, entry in entries)),
        )

    def problems(self, *, complete: bool) -> Iterator[Problem]:
        """Unless it must be `complete`, a chain may start late: the box prunes its oldest."""
        for seq in sorted(self._forks):
            yield self._problem("fork", f"two different events are signed as number {seq}")
        entries = sorted(self._entries.items())
        first_seq, last_seq = entries[0][0], entries[-1][0]
        if complete and first_seq > 1:
            yield self._gap(1, first_seq - 1)
        retired = set()
        for (before, earlier), (seq, entry) in pairwise(entries):
            if seq > before + 1:
                yield self._gap(before + 1, seq - 1)
            elif entry.previous != earlier.hash and not self._forks & {before, seq}:
                yield self._problem("broken_chain", f"event {seq} does not follow event {before}")
            if entry.key_id != earlier.key_id:
                if entry.key_id in retired:
                    yield self._problem("retired_key", f"event {seq} is signed by a former key")
                retired.add(earlier.key_id)
        if last_seq < self.reaches_seq:
            yield self._gap(last_seq + 1, self.reaches_seq)

    def _gap(self, first: int, last: int) -> Problem:
        missing = f"event {first} is" if first == last else f"events {first} to {last} are"
        return self._problem("gap", f"{missing} missing; ask for `events` from seq {first}")

    def _problem(self, code: str, message: str) -> Problem:
        return Problem(code, f"{self.box} epoch {self.epoch}", message)
