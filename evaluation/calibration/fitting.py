"""Fits the fused engine's weights and every engine's thresholds, and scores held-out writers."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from paraph.errors import InputError
from paraph.evaluation.calibration.measuring import Batch, Channels, Corpus
from paraph.evaluation.calibration.scenarios import FIELD, FIELD_WITHOUT_PRESSURE, FOR_FITTING
from paraph.evaluation.protocols import Kind
from paraph.evaluation.provenance import writer_digests
from paraph.models.calibration import FORMAT, Calibration, EngineFit, WeightedSum, fuse
from paraph.models.hmm.cohort import Cohort
from paraph.models.policy import DEFAULT_REFERENCES, Engine, Policy
from paraph.models.signature import Bools, Floats

# The kinds of measure, as calibration files name them: "chain" is the HMM scores, and "habit" is
# the global features. A measure's kind is the part of its name before the dot.
DISTANCES = ("chain", "elastic", "texture", "habit_gap")
EVIDENCE = (*DISTANCES, "habit_shift", "references")

SHRINKAGE = 0.003  # the L2 penalty, on standardised measures
RANDOM_SHARE = 0.2  # the share of impostors in a shop who have never seen the signature
# Every threshold rejects at least this share of genuine signatures; see `set_thresholds`.
MIN_REJECT_RATE = 0.04
HMM_ALONE = (WeightedSum({"hmm_normalised": 1.0}, 0.0),)
FOLDS = 5
MIN_WRITERS = 4  # each needs genuine trials and skilled forgeries; fewer leave a fold empty


def fit_sums(
    batches: Sequence[Batch], evidence: Sequence[str] = EVIDENCE
) -> dict[Channels, tuple[WeightedSum, ...]]:
    """Fit log-likelihood ratios against skilled and random forgeries, for each set of channels.

    Slowness reveals a skilled forger, but a random forger may be quick and fluent. So the second
    sum leaves out the global features, and a signature must pass both sums.
    """
    has_random = any(batch.kind is Kind.RANDOM for batch in batches)
    sums = [_fit_sum(batches, Kind.SKILLED, evidence, 1 - RANDOM_SHARE * has_random)]
    if has_random:
        without_global = [kind for kind in evidence if not kind.startswith("habit")]
        sums.append(_fit_sum(batches, Kind.RANDOM, without_global, RANDOM_SHARE))
    return {channels: tuple(each[channels] for each in sums) for channels in sums[0]}


def set_thresholds(batches: Sequence[Batch], scores: Sequence[Floats]) -> dict[Policy, float]:
    """Keep false accepts within each policy's rate overall, and within twice that per corpus.

    Forgers' skill varies far more between corpora than genuine signatures do. So the genuine scores
    also set a floor, which keeps the threshold up when all the forgers were poor.
    """

    def quantile(kind: Kind, share: float, corpora: Collection[str]) -> float:
        chosen = [k for k, one in enumerate(batches) if one.kind is kind and one.corpus in corpora]
        pooled = np.concatenate([scores[k] for k in chosen])
        weights = _weights([batches[k] for k in chosen])
        return float(np.quantile(pooled, share, weights=weights, method="inverted_cdf"))

    forged = {batch.corpus for batch in batches if batch.kind is Kind.SKILLED}

    def threshold(rate: float) -> float:
        return 0.001 + max(  # a score at the threshold is accepted
            quantile(Kind.SKILLED, 1 - rate, forged),
            *(quantile(Kind.SKILLED, 1 - 2 * rate, [corpus]) for corpus in forged),
            quantile(Kind.GENUINE, MIN_REJECT_RATE, {batch.corpus for batch in batches}),
        )

    return {policy: round(threshold(policy.false_accept_rate), 3) for policy in Policy}


def _fit_sum(
    batches: Sequence[Batch], impostors: Kind, evidence: Sequence[str], share: float
) -> dict[Channels, WeightedSum]:
    """Fit one sum. All sets of channels share its weights, but each has its own bias."""
    names_of = {
        batch.channels: [name for name in batch.measures if name.partition(".")[0] in evidence]
        for batch in batches
    }
    names = list(dict.fromkeys(name for own in names_of.values() for name in own))
    batches = [batch for batch in batches if batch.kind in (Kind.GENUINE, impostors)]
    counts = [batch.count for batch in batches]
    values = np.hstack(
        [
            [batch.measures.get(name, np.full(batch.count, np.nan)) for name in names]
            for batch in batches
        ]
    ).T
    centre, scale = np.nanmean(values, axis=0), np.nanstd(values, axis=0) + 1e-6
    membership = [[batch.channels == channels for channels in names_of] for batch in batches]
    found = _regress(
        np.hstack(
            [np.nan_to_num((values - centre) / scale), np.repeat(membership, counts, axis=0)]
        ),
        np.repeat([batch.kind is Kind.GENUINE for batch in batches], counts),
        _weights(batches),
        [name.startswith(DISTANCES) for name in names],
    )
    weights = np.round(found[: len(names)] / scale, 3)
    sums = {}
    for (channels, own), bias in zip(names_of.items(), found[len(names) :], strict=True):
        used = [k for k, name in enumerate(names) if name in own and weights[k]]
        bias -= weights[used] @ centre[used] + math.log(share)
        sums[channels] = WeightedSum(
            {names[k]: float(weights[k]) for k in used}, round(float(bias), 3)
        )
    return sums


def _regress(columns: Floats, genuine: Bools, weights: Floats, is_distance: list[bool]) -> Floats:
    """Fit a logistic regression in which a greater distance can never raise the score.

    The columns past those that `is_distance` describes are biases, which are not shrunk.
    """
    margins = columns * np.where(genuine, 1.0, -1.0)[:, None]
    biases = columns.shape[1] - len(is_distance)
    penalty = np.repeat([SHRINKAGE, 0.0], [len(is_distance), biases])

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        margin = margins @ coefficients
        value = weights @ np.logaddexp(0, -margin) + penalty @ coefficients**2 / 2
        return float(value), penalty * coefficients - (weights * expit(-margin)) @ margins

    bounds = [(None, 0.0 if capped else None) for capped in is_distance + [False] * biases]
    start = np.zeros(len(bounds))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10)
    return np.asarray(best.x)


def _weights(batches: Sequence[Batch]) -> Floats:
    """Return one weight per trial. Kinds of trial count equally, as do corpora within a kind."""
    trials = Counter[tuple[str, Kind]]()
    for batch in batches:
        trials[batch.corpus, batch.kind] += batch.count
    corpora = Counter(kind for _, kind in trials)
    each = [1 / trials[batch.corpus, batch.kind] / corpora[batch.kind] for batch in batches]
    return np.repeat(np.array(each) / len(corpora), [batch.count for batch in batches])


@dataclass(frozen=True, eq=False)
class ScoredBatch:
    """The scores of a batch. A trial that no fit covers scores -inf, so it is never accepted."""

    batch: Batch
    scores: Floats
    thresholds: dict[Policy, float]

    def accepted(self, policy: Policy) -> Bools:
        return self.scores >= self.thresholds.get(policy, np.inf)


def calibrate(corpora: Sequence[Corpus], batches: Sequence[Batch], cohort: Cohort) -> Calibration:
    """Fit a calibration on every writer. The same corpora always give the same file."""
    fits = fit_all(batches)
    if not fits:
        raise InputError(
            "too_few_writers",
            f"calibration needs at least {MIN_WRITERS} writers, each with skilled forgeries and "
            f"more than {DEFAULT_REFERENCES} genuine signatures that can be read",
        )
    digests = writer_digests(writer for corpus in corpora for writer in corpus.writers)
    return Calibration(FORMAT, cohort.version, tuple(fits), digests)


def fit_all(batches: Sequence[Batch], evidence: Sequence[str] = EVIDENCE) -> list[EngineFit]:
    """Fit each engine and set of channels for which there are enough writers."""
    fitting = {scenario.name for scenario in FOR_FITTING}
    batches = [batch for batch in batches if batch.measures and batch.scenario in fitting]
    in_field = defaultdict[tuple[Engine, Channels], list[Batch]](list)
    for batch in batches:
        if batch.scenario in (FIELD.name, FIELD_WITHOUT_PRESSURE.name):
            in_field[batch.engine, batch.channels].append(batch)
    covered = {key: group for key, group in in_field.items() if _enough(group)}
    fused = [batch for batch in batches if batch.engine is Engine.FUSED]
    sums = fit_sums(fused, evidence) if _enough(fused) else {}
    unseen = _scores_when_unseen(fused, evidence)
    fits = []
    for (engine, channels), group in covered.items():
        own = sums[channels] if engine is Engine.FUSED else HMM_ALONE
        scores = [unseen.get(batch, fuse(own, batch.measures)) for batch in group]
        fits.append(EngineFit(engine, tuple(sorted(channels)), own, set_thresholds(group, scores)))
    return sorted(fits, key=lambda fit: (fit.engine, fit.channels))


def held_out(
    batches: Sequence[Batch],
    part_of: Callable[[Batch], Hashable],
    evidence: Sequence[str] = EVIDENCE,
) -> list[ScoredBatch]:
    """Score each part with weights and thresholds that were fitted on the other parts only."""
    scored = []
    for part in dict.fromkeys(map(part_of, batches)):
        others = [batch for batch in batches if part_of(batch) != part]
        fits = {(fit.engine, frozenset(fit.channels)): fit for fit in fit_all(others, evidence)}
        for batch in (batch for batch in batches if part_of(batch) == part):
            fit = fits.get((batch.engine, batch.channels))
            if fit and batch.measures:
                scored.append(ScoredBatch(batch, fuse(fit.sums, batch.measures), fit.thresholds))
            else:
                scored.append(ScoredBatch(batch, np.full(batch.count, -np.inf), {}))
    return scored


def writer_fold(batch: Batch) -> int:
    return batch.writer % FOLDS


def _scores_when_unseen(batches: Sequence[Batch], evidence: Sequence[str]) -> dict[Batch, Floats]:
    """Return cross-validated scores for setting thresholds. In-sample scores would be too good."""
    scores = {}
    for fold in sorted(set(map(writer_fold, batches))):
        others = [batch for batch in batches if writer_fold(batch) != fold]
        sums = fit_sums(others, evidence) if _enough(others) else {}
        for batch in batches:
            if writer_fold(batch) == fold and batch.channels in sums:
                scores[batch] = fuse(sums[batch.channels], batch.measures)
    return scores


def _enough(batches: Sequence[Batch]) -> bool:
    genuine, forged = (
        {(batch.corpus, batch.writer) for batch in batches if batch.kind is kind}
        for kind in (Kind.GENUINE, Kind.SKILLED)
    )
    return len(genuine & forged) >= MIN_WRITERS
