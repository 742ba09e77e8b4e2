from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.stock import as_stock
from paraph.models.conditioning import condition
from paraph.models.hmm import training as hmm_training
from paraph.models.hmm.cohort import default_cohort
from paraph.models.hmm.model import HmmBank
from paraph.models.hmm.time_functions import (
    function_mask,
    paper_functions,
    regression_slope,
)
from paraph.models.hmm.training import train_hmm
from paraph.models.signature import Channel

EVERY_CHANNEL = frozenset(Channel)


def functions_of(signature):
    return paper_functions(condition(signature))


@pytest.mark.parametrize("channels", [EVERY_CHANNEL, frozenset({Channel.PRESSURE}), frozenset()])
@pytest.mark.parametrize("samples", [1, 3, 40, 700])
def test_one_batch_equals_stock_decode_of_each_model(template, signer, channels, samples):
    functions = np.vstack([functions_of(signer.sign(7)), functions_of(signer.forge(0))])[:samples]
    used = function_mask(channels)
    models = [template.hmm, *default_cohort().models]
    expected = [as_stock(model, used).decode(functions[:, used])[0] / samples for model in models]
    scores = HmmBank.of(models, used).scores(functions)
    assert scores == pytest.approx(expected, rel=1e-4, abs=2e-3)


def test_the_slope_is_the_papers_equation_2():
    values = np.random.default_rng(0).normal(size=9)
    expected = sum(lag * (values[4 + lag] - values[4 - lag]) for lag in (1, 2)) / (2 * (1 + 4))
    assert regression_slope(values)[4] == pytest.approx(expected)


def test_the_24_functions_are_standardised_and_missing_ones_are_zero(signer):
    functions = functions_of(replace(signer.sign(0), azimuth_deg=None))
    used = function_mask(EVERY_CHANNEL - {Channel.AZIMUTH})
    assert functions.shape[1] == 24
    assert functions.mean(axis=0) == pytest.approx(0, abs=1e-9)
    assert functions.std(axis=0, ddof=1) == pytest.approx(used.astype(float))


def test_training_is_deterministic_and_raises_the_likelihood(references, monkeypatch):
    sequences = [functions_of(reference) for reference in references]
    trained = train_hmm(sequences)
    assert (train_hmm(sequences).means == trained.means).all()
    monkeypatch.setattr(hmm_training, "ITERATIONS", 0)
    bank = HmmBank.of([trained, train_hmm(sequences)], function_mask(EVERY_CHANNEL))
    after, before = np.mean([bank.scores(sequence) for sequence in sequences], axis=0)
    assert after > before + 1


@given(
    lengths=st.lists(st.integers(3, 80), min_size=1, max_size=4),
    varying=st.integers(0, 24),
    binary=st.booleans(),
)
def test_training_gives_no_nan_and_no_zero_variance(lengths, varying, binary):
    rng = np.random.default_rng(0)
    sequences = [rng.normal(size=(length, 24)) * (np.arange(24) < varying) for length in lengths]
    model = train_hmm([np.sign(rows) if binary else rows for rows in sequences])
    assert model.variances.min() >= hmm_training.VARIANCE_FLOOR * 0.99
    scores = HmmBank.of([model], function_mask(EVERY_CHANNEL)).scores(rng.normal(size=(50, 24)))
    assert np.isfinite(scores).all()
