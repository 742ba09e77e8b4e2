"""Carries out the state machine's actions for the training process."""

from collections.abc import Callable

from paraph.daemon.machine.actions import Retrain, StartTrainer, StopTrainer, Train, TrainerAction
from paraph.daemon.machine.events import Event, Failed, Trained
from paraph.daemon.store import Store
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.daemon.wire.requests import Call
from paraph.daemon.workers.jobs import (
    JobError,
    JobResult,
    MakeWorker,
    TrainingJob,
    TrainingResult,
    WorkerProcess,
)
from paraph.models.template import encode_signature


class Trainer:
    def __init__(
        self, store: Store, post: Callable[[Event], object], make_worker: MakeWorker
    ) -> None:
        self._store, self._post, self._make_worker = store, post, make_worker
        self._worker: WorkerProcess | None = None

    def perform(self, action: TrainerAction) -> None:
        match action:
            case StartTrainer():
                self._started()
            case Train(call, samples):
                self._submit(call, TrainingJob([encode_signature(sample) for sample in samples]))
            case Retrain(call):
                target = self._store.signatures.require_confirmable(call)
                if not (target.fresh and target.signature):
                    raise RequestError(Reason.NOT_CONFIRMABLE)
                template = self._store.customers.template(target.customer)
                self._submit(
                    call, TrainingJob([target.signature], template, target.customer.version)
                )
            case StopTrainer() if self._worker:
                self._worker.stop()
                self._worker = None

    def _started(self) -> WorkerProcess:
        self._worker = self._worker or self._make_worker("training_process")
        return self._worker

    def _submit(self, call: Call, job: TrainingJob) -> None:
        self._started().submit(job, lambda result: self._post(_as_event(call, result)))


def _as_event(call: Call, result: JobResult | None) -> Event:
    if isinstance(result, TrainingResult):
        return Trained(call.key, result)
    reason = Reason.from_code(result.code) if isinstance(result, JobError) else Reason.INTERNAL
    return Failed(call.key, reason)
