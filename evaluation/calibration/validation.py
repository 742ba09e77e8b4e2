"""How a calibration does on writers, pads and enrolments that it was not fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from paraph.evaluation.calibration.fitting import (
    EVIDENCE,
    ScoredBatch,
    held_out,
    score_batches,
    writer_fold,
)
from paraph.evaluation.calibration.measuring import Batch, Corpus, measure_corpora
from paraph.evaluation.calibration.scenarios import FIELD
from paraph.evaluation.error_rates import Rate, one_threshold_eer, per_writer_eer, share
from paraph.evaluation.protocols import Kind
from paraph.models.calibration import Calibration
from paraph.models.hmm.cohort import Cohort
from paraph.models.policy import Engine, Policy
from paraph.models.signature import Bools, Floats

TRIES = 3  # the attempts that a customer has at one sale

ByCorpus = dict[str, dict[str, Rate]]


@dataclass(frozen=True)
class ValidationSummary:
    """Error rates across the corpora, under the standard policy."""

    mean_eer: float
    mean_false_accepts: float
    worst_false_accepts: float
    mean_false_rejects: float


@dataclass(frozen=True)
class Validation:
    writers_held_out: ByCorpus
    pads_held_out: ByCorpus  # empty where there is only one corpus
    scenarios: dict[str, ValidationSummary]
    without_evidence: dict[str, ValidationSummary]
    unseen: ByCorpus = field(default_factory=dict)  # corpora on which nothing is fitted
    guards: dict[str, tuple[int, int]] = field(default_factory=dict)  # see `count_guard_errors`


class Trials:
    """The scored trials of one corpus in one scenario. Methods return one array per writer."""

    def __init__(self, scored: Sequence[ScoredBatch], corpus: str, scenario: str) -> None:
        self._scored = [
            one for one in scored if (one.batch.corpus, one.batch.scenario) == (corpus, scenario)
        ]
        self._writers = sorted({one.batch.writer for one in self._scored})

    def has(self, kind: Kind) -> bool:
        """Whether some writer has both genuine trials and trials of this kind."""
        pairs = zip(self.scores(Kind.GENUINE), self.scores(kind), strict=True)
        return any(len(genuine) and len(other) for genuine, other in pairs)

    def scores(self, kind: Kind) -> list[Floats]:
        return self._each(kind, lambda one: one.scores)

    def eer(self, kind: Kind) -> Rate:
        return one_threshold_eer(self.scores(Kind.GENUINE), self.scores(kind))

    def eer_of(self, measure: str) -> Rate:
        """Return the skilled EER of one measure alone."""

        def values(one: ScoredBatch) -> Floats:
            return one.batch.measures.get(measure, one.scores)  # unmeasured trials score -inf

        return one_threshold_eer(self._each(Kind.GENUINE, values), self._each(Kind.SKILLED, values))

    def errors(self, kind: Kind, policy: Policy = Policy.STANDARD, tries: int = 1) -> Rate:
        """Return the error rate. A sale has `tries` signatures in a row, and any may pass."""
        sales = [
            np.array([own[start : start + tries].any() for start in range(len(own) - tries + 1)])
            for own in self._each(kind, lambda one: one.accepted(policy))
        ]
        wrong = kind is not Kind.GENUINE
        return share([int((own == wrong).sum()) for own in sales], [len(own) for own in sales])

    def _each(self, kind: Kind, pick: Callable[[ScoredBatch], Floats | Bools]) -> list[Floats]:
        parts: dict[int, list[Floats | Bools]] = {writer: [] for writer in self._writers}
        for one in self._scored:
            if one.batch.kind is kind:
                parts[one.batch.writer].append(pick(one))
        return [np.concatenate([np.empty(0), *own]) for own in parts.values()]


def validate(
    corpora: Sequence[Corpus], batches: Sequence[Batch], study: bool
) -> tuple[Validation, dict[str, Trials]]:
    """Return the fused engine's error rates, and the held-out field trials behind them."""
    batches = [batch for batch in batches if batch.engine is Engine.FUSED]
    scored = held_out(batches, writer_fold)
    in_field = _trials(corpora, scored, FIELD.name)
    pads = _pads(corpora)
    by_pad = held_out(batches, lambda batch: pads[batch.corpus]) if len(corpora) > 1 else []
    scenarios = {
        name: _trials(corpora, scored, name)
        for name in dict.fromkeys(batch.scenario for batch in batches if study)
    }
    reduced = {
        kind: held_out(batches, writer_fold, [other for other in EVIDENCE if other != kind])
        for kind in EVIDENCE
        if study
    }
    validation = Validation(
        {name: _rates(trials) | _further_rates(trials) for name, trials in in_field.items()},
        {name: _rates(trials) for name, trials in _trials(corpora, by_pad, FIELD.name).items()},
        {name: _summary(trials) for name, trials in scenarios.items() if trials},
        {kind: _summary(_trials(corpora, own, FIELD.name)) for kind, own in reduced.items()},
    )
    return validation, in_field


def judge_unseen(corpora: Sequence[Corpus], cohort: Cohort, calibration: Calibration) -> ByCorpus:
    """Return the fused engine's error rates on corpora that had no part in the calibration."""
    measured = measure_corpora(corpora, [FIELD], cohort)
    scored = score_batches(
        [one for one in measured if one.engine is Engine.FUSED], calibration.fits
    )
    return {name: _rates(trials) for name, trials in _trials(corpora, scored, FIELD.name).items()}


def _pads(corpora: Sequence[Corpus]) -> dict[str, str]:
    """Name each corpus's pad by its file format. If all share one format, each is its own pad."""
    pads = {}
    for corpus in corpora:
        first = next(e for writer in corpus.writers for e in writer.genuine + writer.forgeries)
        pads[corpus.name] = str(first.format)
    return pads if len(set(pads.values())) > 1 else {name: name for name in pads}


def _trials(
    corpora: Sequence[Corpus], scored: Sequence[ScoredBatch], scenario: str
) -> dict[str, Trials]:
    every = {corpus.name: Trials(scored, corpus.name, scenario) for corpus in corpora}
    return {name: trials for name, trials in every.items() if trials.has(Kind.SKILLED)}


def _rates(trials: Trials) -> dict[str, Rate]:
    return {
        "skilled EER": trials.eer(Kind.SKILLED),
        "false accepts": trials.errors(Kind.SKILLED),
        "false rejects": trials.errors(Kind.GENUINE),
    }


def _further_rates(trials: Trials) -> dict[str, Rate]:
    kinds = {"false accepts": Kind.SKILLED, "false rejects": Kind.GENUINE}
    rates = {f"{name}, strict": trials.errors(kind, Policy.STRICT) for name, kind in kinds.items()}
    for name, kind in kinds.items():
        if max(map(len, trials.scores(kind))) >= TRIES:
            rates[f"{name}, {TRIES} tries"] = trials.errors(kind, tries=TRIES)
    genuine, skilled = trials.scores(Kind.GENUINE), trials.scores(Kind.SKILLED)
    rates["skilled EER, per writer"] = per_writer_eer(genuine, skilled)
    rates |= {f"{name} EER": trials.eer_of(name) for name in ("hmm_raw", "hmm_normalised")}
    if trials.has(Kind.RANDOM):
        rates["random EER"] = trials.eer(Kind.RANDOM)
    return rates


def _summary(by_corpus: dict[str, Trials]) -> ValidationSummary:
    eer, accepts, rejects = np.transpose(
        [[rate.value for rate in _rates(trials).values()] for trials in by_corpus.values()]
    )
    return ValidationSummary(
        *map(float, (eer.mean(), accepts.mean(), accepts.max(), rejects.mean()))
    )
