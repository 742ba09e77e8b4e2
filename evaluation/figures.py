"""Computes an evaluation's error rates from the results of its trials."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.errors import InputError
from paraph.evaluation.error_rates import Rate, one_threshold_eer, per_writer_eer, share
from paraph.evaluation.protocols import Kind
from paraph.evaluation.trials import Normalisation, Scored, WriterResult, WriterResults
from paraph.models.signature import Floats


@dataclass(frozen=True)
class EqualErrors:
    one_threshold: Rate
    per_writer: Rate


@dataclass(frozen=True)
class Figures:
    writers: int
    trials: dict[Kind, int]
    failed_to_enrol: int  # counts writers
    failed_to_score: dict[Kind, int]  # counts trials, also those of writers who failed to enrol
    failures: list[str]  # each cause once
    eer: dict[Kind, EqualErrors]  # by the kind of forgery
    false_rejects: Rate | None  # at the calibrated threshold, where there is one
    false_accepts: dict[Kind, Rate]
    table_1: dict[Normalisation, EqualErrors]


def compute_figures(results: WriterResults, columns: Sequence[Normalisation] = ()) -> Figures:
    """Compute the figures. If no trial was scored, raise the first error instead."""
    tried = [pair for each in results for pair in zip(each.plan.trials, each.values, strict=True)]
    scored = [value for _, value in tried if isinstance(value, Scored)]
    not_enrolled = [each.enrolment_error for each in results if each.enrolment_error]
    errors = [*not_enrolled, *(value for _, value in tried if isinstance(value, InputError))]
    if not scored:
        raise InputError(errors[0].code, f"no trial could be scored: {errors[0]}")
    trials = Counter(trial.kind for trial, _ in tried)
    unscored = Counter(trial.kind for trial, value in tried if isinstance(value, InputError))
    at_threshold = {
        kind: _errors_at_threshold(results, kind)
        for kind in Kind
        if trials[kind] and scored[0].accepted is not None
    }
    forgeries = [kind for kind in (Kind.SKILLED, Kind.RANDOM) if _comparable(results, kind)]
    return Figures(
        writers=len(results),
        trials={kind: trials[kind] for kind in Kind},
        failed_to_enrol=len(not_enrolled),
        failed_to_score={kind: unscored[kind] for kind in Kind},
        failures=list(dict.fromkeys(error.message for error in errors)),
        eer={kind: _equal_errors(results, kind) for kind in forgeries},
        false_rejects=at_threshold.pop(Kind.GENUINE, None),
        false_accepts=at_threshold,
        table_1={
            column: _equal_errors(results, Kind.SKILLED, column)
            for column in columns
            if Kind.SKILLED in forgeries
        },
    )


def score_of(value: Scored | InputError, column: Normalisation | None = None) -> float:
    if isinstance(value, InputError):
        return -math.inf
    return value.columns[column] if column else value.score


def scores_by_writer(
    results: WriterResults, kind: Kind, column: Normalisation | None = None
) -> list[Floats]:
    return [np.array([score_of(value, column) for value in _of(each, kind)]) for each in results]


def _of(result: WriterResult, kind: Kind) -> list[Scored | InputError]:
    pairs = zip(result.plan.trials, result.values, strict=True)
    return [value for trial, value in pairs if trial.kind is kind]


def _comparable(results: WriterResults, kind: Kind) -> bool:
    return any(_of(each, Kind.GENUINE) and _of(each, kind) for each in results)


def _equal_errors(
    results: WriterResults, kind: Kind, column: Normalisation | None = None
) -> EqualErrors:
    genuine = scores_by_writer(results, Kind.GENUINE, column)
    impostor = scores_by_writer(results, kind, column)
    return EqualErrors(one_threshold_eer(genuine, impostor), per_writer_eer(genuine, impostor))


def _errors_at_threshold(results: WriterResults, kind: Kind) -> Rate:
    """Count decisions instead of scores, because a replay is rejected whatever its score."""
    accepted = [
        [isinstance(value, Scored) and bool(value.accepted) for value in _of(each, kind)]
        for each in results
    ]
    wrong = kind is not Kind.GENUINE
    return share([own.count(wrong) for own in accepted], [len(own) for own in accepted])
