"""Works through the stored signatures that still lack their stability event."""

import hashlib
import threading
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from paraph.daemon.responses import reason_for
from paraph.daemon.store import Store
from paraph.daemon.store.signatures import StoredSignature
from paraph.daemon.wire.events import StabilityEvent
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.signers import public_name
from paraph.daemon.workers.stability import StabilityJob, StabilityResult, measure

RunInBackground = Callable[[Callable[[], None]], object]

_RELEASE = version("paraph").encode()  # Another release may find other strokes.


class StabilityJobEnded(Struct, frozen=True):
    stored: StoredSignature
    job: StabilityJob
    result: StabilityResult | Reason


def start_thread(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="stability", daemon=True).start()


class StabilityQueue:
    def __init__(
        self, store: Store, post: Callable[[StabilityJobEnded], object], run: RunInBackground
    ) -> None:
        self._store, self._post, self._run = store, post, run
        self._may_work = threading.Event()
        self._busy = False

    def pause(self, paused: bool) -> None:
        """The work waits while a customer signs, so that it does not delay the reader's stamps."""
        if paused == self._may_work.is_set():
            (self._may_work.clear if paused else self._may_work.set)()

    def advance(self) -> None:
        store = self._store
        if self._busy or store.fault or not (stored := store.signatures.next_to_measure()):
            return
        template = store.signatures.template_for(stored)
        digest, kept = _digest(template), store.customers.peaks(stored.customer)
        peaks = msgspec.msgpack.decode(kept[len(digest) :]) if kept.startswith(digest) else None
        job = StabilityJob(template, stored.signature, peaks)
        self._run(partial(self._work, stored, job))
        self._busy = True

    def record(self, ended: StabilityJobEnded) -> None:
        store, stored, result, self._busy = self._store, ended.stored, ended.result, False
        signer = public_name(stored.signer)
        event = StabilityEvent(stored.request_id, stored.customer.name, stored.op, signer)
        with store.transaction():
            if not store.signatures.mark_measured(stored):
                return
            if isinstance(result, Reason):
                store.events.append(replace(event, reason=result))
                return
            event = replace(event, overall=result.overall, local=result.local, snr_db=result.snr_db)
            store.events.append(replace(event, strokes=len(result.local)))
            if ended.job.peaks is None:
                kept = _digest(ended.job.template) + msgspec.msgpack.encode(result.peaks)
                store.customers.set_peaks(stored.customer, kept)

    def _work(self, stored: StoredSignature, job: StabilityJob) -> None:
        result: StabilityResult | Reason
        try:
            result = measure(job, self._may_work.wait)
        except Exception as error:
            result = reason_for(error)
        self._post(StabilityJobEnded(stored, job, result))


def _digest(template: bytes) -> bytes:
    return hashlib.sha256(_RELEASE + template).digest()
