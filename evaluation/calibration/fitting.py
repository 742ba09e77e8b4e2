"""Fits the fused engine's weights and every engine's thresholds, and scores held-out writers."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear
from scipy.special import expit

from paraph.errors import InputError
from paraph.evaluation.calibration.measuring import Batch, Channels, Corpus
from paraph.evaluation.calibration.scenarios import FIELD, FIELD_WITHOUT_PRESSURE, FOR_FITTING
from paraph.evaluation.protocols import Kind
from paraph.evaluation.provenance import writer_digests
from paraph.models.calibration import (
    CURVE_PERCENTS,
    FORMAT,
    Calibration,
    EngineFit,
    WeightedSum,
    fuse,
)
from paraph.models.hmm.cohort import Cohort
from paraph.models.policy import DEFAULT_REFERENCES, Engine, Policy
from paraph.models.signature import Bools, Floats

# The kinds of measure, as calibration files name them; "habit" is the global features. A measure's
# kind is the part of its name before the dot.
DISTANCES = ("hmm", "paced", "habit_gap")
EVIDENCE = (*DISTANCES, "habit_shift", "references")

SHRINKAGE = 0.001  # the L2 penalty, on standardised measures
RANDOM_SHARE = 0.2  # the share of impostors in a shop who have never seen the signature
# The standard threshold rejects at least this share of genuine signatures; see `threshold_curve`.
MIN_REJECT_RATE = 0.045
HMM_ALONE = (WeightedSum({"hmm_normalised": 1.0}, 0.0),)
MAX_NEWTON_STEPS = 30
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


def threshold_curve(batches: Sequence[Batch], scores: Sequence[Floats]) -> tuple[float, ...]:
    """Keep false accepts within each of CURVE_PERCENTS overall, and within twice that per corpus.

    Forgers' skill varies far more between corpora than genuine signatures do. So the genuine scores
    also set a floor, which keeps the threshold up when all the forgers were poor.
    """

    def quantile(kind: Kind, share: float, corpora: Collection[str]) -> float:
        chosen = [k for k, one in enumerate(batches) if one.kind is kind and one.corpus in corpora]
        pooled = np.concatenate([scores[k] for k in chosen])
        weights = _weights([batches[k] for k in chosen])
        return float(np.quantile(pooled, share, weights=weights, method="inverted_cdf"))

    forged = {batch.corpus for batch in batches if batch.kind is Kind.SKILLED}

    standard, strict = Policy.STANDARD.false_accept_rate, Policy.STRICT.false_accept_rate

    def threshold(rate: float) -> float:
        floor = MIN_REJECT_RATE * min(standard / rate, 1)
        measured = 0.001 + max(  # a score at the threshold is accepted
            quantile(Kind.SKILLED, 1 - rate, forged),
            *(quantile(Kind.SKILLED, 1 - 2 * rate, [corpus]) for corpus in forged),
            quantile(Kind.GENUINE, floor, {batch.corpus for batch in batches}),
        )
        if rate >= strict:
            return measured
        # Too few forgeries score this high to show the tail, so it is taken to be exponential.
        rise = (threshold(strict) - threshold(standard)) / math.log(standard / strict)
        return max(measured, threshold(strict) + rise * math.log(strict / rate))

    return tuple(round(threshold(percent / 100), 3) for percent in CURVE_PERCENTS)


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

    upper = np.where(is_distance + [False] * biases, 0.0, np.inf)
    found = np.zeros(len(upper))
    for _ in range(MAX_NEWTON_STEPS):  # each one solves a bounded quadratic model of the loss
        wrong = expit(-margins @ found)
        slope = penalty * found - (weights * wrong) @ margins
        scaled = margins * np.sqrt(weights * wrong * (1 - wrong))[:, None]
        root = cholesky(scaled.T @ scaled + np.diag(penalty + 1e-9))
        target = -solve_triangular(root, slope, trans="T")
        step = lsq_linear(root, target, (-np.inf, upper - found), method="bvls").x
        found = found + step
        if np.abs(step).max() < 1e-3:
            break
    return found


def _weights(batches: Sequence[Batch]) -> Floats:
    """Return one weight per trial. Kinds of trial count equally, as do corpora within a kind."""
    trials = defaultdict[tuple[str, Kind], float](float)
    own = {scenario.name: scenario.weight for scenario in FOR_FITTING}
    for batch in batches:
        trials[batch.corpus, batch.kind] += batch.count * own[batch.scenario]
    corpora = Counter(kind for _, kind in trials)
    each = [own[one.scenario] / trials[one.corpus, one.kind] / corpora[one.kind] for one in batches]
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
        curve = threshold_curve(group, scores)
        at = {
            policy: curve[CURVE_PERCENTS.index(100 * policy.false_accept_rate)] for policy in Policy
        }
        fits.append(EngineFit(engine, tuple(sorted(channels)), own, at, curve))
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
        fits = fit_all(others, evidence)
        scored += score_batches([batch for batch in batches if part_of(batch) == part], fits)
    return scored


def score_batches(batches: Sequence[Batch], fits: Sequence[EngineFit]) -> list[ScoredBatch]:
    covering = {(fit.engine, frozenset(fit.channels)): fit for fit in fits}
    return [
        ScoredBatch(batch, fuse(fit.sums, batch.measures), fit.thresholds)
        if (fit := covering.get((batch.engine, batch.channels))) and batch.measures
        else ScoredBatch(batch, np.full(batch.count, -np.inf), {})
        for batch in batches
    ]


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
