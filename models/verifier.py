"""Decides whether one signature matches one template."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from paraph.errors import InputError, ParaphError
from paraph.models.calibration import Calibration, default_calibration, fuse
from paraph.models.conditioning import Trace, condition
from paraph.models.features.evidence import Features
from paraph.models.hmm.cohort import Cohort, HmmScores, default_cohort, score_trace
from paraph.models.hmm.time_functions import Channel, channels_of
from paraph.models.policy import Engine, Policy
from paraph.models.replay import Fingerprint, fingerprint, is_copy
from paraph.models.signature import Signature
from paraph.models.template import Template

# Pen angles add nothing to the fused engine, and the pads in shops do not report them.
ENGINE_CHANNELS = {Engine.HMM: frozenset(Channel), Engine.FUSED: frozenset({Channel.PRESSURE})}


@dataclass(frozen=True)
class Measures:
    """Everything that an engine may weigh about one signature."""

    channels: frozenset[Channel]
    hmm: HmmScores
    values: dict[str, float]  # under the names that a calibration file uses
    differed_most: str


def take_measures(template: Template, trace: Trace, cohort: Cohort, engine: Engine) -> Measures:
    channels = template.channels & channels_of(trace) & ENGINE_CHANNELS[engine]
    with_pressure = Channel.PRESSURE in channels
    hmm = score_trace(template.hmm, trace, cohort, channels)
    same_pad = all(reference.pad == trace.pad for reference in template.references)
    features = Features.of(trace, with_pressure)
    evidence = template.reference_stats(with_pressure).measure(features, same_pad)
    # Likelihoods have a long lower tail, which would dominate a weighted sum.
    squashed = {
        "chain.raw": -math.asinh(hmm.raw / 10),
        "chain.normalised": -math.asinh(hmm.normalised / 4),
    }
    values = hmm.by_name() | squashed | evidence.measures
    return Measures(channels, hmm, values, evidence.differed_most)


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
        """Score the signature. Raise InputError if it allows no decision."""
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
            scores=measures.hmm.by_name(),
            differed_most=measures.differed_most,
            fingerprint=own,
        )
