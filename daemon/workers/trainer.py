"""Carries out the state machine's actions for the training process."""

from collections.abc import Callable

from paraph.daemon.machine.actions import Retrain, StartTrainer, StopTrainer, Train, TrainerAction
from paraph.daemon.machine.events import Event, Failed, Trained
from paraph.daemon.store import Store
from paraph.daemon.template_changes import plan_change
from paraph.daemon.wire.reasons import Reason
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
                signatures = [encode_signature(sample) for sample in samples]
                self._submit(call, TrainingJob(signatures, call.request.signer))
            case Retrain(call):
                change, target = (
                    plan_change(self._store, call, None),
                    self._store.confirm_target(call),
                )
                customer = self._store.customers.find(target.customer)
                version = customer.version if customer else None
                job = TrainingJob([target.signature], call.request.signer, change.former, version)
                self._submit(call, job)
            case StopTrainer() if self._worker:
                self._worker.stop()
                self._worker = None

    def _started(self) -> WorkerProcess:
        self._worker = self._worker or self._make_worker()
        return self._worker

    def _submit(self, call: Call, job: TrainingJob) -> None:
        self._started().submit(job, lambda result: self._post(_as_event(call, result)))


def _as_event(call: Call, result: JobResult | None) -> Event:
    if isinstance(result, TrainingResult):
        return Trained(call.key, result)
    reason = Reason.from_code(result.code) if isinstance(result, JobError) else Reason.INTERNAL
    return Failed(call.key, reason)
