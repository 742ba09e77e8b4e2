"""The score of Ortega-Garcia et al. 2003: time functions, HMM, best-reference normalisation."""

from dataclasses import dataclass

from paraph.models.conditioning import Trace, condition
from paraph.models.hmm.cohort import Cohort
from paraph.models.hmm.model import Hmm
from paraph.models.hmm.time_functions import Channel, channels_of, paper_functions
from paraph.models.signature import Signature
from paraph.models.template import Template


@dataclass(frozen=True)
class HmmScores:
    """Viterbi log likelihoods a sample."""

    raw: float
    cohort_best: float

    @property
    def normalised(self) -> float:
        """Equation 7."""
        return self.raw - self.cohort_best

    def by_name(self) -> dict[str, float]:
        return {
            "hmm_raw": self.raw,
            "hmm_cohort_best": self.cohort_best,
            "hmm_normalised": self.normalised,
        }


def chain_scores(template: Template, signature: Signature, cohort: Cohort) -> HmmScores:
    """The chain on every channel that the references and the signature share."""
    trace = condition(signature)
    return score_trace(template.hmm, trace, cohort, template.channels & channels_of(trace))


def score_trace(
    claimed: Hmm, trace: Trace, cohort: Cohort, channels: frozenset[Channel]
) -> HmmScores:
    scores = cohort.bank(channels).with_first(claimed).scores(paper_functions(trace))
    return HmmScores(float(scores[0]), float(scores[1:].max()))
