"""The decision: one signature against one template."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from paraph.errors import InputError, ParaphError
from paraph.models.calibration import Calibration, default_calibration, fuse
from paraph.models.conditioning import condition
from paraph.models.hmm.cohort import Cohort, default_cohort
from paraph.models.measures import take_measures
from paraph.models.policy import Engine, Policy
from paraph.models.replay import Fingerprint, fingerprint, is_copy
from paraph.models.signature import Signature
from paraph.models.template import Template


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
        measures = take_measures(template, trace, self.cohort, self.engine)
        fit = self.calibration.fit_for(self.engine, self.cohort.version, measures.channels)
        if not all(name in measures.values for each in fit.sums for name in each.weights):
            raise InputError(
                "no_calibration",
                "the calibration weighs a measure that this paraph does not take; "
                "make it again with `paraph calibrate`",
            )
        score = float(fuse(fit.sums, measures.values))
        if not math.isfinite(score):
            raise ParaphError("internal", "the score is not finite, so there is no decision")
        own = fingerprint(trace)
        return Verdict(
            score=score,
            threshold=fit.thresholds[policy],
            replayed=is_copy(own, [*template.fingerprints, *recent]),
            scores=measures.chain.by_name(),
            differed_most=measures.differed_most,
            fingerprint=own,
        )
