"""The decision: one signature against one template."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from paraph.models.calibration import Calibration, default_calibration
from paraph.models.chain import score_trace
from paraph.models.cohort import Cohort, default_cohort
from paraph.models.conditioning import condition
from paraph.models.errors import ParaphError
from paraph.models.policy import Engine, Policy
from paraph.models.replay import Fingerprint, fingerprint, is_copy
from paraph.models.signature import Signature
from paraph.models.template import Template
from paraph.models.time_functions import channels_of


@dataclass(frozen=True)
class Verdict:
    score: float  # higher for more genuine
    threshold: float
    replayed: bool
    scores: dict[str, float]
    differed_most: str
    fingerprint: Fingerprint = field(repr=False)

    @property
    def accepted(self) -> bool:
        return self.score >= self.threshold and not self.replayed

    @property
    def reason(self) -> str | None:
        return None if self.accepted else "replay" if self.replayed else "mismatch"


@dataclass(frozen=True)
class Verifier:
    engine: Engine = Engine.FUSED
    cohort: Cohort = field(default_factory=default_cohort)
    calibration: Calibration = field(default_factory=default_calibration)

    @property
    def versions(self) -> dict[str, str]:
        return {
            "engine": self.engine.value,
            "cohort": self.cohort.version,
            "calibration": self.calibration.version,
        }

    def verify(
        self,
        template: Template,
        signature: Signature,
        policy: Policy = Policy.STANDARD,
        recent: Sequence[Fingerprint] = (),
    ) -> Verdict:
        """Raises InputError where the signature allows no decision."""
        trace = condition(signature)
        channels = template.channels & channels_of(trace)
        fit = self.calibration.fit_for(self.engine, self.cohort.version, channels)
        chain = score_trace(template.hmm, trace, self.cohort, channels)
        scores = {
            "hmm_raw": chain.raw,
            "hmm_cohort_best": chain.cohort_best,
            "hmm_normalised": chain.normalised,
        }
        score = fit.score(scores)
        if not math.isfinite(score):
            raise ParaphError("internal", "the score is not finite, so there is no decision")
        own = fingerprint(trace)
        replayed = is_copy(own, [*map(fingerprint, template.traces), *recent])
        return Verdict(score, fit.thresholds[policy], replayed, scores, "shape", own)
