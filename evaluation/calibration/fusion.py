"""Fitting the weights of the fused engine, and every engine's thresholds, to measured trials."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from paraph.evaluation.calibration.measuring import Batch, Channels
from paraph.evaluation.protocols import Kind
from paraph.models.calibration import WeightedSum
from paraph.models.policy import Policy
from paraph.models.signature import Bools, Floats

# Kinds of measure, by the word before the dot in their names.
DISTANCES = ("chain", "elastic", "texture", "habit_gap")
EVIDENCE = (*DISTANCES, "habit_shift", "references")

SHRINKAGE = 0.003  # the L2 penalty, on standardised measures
RANDOM_SHARE = 0.2  # of the impostors at a till, those who never saw the signature
# How far a threshold may go in turning away genuine signatures to be safe; see `set_thresholds`.
CAUTION_REJECT_RATE = 0.04


def fit_sums(
    batches: Sequence[Batch], evidence: Sequence[str] = EVIDENCE
) -> dict[Channels, tuple[WeightedSum, ...]]:
    """For each set of channels, log-likelihood ratios against skilled forgers and strangers.

    Slowness gives a forger away and says nothing of a stranger, who may be quick and fluent. So the
    second sum has no habits in it, and a signature has to get past both.
    """
    strangers = any(batch.kind is Kind.RANDOM for batch in batches)
    sums = [_fit_sum(batches, Kind.SKILLED, evidence, 1 - RANDOM_SHARE * strangers)]
    if strangers:
        without_habits = [kind for kind in evidence if not kind.startswith("habit")]
        sums.append(_fit_sum(batches, Kind.RANDOM, without_habits, RANDOM_SHARE))
    return {channels: tuple(each[channels] for each in sums) for channels in sums[0]}


def set_thresholds(batches: Sequence[Batch], scores: Sequence[Floats]) -> dict[Policy, float]:
    """Each policy lets in at most its share of these forgeries, and twice that of any one corpus.

    Forgers' skill differs far more between corpora than honest people's steadiness does. So where
    all the forgers were poor, the genuine scores keep the threshold from sinking to them.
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
            quantile(Kind.GENUINE, CAUTION_REJECT_RATE, {batch.corpus for batch in batches}),
        )

    return {policy: round(threshold(policy.false_accept_rate), 3) for policy in Policy}


def _fit_sum(
    batches: Sequence[Batch], impostors: Kind, evidence: Sequence[str], share: float
) -> dict[Channels, WeightedSum]:
    """Sets of channels share the weights, so that every corpus informs each, but not the bias."""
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
    """Logistic regression in which a greater distance can never count for a signature.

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
    """One a trial, summing to 1. Each kind of trial counts the same, and within it each corpus."""
    trials = Counter[tuple[str, Kind]]()
    for batch in batches:
        trials[batch.corpus, batch.kind] += batch.count
    corpora = Counter(kind for _, kind in trials)
    each = [1 / trials[batch.corpus, batch.kind] / corpora[batch.kind] for batch in batches]
    return np.repeat(np.array(each) / len(corpora), [batch.count for batch in batches])
