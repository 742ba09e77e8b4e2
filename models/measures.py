"""Everything that an engine may weigh about one signature, under the names a calibration uses."""

import math
from dataclasses import dataclass

from paraph.models.conditioning import Trace
from paraph.models.features.evidence import Features
from paraph.models.hmm.cohort import Cohort
from paraph.models.hmm.scores import HmmScores, score_trace
from paraph.models.hmm.time_functions import Channel, channels_of
from paraph.models.policy import Engine
from paraph.models.template import Template

# Pen angles add nothing to the fusion, and till pads do not report them.
ENGINE_CHANNELS = {Engine.HMM: frozenset(Channel), Engine.FUSED: frozenset({Channel.PRESSURE})}


@dataclass(frozen=True)
class Measures:
    channels: frozenset[Channel]
    chain: HmmScores
    values: dict[str, float]
    differed_most: str


def take_measures(template: Template, trace: Trace, cohort: Cohort, engine: Engine) -> Measures:
    channels = template.channels & channels_of(trace) & ENGINE_CHANNELS[engine]
    with_pressure = Channel.PRESSURE in channels
    chain = score_trace(template.hmm, trace, cohort, channels)
    same_pad = all(reference.pad == trace.pad for reference in template.references)
    evidence = template.yardstick(with_pressure).measure(
        Features.of(trace, with_pressure), same_pad
    )
    # Likelihoods have a long lower tail, which would drown everything else in a weighted sum.
    squashed = {
        "chain.raw": -math.asinh(chain.raw / 10),
        "chain.normalised": -math.asinh(chain.normalised / 4),
    }
    values = chain.by_name() | squashed | evidence.measures
    return Measures(channels, chain, values, evidence.differed_most)
