"""Carries out the state machine's orders for the training process."""

from collections.abc import Callable

from paraph.daemon.machine.actions import Retrain, StartTrainer, StopTrainer, Train, TrainerAction
from paraph.daemon.machine.inputs import Failed, Input, Trained
from paraph.daemon.operations.learning import confirmation_job
from paraph.daemon.store import Store
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.daemon.work.child import Child
from paraph.daemon.work.jobs import Learnt, Result, Training, Unfit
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
        self._child = self._child or Child("training")
        return self._child

    def _submit(self, call: Call, job: Training) -> None:
        self._started().submit(job, lambda result: self._post(_as_input(call, result)))


def _as_input(call: Call, result: Result | None) -> Input:
    if isinstance(result, Learnt):
        return Trained(call.key, result)
    reason = Reason.from_code(result.code) if isinstance(result, Unfit) else Reason.INTERNAL
    return Failed(call.key, reason)
