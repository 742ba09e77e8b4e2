"""What the fused engine weighs beside the paper's chain: a signature against the references."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paraph.models.conditioning import Trace
from paraph.models.features.elastic import elastic_distances, matching_functions
from paraph.models.features.global_features import habits
from paraph.models.features.motion import Motion
from paraph.models.features.texture import textures
from paraph.models.signature import Floats

# A distance is judged against the references' own distances, but only to this power: people vary
# more between visits than within one, and a loose enrolment must not open the door to forgers.
TRUST_IN_SPREAD = 0.4
LEAST_DISTANCE = 0.005  # keeps the log of a copy's distance finite
USUAL_SHIFT = 0.08  # a habit that moves less than this has not moved
GREATEST_SHIFT = 1.0  # so that no single habit can be pushed to buy an acceptance

# How hard the references are to forge: long, quick, fluent signatures are safer.
DIFFICULTY = ("duration", "strokes", "length", "tempo", "briskness", "dwell_share")

# The distance that speaks for each aspect. Those of the pad mean nothing on another pad model.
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
    """All that is compared of one signature."""

    functions: Floats
    textures: dict[str, Floats]
    habits: dict[str, float]
    on_pad: dict[str, float]  # logs, in the pad's own units; they explain, and are never weighed

    @classmethod
    def of(cls, trace: Trace, with_pressure: bool) -> "Features":
        motion = Motion.of(trace, with_pressure)
        on_pad = {"size": math.log(motion.size_mm), "force": math.log(motion.force)}
        return cls(matching_functions(motion), textures(motion), habits(motion), on_pad)


@dataclass(frozen=True)
class Evidence:
    measures: dict[str, float]  # named "kind.what"
    differed_most: str


class ReferenceStats:
    """The references, and how far each lies from the others."""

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
            f"references.{name}": float(np.mean([own.habits[name] for own in references]))
            for name in DIFFICULTY
        }
        # With more references, one of them is always closer, for a forger too.
        self._difficulty["references.count"] = math.log(len(references))

    def measure(self, questioned: Features, same_pad: bool) -> Evidence:
        distances, shifts = _compare(questioned, self._references)
        weighed = {
            name: distance - TRUST_IN_SPREAD * self._spread[name]
            for name, distance in distances.items()
            if not name.startswith("pad.")
        }
        telling = distances if same_pad else weighed
        worst = max(
            (name for name in ASPECTS if name in telling),
            key=lambda name: distances[name] - self._spread[name],
        )
        return Evidence(weighed | shifts | self._difficulty, ASPECTS[worst])


def _compare(
    questioned: Features, references: Sequence[Features]
) -> tuple[dict[str, float], dict[str, float]]:
    """The logs of all distances, and each habit's shift with its sign.

    The sign matters because forgers err one way: slower, less brisk, longer in the air.
    """
    elastic = elastic_distances(questioned.functions, [own.functions for own in references])
    distances = {f"elastic.{name}": value + LEAST_DISTANCE for name, value in elastic.items()}
    for name, histogram in questioned.textures.items():
        usual = sum(own.textures[name] for own in references) / len(references)
        distances[f"texture.{name}"] = float(np.linalg.norm(histogram - usual)) + LEAST_DISTANCE
    shifts = _shifts(questioned.habits, [own.habits for own in references])
    on_pad = _shifts(questioned.on_pad, [own.on_pad for own in references])
    distances |= {f"habit_gap.{name}": abs(shift) + USUAL_SHIFT for name, shift in shifts.items()}
    distances |= {f"pad.{name}": abs(shift) + USUAL_SHIFT for name, shift in on_pad.items()}
    return (
        {name: math.log(distance) for name, distance in distances.items()},
        {
            f"habit_shift.{name}": min(max(shift, -GREATEST_SHIFT), GREATEST_SHIFT)
            for name, shift in shifts.items()
        },
    )


def _shifts(questioned: dict[str, float], references: list[dict[str, float]]) -> dict[str, float]:
    return {
        name: value - statistics.median(own[name] for own in references)
        for name, value in questioned.items()
    }
