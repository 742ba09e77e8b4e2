"""Baum-Welch training on hmmlearn's EM loop. Importing this costs about 100 MB.

hmmlearn's `GMMHMM` starts from k-means, which ignores time. It also updates variances around
stale means and can end in NaN. So this module has its own emission model, which is deterministic.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hmmlearn.base import BaseHMM, ConvergenceMonitor

from paraph.models.hmm.model import MIXTURES, STATES, Hmm, density_coefficients, quadratic_terms
from paraph.models.signature import Floats

ITERATIONS = 10
VARIANCE_FLOOR = 0.002  # added to every variance; the functions themselves have variance 1
PRIOR_SAMPLES = 0.1  # every Gaussian gets this much of N(0, 1), so an empty one stays defined


def train_hmm(sequences: Sequence[Floats]) -> Hmm:
    """Fit the paper's model to (samples, functions) arrays of standardised time functions."""
    terms = [quadratic_terms(sequence) for sequence in sequences]
    trainer = _Trainer(_sliced_moments(terms), sum(map(len, terms)) / len(terms))
    trainer.fit(np.concatenate(terms), [len(rows) for rows in terms])
    return Hmm(np.diag(trainer.transmat_).copy(), *_gaussians(trainer.moments))


def _sliced_moments(terms: Sequence[Floats]) -> Floats:
    """Return initial moments: each Gaussian takes an equal time slice of every sequence."""
    slices = STATES * MIXTURES
    moments = np.zeros((slices, terms[0].shape[1]))
    for rows in terms:
        moments += (np.arange(len(rows)) * slices // len(rows) == np.c_[:slices]) @ rows
    return moments.reshape(STATES, MIXTURES, -1)


def _gaussians(moments: Floats) -> tuple[Floats, Floats, Floats]:
    """Weights, means and variances from the sums of [o², o, 1] that each Gaussian explains."""
    squares, sums = np.split(moments[..., :-1], 2, axis=-1)
    counts = moments[..., -1:] + PRIOR_SAMPLES
    means = sums / counts
    variances = (squares + PRIOR_SAMPLES) / counts - means**2 + VARIANCE_FLOOR
    return counts[..., 0] / counts.sum(axis=1), means, variances


def _softmax(logs: Floats) -> tuple[Floats, Floats]:
    """Return each entry's share and the log of the sum, both along the second axis."""
    peak = logs.max(axis=1, keepdims=True)
    parts = np.exp(np.maximum(logs - peak, -60))  # denormal results are slow, and add nothing
    total = parts.sum(axis=1, keepdims=True)
    return parts / total, (peak + np.log(total))[:, 0]


class _FixedIterations(ConvergenceMonitor):  # type: ignore[misc]
    """Never stops early or warns, because the variance floor can make the likelihood dip."""

    converged = False

    def report(self, log_prob: float) -> None:
        pass


class _Trainer(BaseHMM):  # type: ignore[misc]
    """An hmmlearn model whose observations are rows of `quadratic_terms`."""

    def __init__(self, moments: Floats, mean_length: float) -> None:
        # The prior keeps every transition possible, also out of a state that no sample visits.
        super().__init__(STATES, transmat_prior=1.1, n_iter=ITERATIONS, params="t", init_params="")
        self.monitor_ = _FixedIterations(self.tol, self.n_iter, verbose=False)
        self.moments = moments
        stay = np.append(np.full(STATES - 1, 1 - STATES / (mean_length + STATES)), 1.0)
        self.startprob_ = np.eye(STATES)[0]
        self.transmat_ = Hmm(stay, *_gaussians(moments)).transitions

    def _init(self, terms: Floats, lengths: Sequence[int]) -> None:
        pass

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        return {**super()._initialize_sufficient_statistics(), "moments": 0.0}

    def _estep_begin(self) -> None:
        self._coefficients = density_coefficients(*_gaussians(self.moments))

    def _compute_log_likelihood(self, terms: Floats) -> Floats:
        self._shares, log_densities = _softmax(self._coefficients @ terms.T)
        return np.ascontiguousarray(log_densities.T)

    def _compute_posteriors_log(self, forward: Floats, backward: Floats) -> Floats:
        return _softmax(forward + backward)[0]  # hmmlearn's own version is slowed by scipy's checks

    def _accumulate_sufficient_statistics(
        self, stats: dict[str, Any], terms: Floats, lattice: Floats, posteriors: Floats, *rest: Any
    ) -> None:
        super()._accumulate_sufficient_statistics(stats, terms, lattice, posteriors, *rest)
        stats["moments"] += (self._shares * posteriors.T[:, None]) @ terms

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        super()._do_mstep(stats)
        self.moments = stats["moments"]
