"""Running a protocol's trials, with the code that the daemon decides with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from paraph.errors import InputError, ParaphError
from paraph.evaluation.cohorts import read_for_training
from paraph.evaluation.parallel import map_in_parallel
from paraph.evaluation.protocols import Plan, Trial
from paraph.files import naming
from paraph.models.enrolment import enrol
from paraph.models.signature import Signature
from paraph.models.template import Template

Value = TypeVar("Value")
Measure = Callable[[Signature], Value]


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    """What became of one writer's trials: for each, its value or the reason that it has none."""

    plan: Plan
    values: tuple[Value | InputError, ...]
    enrolment_error: InputError | None = None


def run_trials(
    plans: Sequence[Plan],
    prepare: Callable[[Plan, Template], Measure[Value]],
    description: str = "Scoring writers",
) -> list[Outcome[Value]]:
    """Enrol each writer without the quality gate, and measure each of their trials.

    `prepare` is called once a writer, in a worker, and returns the function to apply to each tried
    signature. A bad file costs only the trials that depend on it.
    """
    results = map_in_parallel(partial(_run_writer, prepare), plans, description)
    return [
        Outcome(plan, (result,) * len(plan.trials), result)
        if isinstance(result, InputError)
        else Outcome(plan, result)
        for plan, result in zip(plans, results, strict=True)
    ]


def _run_writer(
    prepare: Callable[[Plan, Template], Measure[Value]], plan: Plan
) -> tuple[Value | InputError, ...] | InputError:
    if not plan.references:
        return InputError(
            "reference_count", f"writer {plan.writer!r} has too few genuine signatures to enrol"
        )
    try:
        measure = prepare(plan, enrol(read_for_training(plan.references)))
    except InputError as error:
        return error
    return tuple(_run_trial(measure, trial) for trial in plan.trials)


def _run_trial(measure: Measure[Value], trial: Trial) -> Value | InputError:
    try:
        signature = trial.entry.read()
        with naming(trial.entry.path):
            return measure(signature)
    except ParaphError as error:
        return InputError(error.code, error.message)
