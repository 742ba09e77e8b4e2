"""Works through the signatures whose stability event is still owed, one child process each."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import asdict, replace

from paraph.daemon.store import Store
from paraph.daemon.store.signatures import Kept
from paraph.daemon.wire.events import StabilityEvent
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.workers.jobs import Child, JobError, Measured, Measuring, Result

MAX_ATTEMPTS = 3  # a child may be killed by chance, but one bad job must not block the rest


@dataclass(frozen=True)
class Measurement:
    kept: Kept
    result: Result | None


class StabilityQueue:
    def __init__(self, store: Store, post: Callable[[Measurement], object]) -> None:
        self._store, self._post = store, post
        self._child: Child | None = None
        self._busy = False
        self._attempts = 0

    def advance(self, verifying: str | None) -> None:
        """Loading takes a child longer than measuring, so it loads while someone signs.

        It holds no pen data until it has its job, and ends with that.
        """
        if self._busy:
            return
        kept = None if self._store.fault else self._store.signatures.next_to_measure()
        if not (kept or verifying):
            self.stop()
            return
        self._child = self._child or Child("stability_process")
        if kept:
            job = Measuring(self._store.customers.template(kept.customer), kept.signature)
            self._child.submit(job, lambda result: self._post(Measurement(kept, result)))
            self._busy = True

    def record(self, measurement: Measurement) -> None:
        kept, result = measurement.kept, measurement.result
        self._child, self._busy = None, False
        self._attempts += 1
        if result is None and self._attempts < MAX_ATTEMPTS:
            return
        self._attempts = 0
        event = StabilityEvent(kept.request_id, kept.customer.name, kept.op)
        if isinstance(result, Measured):
            event = replace(event, strokes=len(result.local), **asdict(result))
        else:
            code = result.code if isinstance(result, JobError) else Reason.INTERNAL
            event = replace(event, reason=Reason.from_code(code))
        with self._store.transaction():
            if self._store.signatures.mark_measured(kept):
                self._store.events.append(event)

    def stop(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None
