"""The fused engine's HMM against hmmlearn's Viterbi on scipy's densities."""

import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from scipy.special import gammaln
from scipy.stats import multivariate_t

from paraph.models.conditioning import condition
from paraph.models.features.motion import PenMotion
from paraph.models.hmm import writer
from paraph.models.hmm.writer import END_COST, FREEDOM, MOVE_COSTS, STEADINESS_CREDIT, viterbi
from paraph.simulator.signers import Signer


class StockHmm(BaseHMM):
    """An HMM with one state for each variant of ours. Its weights need not add up to 1."""

    def __init__(self, centres, variances):
        variants, states, _ = centres.shape
        super().__init__(variants * states)
        moves = sum(np.exp(-cost) * np.eye(states, k=k) for k, cost in enumerate(MOVE_COSTS))
        self.transmat_ = np.tile(moves, (variants, variants))
        self.startprob_ = np.tile(np.exp(-END_COST * np.arange(states)) @ moves, variants)
        self.centres, self.variances = centres, variances

    def _check(self):
        pass

    def _compute_log_likelihood(self, frames):
        columns = frames.shape[1]
        constant = gammaln((FREEDOM + columns) / 2) - gammaln(FREEDOM / 2)
        constant += FREEDOM / 2 * np.log(FREEDOM) - columns / 2 * np.log(np.pi)
        logs = np.array(
            [
                multivariate_t(centre, np.diag(own), df=FREEDOM).logpdf(frames)
                + (0.5 - STEADINESS_CREDIT) * np.log(own).sum()
                for variant in self.centres
                for centre, own in zip(variant, self.variances.astype(float), strict=True)
            ]
        ).T
        logs[-1] -= np.tile(END_COST * np.arange(len(self.variances))[::-1], len(self.centres))
        return np.ascontiguousarray(logs - constant)


@pytest.mark.parametrize("block_frames", [256, 16])
@pytest.mark.parametrize("who", ["signer", "forger", "stranger"])
def test_the_path_and_its_score_equal_hmmlearns(template, signer, monkeypatch, who, block_frames):
    monkeypatch.setattr(writer, "BLOCK_FRAMES", block_frames)
    tried = {"signer": signer.sign(5), "forger": signer.forge(0), "stranger": Signer(2).sign(0)}
    hmm = template.writer.hmm
    decoding = hmm.decode(PenMotion(condition(tried[who])))
    stock = StockHmm(*hmm.emissions)
    total, path = stock.decode(decoding.frames)
    states = len(hmm.velocity)
    assert np.mean(decoding.path == path % states) > 0.98
    ends = np.log(stock.startprob_[path[0]]) - END_COST * (states - 1 - path[-1] % states)
    assert decoding.log_likelihoods.sum() == pytest.approx(total - ends, rel=1e-4)


def test_the_band_finds_the_same_path_through_a_long_model():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(1, 1500, 6)).astype(np.float32)
    true = np.interp(np.arange(1800), [0, 700, 1799], [0, 720, 1499]).round().astype(int)
    frames, variances = centres[0, true], np.full((1500, 6), 0.1, np.float32)
    assert (viterbi(frames, centres, variances)[0] == true).all()


def test_the_reported_scores_are_this_models(verifier, template, signer):
    genuine, forged = (
        verifier.verify(template, own).scores for own in (signer.sign(5), signer.forge(0))
    )
    assert genuine["hmm_normalised"] == pytest.approx(
        genuine["hmm_raw"] - genuine["hmm_cohort_best"]
    )
    assert genuine["hmm_normalised"] > forged["hmm_normalised"] + 5
