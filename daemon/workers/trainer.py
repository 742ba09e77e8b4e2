"""Carries out the state machine's orders for the training process."""

from collections.abc import Callable

from paraph.daemon.machine.actions import Retrain, StartTrainer, StopTrainer, Train, TrainerAction
from paraph.daemon.machine.events import Failed, Input, Trained
from paraph.daemon.operations.enrolment import confirmation_job
from paraph.daemon.store import Store
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.daemon.workers.jobs import Child, JobError, Result, Training, TrainingResult
from paraph.models.template import encode_signature


class Trainer:
    def __init__(self, store: Store, post: Callable[[Input], object]) -> None:
        self._store, self._post = store, post
        self._child: Child | None = None

    def perform(self, action: TrainerAction) -> None:
        match action:
            case StartTrainer():
                self._started()
            case Train(call, samples):
                self._submit(call, Training([encode_signature(sample) for sample in samples]))
            case Retrain(call):
                self._submit(call, confirmation_job(self._store, call))
            case StopTrainer() if self._child:
                self._child.stop()
                self._child = None

    def _started(self) -> Child:
        self._child = self._child or Child("training_process")
        return self._child

    def _submit(self, call: Call, job: Training) -> None:
        self._started().submit(job, lambda result: self._post(_as_input(call, result)))


def _as_input(call: Call, result: Result | None) -> Input:
    if isinstance(result, TrainingResult):
        return Trained(call.key, result)
    reason = Reason.from_code(result.code) if isinstance(result, JobError) else Reason.INTERNAL
    return Failed(call.key, reason)
