"""Compares a signature with the references. The fused engine weighs this beside the HMM."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.models.conditioning import Trace
from paraph.models.features.elastic import elastic_distances, matching_functions
from paraph.models.features.global_features import global_features
from paraph.models.features.motion import PenMotion
from paraph.models.features.texture import textures
from paraph.models.signature import Floats

# Distances are divided by the references' own spread raised to this power. It is below 1 because
# people vary more between visits than within one, and a loose enrolment must not help forgers.
SPREAD_EXPONENT = 0.4
MIN_DISTANCE = 0.005  # keeps the log of a copy's distance finite
USUAL_SHIFT = 0.08  # the normal variation of a global feature; it is added to every gap
MAX_SHIFT = 1.0  # a cap, so that no single global feature can win an acceptance

# These global features say how hard the references are to forge: long, quick and fluent is hard.
DIFFICULTY = ("duration", "strokes", "length", "tempo", "briskness", "dwell_share")

# The aspect that each distance stands for. The `pad.` ones are valid only on the same pad model.
ASPECTS = {
    "elastic.beyond_path": "shape",
    "elastic.beyond_speed": "rhythm",
    "habit_gap.pace": "speed",
    "elastic.beyond_pressure": "pressure",
    "pad.force": "pressure",
    "pad.size": "size",
}


@dataclass(frozen=True, eq=False)
class Features:
    """The features of one signature."""

    functions: Floats
    textures: dict[str, Floats]
    global_features: dict[str, float]
    on_pad: dict[str, float]  # logs in the pad's units; they explain a verdict but never score

    @classmethod
    def of(cls, trace: Trace, with_pressure: bool) -> "Features":
        motion = PenMotion.of(trace, with_pressure)
        on_pad = {"size": math.log(motion.size_mm), "force": math.log(motion.mean_pressure)}
        return cls(matching_functions(motion), textures(motion), global_features(motion), on_pad)


@dataclass(frozen=True)
class Evidence:
    measures: dict[str, float]  # each name has the form "kind.feature"
    differed_most: str


class ReferenceStats:
    """The references' features, and how far each reference lies from the others."""

    def __init__(self, references: Sequence[Features]) -> None:
        self._references = references
        left_out = [
            _compare(reference, [other for other in references if other is not reference])[0]
            for reference in references
        ]
        self._spread = {
            name: float(np.mean([own[name] for own in left_out])) for name in left_out[0]
        }
        self._difficulty = {
            f"references.{name}": float(np.mean([own.global_features[name] for own in references]))
            for name in DIFFICULTY
        }
        # With more references the nearest one is closer, even for a forger.
        self._difficulty["references.count"] = math.log(len(references))

    def measure(self, questioned: Features, same_pad: bool) -> Evidence:
        distances, shifts = _compare(questioned, self._references)
        weighed = {
            name: distance - SPREAD_EXPONENT * self._spread[name]
            for name, distance in distances.items()
            if not name.startswith("pad.")
        }
        comparable = distances if same_pad else weighed
        worst = max(
            (name for name in ASPECTS if name in comparable),
            key=lambda name: distances[name] - self._spread[name],
        )
        return Evidence(weighed | shifts | self._difficulty, ASPECTS[worst])


def _compare(
    questioned: Features, references: Sequence[Features]
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the logs of all distances, and the signed shift of each global feature.

    The sign matters because forgers err one way: they are slower and keep the pen lifted longer.
    """
    elastic = elastic_distances(questioned.functions, [own.functions for own in references])
    distances = {f"elastic.{name}": value + MIN_DISTANCE for name, value in elastic.items()}
    for name, histogram in questioned.textures.items():
        usual = sum(own.textures[name] for own in references) / len(references)
        distances[f"texture.{name}"] = float(np.linalg.norm(histogram - usual)) + MIN_DISTANCE
    shifts = _shifts(questioned.global_features, [own.global_features for own in references])
    on_pad = _shifts(questioned.on_pad, [own.on_pad for own in references])
    distances |= {f"habit_gap.{name}": abs(shift) + USUAL_SHIFT for name, shift in shifts.items()}
    distances |= {f"pad.{name}": abs(shift) + USUAL_SHIFT for name, shift in on_pad.items()}
    return (
        {name: math.log(distance) for name, distance in distances.items()},
        {
            f"habit_shift.{name}": min(max(shift, -MAX_SHIFT), MAX_SHIFT)
            for name, shift in shifts.items()
        },
    )


def _shifts(questioned: dict[str, float], references: list[dict[str, float]]) -> dict[str, float]:
    return {
        name: value - statistics.median(own[name] for own in references)
        for name, value in questioned.items()
    }
