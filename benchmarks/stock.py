"""The paper's model in stock hmmlearn. Benchmarks and tests compare our code with it."""

from collections.abc import Sequence

import numpy as np
from hmmlearn.hmm import GMMHMM

from paraph.models.hmm.model import MIXTURES, STATES, Hmm
from paraph.models.signature import Bools, Floats


def as_stock(model: Hmm, used: Bools) -> GMMHMM:
    stock = GMMHMM(STATES, MIXTURES, covariance_type="diag")
    stock.n_features = int(used.sum())
    stock.startprob_ = np.eye(STATES)[0]
    stock.transmat_ = model.transitions
    stock.weights_ = model.weights
    stock.means_, stock.covars_ = model.means[..., used], model.variances[..., used]
    return stock


def stock_fit(sequences: Sequence[Floats], iterations: int) -> GMMHMM:
    """Fit a left-to-right model, with weak priors that keep it from ending in NaN."""
    stock = GMMHMM(
        STATES,
        MIXTURES,
        covariance_type="diag",
        n_iter=iterations,
        tol=-np.inf,
        init_params="mcw",
        params="tmcw",
        random_state=0,
        weights_prior=1.01,
        means_weight=0.01,
        covars_prior=0.0,
        covars_weight=0.01,
    )
    stock.startprob_ = np.eye(STATES)[0]
    stock.transmat_ = np.diag([0.9] * (STATES - 1) + [1.0]) + np.diag([0.1] * (STATES - 1), k=1)
    return stock.fit(np.concatenate(sequences), [len(sequence) for sequence in sequences])
