"""Runs a protocol's trials with the code that the daemon decides with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial

from paraph.errors import InputError, ParaphError
from paraph.evaluation.cohorts import read_for_training, skilled_cohort
from paraph.evaluation.parallel import map_in_parallel
from paraph.evaluation.protocols import Plan, Trial
from paraph.files import naming
from paraph.models.conditioning import condition
from paraph.models.enrolment import enrol
from paraph.models.hmm.cohort import Cohort, score_trace
from paraph.models.policy import Policy
from paraph.models.signature import Signature
from paraph.models.template import Template
from paraph.models.verifier import Verifier


class Normalisation(StrEnum):
    """The columns of Ortega-Garcia's Table 1."""

    RAW = "raw"
    CASUAL = "casual"
    SKILLED = "skilled"


@dataclass(frozen=True)
class Scored:
    score: float
    accepted: bool | None  # None if no threshold is calibrated
    columns: dict[Normalisation, float] = field(default_factory=dict)


@dataclass(frozen=True)
class WriterResult:
    """The score of each of one writer's trials, or the error that prevented it."""

    plan: Plan
    values: tuple[Scored | InputError, ...]
    enrolment_error: InputError | None = None


WriterResults = Sequence[WriterResult]


@dataclass(frozen=True)
class Scoring:
    """How to score a trial: with the verifier, or else with the HMM under `normalisation`."""

    verifier: Verifier | None
    policy: Policy
    normalisation: Normalisation
    casual: Cohort
    columns: tuple[Normalisation, ...]  # these are scored as well, for Table 1

    def cohorts_for(self, plan: Plan) -> dict[Normalisation, Cohort]:
        wanted = {*self.columns} if self.verifier else {*self.columns, self.normalisation}
        cohorts = {Normalisation.CASUAL: self.casual} if wanted else {}
        if Normalisation.SKILLED in wanted:
            cohorts[Normalisation.SKILLED] = skilled_cohort(plan.spare_forgers)
        return cohorts

    def score(
        self, template: Template, cohorts: dict[Normalisation, Cohort], signature: Signature
    ) -> Scored:
        columns: dict[Normalisation, float] = {}
        for column, cohort in cohorts.items():
            trace = condition(signature)
            channels = template.channels.intersection(trace.channels)
            hmm = score_trace(template.hmm, trace, cohort, channels)
            columns.setdefault(Normalisation.RAW, hmm.raw)
            columns[column] = hmm.normalised
        if self.verifier is None:
            return Scored(columns[self.normalisation], None, columns)
        verdict = self.verifier.verify(template, signature, self.policy)
        return Scored(verdict.score, verdict.accepted, columns)


def run_trials(plans: Sequence[Plan], scoring: Scoring) -> WriterResults:
    """Enrol each writer without the quality checks, and score each of their trials.

    A bad file fails only the trials that depend on it.
    """
    results = map_in_parallel(partial(_run_writer, scoring), plans, "Scoring writers")
    return [
        WriterResult(plan, (result,) * len(plan.trials), result)
        if isinstance(result, InputError)
        else WriterResult(plan, result)
        for plan, result in zip(plans, results, strict=True)
    ]


def _run_writer(scoring: Scoring, plan: Plan) -> tuple[Scored | InputError, ...] | InputError:
    if not plan.references:
        return InputError(
            "reference_count", f"writer {plan.writer!r} has too few genuine signatures to enrol"
        )
    try:
        template = enrol(read_for_training(plan.references))
        cohorts = scoring.cohorts_for(plan)
    except InputError as error:
        return error

    def run(trial: Trial) -> Scored | InputError:
        try:
            signature = trial.entry.read()
            with naming(trial.entry.path):
                return scoring.score(template, cohorts, signature)
        except ParaphError as error:
            return InputError(error.code, error.message)

    return tuple(map(run, plan.trials))
