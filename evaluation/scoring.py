"""What an evaluation takes from each trial: the verifier's decision, or the paper's scores."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial

from paraph.evaluation.cohorts import skilled_cohort
from paraph.evaluation.protocols import Plan
from paraph.evaluation.trials import Measure
from paraph.models.hmm.cohort import Cohort, default_cohort
from paraph.models.hmm.scores import chain_scores
from paraph.models.policy import Policy
from paraph.models.signature import Signature
from paraph.models.template import Template
from paraph.models.verifier import Verifier


class Normalisation(StrEnum):
    """The columns of Ortega-Garcia's Table 1."""

    RAW = "raw"
    CASUAL = "casual"
    SKILLED = "skilled"


@dataclass(frozen=True)
class Scored:
    score: float
    accepted: bool | None  # None where no threshold is calibrated
    columns: dict[Normalisation, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Scoring:
    """The score is the verifier's if there is one, else the chain's under `normalisation`."""

    verifier: Verifier | None
    policy: Policy = Policy.STANDARD
    normalisation: Normalisation = Normalisation.CASUAL
    casual: Cohort = field(default_factory=default_cohort)
    columns: tuple[Normalisation, ...] = ()  # scored as well, for Table 1

    def prepare(self, plan: Plan, template: Template) -> Measure[Scored]:
        wanted = {*self.columns} if self.verifier else {*self.columns, self.normalisation}
        cohorts = {Normalisation.CASUAL: self.casual} if wanted else {}
        if Normalisation.SKILLED in wanted:
            cohorts[Normalisation.SKILLED] = skilled_cohort(plan.spare_forgers)
        return partial(self._score, template, cohorts)

    def _score(
        self, template: Template, cohorts: dict[Normalisation, Cohort], signature: Signature
    ) -> Scored:
        columns: dict[Normalisation, float] = {}
        for column, cohort in cohorts.items():
            chain = chain_scores(template, signature, cohort)
            columns.setdefault(Normalisation.RAW, chain.raw)
            columns[column] = chain.normalised
        if self.verifier is None:
            return Scored(columns[self.normalisation], None, columns)
        verdict = self.verifier.verify(template, signature, self.policy)
        return Scored(verdict.score, verdict.accepted, columns)
