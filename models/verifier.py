"""Decides whether one signature matches one template."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from paraph.errors import ParaphError
from paraph.models.calibration import Calibration, default_calibration, fuse, no_calibration
from paraph.models.conditioning import trace_of
from paraph.models.features.evidence import Measures
from paraph.models.hmm.cohort import Cohort, default_cohort, score_trace
from paraph.models.ink import Ink, ink_of
from paraph.models.policy import Engine, Policy
from paraph.models.replay import Fingerprint, drawn_line, fingerprint, is_copy
from paraph.models.signature import Channel, Signature
from paraph.models.template import Template


def take_measures(
    template: Template, ink: Ink, cohort: Cohort, engine: Engine, pad: str = ""
) -> Measures:
    same_pad = all(reference.pad == pad for reference in template.references)
    measures = template.writer.compare(ink, cohort, same_pad)
    if engine is Engine.FUSED:
        return measures
    channels = template.channels.intersection(ink.channels)
    hmm = score_trace(template.hmm, trace_of(ink), cohort, channels)
    return Measures(channels, hmm, hmm.by_name(), measures.differed_most)


@dataclass(frozen=True)
class Verdict:
    score: float  # higher for more genuine
    threshold: float
    replayed: bool
    scores: dict[str, float]
    differed_most: str
    channels: frozenset[Channel]  # those that were compared, besides position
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

    def __post_init__(self) -> None:
        if self.engine is Engine.FUSED and self.calibration.format == 1:
            raise no_calibration("this calibration is for the fused engine of paraph 0.1.0")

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
        ink = ink_of(signature)
        measures = take_measures(template, ink, self.cohort, self.engine, signature.pad)
        fit = self.calibration.fit_for(self.engine, self.cohort.version, measures.channels)
        if not all(name in measures.values for each in fit.sums for name in each.weights):
            raise no_calibration("the calibration weighs a measure that this paraph does not take")
        score = float(fuse(fit.sums, measures.values))
        if not math.isfinite(score):
            raise ParaphError("internal", "the score is not finite, so there is no decision")
        line = drawn_line(ink)
        return Verdict(
            score=score,
            threshold=fit.thresholds[policy],
            replayed=is_copy(line, [*template.fingerprints, *recent]),
            scores=measures.hmm.by_name(),
            differed_most=measures.differed_most,
            channels=measures.channels,
            fingerprint=fingerprint(line),
        )
