"""Works through the stored signatures that still lack their stability event."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import asdict, replace

from paraph.daemon.store import Store
from paraph.daemon.store.signatures import StoredSignature
from paraph.daemon.wire.events import StabilityEvent
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.signers import public_name
from paraph.daemon.workers import jobs

MAX_ATTEMPTS = 3  # A worker may be killed by chance, but one bad job must not block the rest.


class StabilityJobEnded(Struct, frozen=True):
    stored: StoredSignature
    result: jobs.JobResult | None


class StabilityQueue:
    def __init__(
        self,
        store: Store,
        post: Callable[[StabilityJobEnded], object],
        make_worker: jobs.MakeWorker,
    ) -> None:
        self._store, self._post, self._make_worker = store, post, make_worker
        self._worker: jobs.WorkerProcess | None = None
        self._busy = False
        self._attempts = 0

    def advance(self, verifying: str | None) -> None:
        """Start the next job, or start a worker early while a customer is signing.

        A worker takes longer to load than to measure. It holds no pen data until it has a job.
        """
        if self._busy:
            return
        stored = None if self._store.fault else self._store.signatures.next_to_measure()
        if not (stored or verifying):
            self.stop()
            return
        self._worker = self._worker or self._make_worker("stability_process")
        if stored:
            job = jobs.StabilityJob(self._store.signatures.template_for(stored), stored.signature)
            self._worker.submit(job, lambda result: self._post(StabilityJobEnded(stored, result)))
            self._busy = True

    def record(self, ended: StabilityJobEnded) -> None:
        stored, result = ended.stored, ended.result
        self._worker, self._busy = None, False
        self._attempts += 1
        if result is None and self._attempts < MAX_ATTEMPTS:
            return
        self._attempts = 0
        event = StabilityEvent(
            stored.request_id, stored.customer.name, stored.op, public_name(stored.signer)
        )
        if isinstance(result, jobs.StabilityResult):
            event = replace(event, strokes=len(result.local), **asdict(result))
        else:
            code = result.code if isinstance(result, jobs.JobError) else Reason.INTERNAL
            event = replace(event, reason=Reason.from_code(code))
        with self._store.transaction():
            if self._store.signatures.mark_measured(stored):
                self._store.events.append(event)

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()
            self._worker = None
