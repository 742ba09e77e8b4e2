"""The fitting, on measures drawn from known distributions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from paraph.evaluation.calibration.fitting import fit_all, held_out, writer_fold
from paraph.evaluation.calibration.measuring import Batch
from paraph.evaluation.calibration.validation import Trials
from paraph.evaluation.protocols import Kind
from paraph.models.policy import Engine, Policy


def corpus(name, forgers_distance, writers=20, trials=200):
    """Genuine distances are N(0, 1), so the true ratio is d²/2 - d·x for forgers at N(d, 1)."""
    rng = np.random.default_rng(len(name))
    return [
        Batch(
            corpus=name,
            writer=writer,
            scenario="field",
            kind=kind,
            engine=Engine.FUSED,
            channels=frozenset(),
            count=trials,
            measures={
                "hmm.cost": rng.normal(mean, 1, trials),
                "habit_gap.backwards": rng.normal(-mean, 1, trials),
            },
        )
        for writer in range(writers)
        for kind, mean in ((Kind.GENUINE, 0), (Kind.SKILLED, forgers_distance))
    ]


def test_the_score_is_the_log_likelihood_ratio_and_no_distance_counts_in_favour():
    [fit] = fit_all(corpus("a", forgers_distance=2))
    [ratio] = fit.sums
    assert ratio.weights == {"hmm.cost": pytest.approx(-2, abs=0.15)}
    assert ratio.bias == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("policy", Policy)
def test_a_policy_lets_in_its_share_of_unseen_forgers(policy):
    trials = Trials(held_out(corpus("a", 2), writer_fold), "a", "field")
    let_in = trials.errors(Kind.SKILLED, policy).value
    assert let_in == pytest.approx(policy.false_accept_rate, rel=0.3)


@pytest.mark.parametrize("percent", [0.02, 0.1, 0.3, 1, 4, 10])
def test_the_curve_gives_a_threshold_for_any_share(percent):
    [fit] = fit_all(corpus("a", 2, trials=1000))
    [ratio] = fit.sums
    farthest = (fit.threshold_at(percent) - ratio.bias) / ratio.weights["hmm.cost"]
    assert percent / 3 < 100 * norm.cdf(farthest, loc=2) < 1.4 * percent
    assert fit.threshold_at(2) == fit.thresholds[Policy.STANDARD]


def test_poor_forgers_do_not_lower_the_threshold_for_good_ones():
    judged = held_out(corpus("poor", 8) + corpus("better", 3.5), lambda batch: batch.corpus)
    assert Trials(judged, "better", "field").errors(Kind.SKILLED).value < 0.06


def test_a_held_out_writer_has_no_say_in_their_own_weights_or_threshold():
    batches = corpus("a", 2, trials=20)
    odd = replace(batches[1], measures={name: -9 * x for name, x in batches[1].measures.items()})
    before, after = (
        next(one for one in held_out([batches[0], forged, *batches[2:]], writer_fold))
        for forged in (batches[1], odd)
    )
    assert before.batch is batches[0]
    assert (before.scores == after.scores).all()
    assert before.thresholds == after.thresholds
