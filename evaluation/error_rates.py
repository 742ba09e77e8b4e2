"""Error rates as pure functions of scores. Rates are shares, from 0 to 1.

A higher score is more genuine, and a score at the threshold is accepted. A trial that got no score
has -inf, which no threshold accepts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from paraph.models.signature import Floats, Indices

RESAMPLES = 1000


@dataclass(frozen=True)
class Rate:
    """An error rate, with the 95 % interval from resampling writers."""

    value: float
    low: float
    high: float


def error_curve(genuine: ArrayLike, impostor: ArrayLike) -> tuple[Floats, Floats]:
    """False accept and false reject rates at every distinct threshold, from lax to strict."""
    genuine, impostor = np.sort(genuine), np.sort(impostor)
    scores = np.concatenate([genuine, impostor])
    thresholds = np.append(np.unique(scores[np.isfinite(scores)]), np.inf)
    false_accepts = 1 - np.searchsorted(impostor, thresholds) / len(impostor)
    false_rejects = np.searchsorted(genuine, thresholds) / len(genuine)
    return false_accepts, false_rejects


def equal_error_rate(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """Where the two rates cross, interpolated between the thresholds on either side.

    If unscored genuine trials keep them from crossing, it is the share of those. Without trials
    of both kinds it is NaN.
    """
    if not np.size(genuine) or not np.size(impostor):
        return np.nan
    false_accepts, false_rejects = error_curve(genuine, impostor)
    return float(np.interp(0.0, false_rejects - false_accepts, false_rejects))


def with_interval(rate_of: Callable[[Indices], float], writers: int) -> Rate:
    """Return a rate over all writers, with its bootstrap interval from seeded draws.

    Writers are drawn rather than trials, because one writer's errors come together.
    """
    draws = np.random.default_rng(0).integers(writers, size=(RESAMPLES, writers))
    low, high = np.nanpercentile([rate_of(draw) for draw in draws], [2.5, 97.5])
    return Rate(rate_of(np.arange(writers)), float(low), float(high))


def one_threshold_eer(genuine: Sequence[Floats], impostor: Sequence[Floats]) -> Rate:
    """The EER with one threshold for all. Both arguments hold one array for each writer."""

    def pooled(writers: Indices) -> float:
        return equal_error_rate(
            np.concatenate([genuine[writer] for writer in writers]),
            np.concatenate([impostor[writer] for writer in writers]),
        )

    return with_interval(pooled, len(genuine))


def per_writer_eer(genuine: Sequence[Floats], impostor: Sequence[Floats]) -> Rate:
    """Average each writer's own EER. This is a best case, as no one knows those thresholds."""
    rates = np.array([equal_error_rate(*own) for own in zip(genuine, impostor, strict=True)])
    rates = rates[~np.isnan(rates)]
    return with_interval(lambda writers: float(rates[writers].mean()), len(rates))


def share(errors: Sequence[int], trials: Sequence[int]) -> Rate:
    """Return errors divided by trials, given both counts for each writer."""
    counts = np.array([errors, trials])[:, np.array(trials) > 0]
    return with_interval(
        lambda writers: float(np.divide(*counts[:, writers].sum(axis=1))), counts.shape[1]
    )
