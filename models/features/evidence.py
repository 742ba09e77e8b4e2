"""What the fused engine learns from the references, and how it compares a signature with them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Self

import numpy as np

from paraph.models.conditioning import CUTOFF_HZ, RATE_HZ, trace_of
from paraph.models.features.global_features import global_features
from paraph.models.features.motion import GROUPS, PenMotion
from paraph.models.hmm.cohort import Cohort, HmmScores, default_cohort
from paraph.models.hmm.writer import Decoding, WriterHmm
from paraph.models.ink import Ink, steadied
from paraph.models.signature import Channel, Floats

# Distances are divided by the references' own spread raised to this power. It is below 1 because
# people vary more between visits than within one, and a loose enrolment must not help forgers.
SPREAD_EXPONENT = 0.4
MIN_DISTANCE = 0.005  # keeps the log of a copy's distance finite
USUAL_SHIFT = 0.08  # the normal variation of a global feature; it is added to every gap
MAX_SHIFT = 0.4  # a cap, so that no single global feature can win an acceptance
UPRIGHT_CREDIT = 0.5  # in nats a frame; references are turned only if that gains more
MAX_MODEL_S = 60.0  # longer references are played faster, which bounds a template's size
OUTLIER_DISTANCE = 0.47  # few strangers come nearer to a reference, and few owners stay further

# These global features say how hard the references are to forge: long, quick and fluent is hard.
DIFFICULTY = ("duration", "strokes", "length", "tempo", "briskness")

# The aspect that each distance stands for. The `pad_` ones are valid only on the same pad model.
ASPECTS = {
    "hmm.path": "shape",
    "hmm.speed": "rhythm",
    "habit_gap.duration": "speed",
    "hmm.pressure": "pressure",
    "habit_gap.pad_force": "pressure",
    "habit_gap.pad_size": "size",
}


@dataclass(frozen=True)
class Measures:
    """Everything that an engine may weigh about one signature."""

    channels: frozenset[Channel]
    hmm: HmmScores
    values: dict[str, float]  # under the names that a calibration file uses: "kind.name"
    differed_most: str


def motion_of(ink: Ink, usual_s: float, with_pressure: bool, paced: bool = False) -> PenMotion:
    """Play steadied ink in `usual_s` if `paced`, or else as near its own pace as a model allows."""
    pace = 1.0 if paced else min(max(ink.duration_s / usual_s, 0.4), 4.0)
    stretch = min(usual_s, MAX_MODEL_S) * pace / ink.duration_s
    channels = {Channel.PRESSURE: ink.channels[Channel.PRESSURE]} if with_pressure else {}
    played = replace(ink, channels=channels)
    return PenMotion(trace_of(played, RATE_HZ * stretch, CUTOFF_HZ * stretch, curved=True))


def align(inks: Sequence[Ink], with_pressure: bool) -> tuple[list[Decoding], Floats]:
    """Decode steadied references on the most central one. Also return each pair's distance."""
    usual_s = median(ink.duration_s for ink in inks)
    motions = [motion_of(ink, usual_s, with_pressure) for ink in inks]
    central = int(np.argmin([abs(ink.duration_s - usual_s) for ink in inks]))
    for _ in range(2):  # the first choice may be an odd one out
        angle_rad = _upright_angle_rad(motions[central])
        frames = motions[central].frames(angle_rad)
        seed = Decoding(motions[central], frames, np.arange(len(frames)), np.zeros(0), angle_rad)
        model = WriterHmm.of([seed], len(frames))
        decodings = [model.decode(motion) for motion in motions]
        aligned = WriterHmm.of(decodings, len(frames)).references
        distances = np.array([_apart(aligned, own) for own in aligned])
        if central == (central := int(distances.sum(axis=1).argmin())):
            break
    np.fill_diagonal(distances, np.nan)
    return decodings, distances


def _upright_angle_rad(motion: PenMotion) -> float:
    """The cohort writes upright. Beside a model that lay askew, it would lose even to forgers."""
    angles_rad = np.arange(12) * np.pi / 6
    scores = [default_cohort().frame_scores(motion.frames(own)).mean() for own in angles_rad]
    scores[0] += UPRIGHT_CREDIT
    return float(angles_rad[np.argmax(scores)])


def _apart(references: Floats, own: Floats) -> Floats:
    """The median distance over the states. It ignores pressure, so one limit serves every pad."""
    shared = np.s_[..., : GROUPS["pressure"].start]
    return np.asarray(np.median(np.abs(references[shared] - own[shared]).mean(axis=2), axis=1))


@dataclass(frozen=True, eq=False)
class Alignment:
    """The references, aligned on every channel that they share. This is the costly step."""

    inks: list[Ink]  # steadied
    decodings: list[Decoding]
    distances: Floats

    @classmethod
    def of(cls, inks: Sequence[Ink]) -> Self:
        inks = [steadied(ink) for ink in inks]
        return cls(inks, *align(inks, all(Channel.PRESSURE in ink.channels for ink in inks)))


@dataclass(frozen=True, eq=False)
class WriterModel:
    hmm: WriterHmm
    habits: dict[str, float]  # the median of each global feature
    spread: dict[str, float]  # each distance, from the usual reference to the others

    @classmethod
    def learn(cls, alignment: Alignment) -> Self:
        """A reference that is like none of the others is left out, so that it widens nothing."""
        inks, decodings, distances = alignment.inks, alignment.decodings, alignment.distances
        nearest = np.nanmin(distances, axis=1)
        kept = np.flatnonzero(nearest <= max(OUTLIER_DISTANCE, np.median(nearest)))
        states = max(int(decodings[k].path[-1]) for k in kept) + 1
        first = WriterHmm.of([decodings[k] for k in kept], states)
        decodings = [first.decode(decodings[k].motion) for k in kept]
        hmm = WriterHmm.of(decodings, states)
        pairs = zip(decodings, kept, strict=True)
        habits = [global_features(own.motion, inks[k].duration_s) for own, k in pairs]
        left_out = []
        for k, own in enumerate(decodings):
            others = replace(hmm, references=np.delete(hmm.references, k, axis=0))
            usual = _medians(habits[:k] + habits[k + 1 :])
            left_out.append(_distances(own, others) | _gaps(habits[k], usual))
        return cls(hmm, _medians(habits), _medians(left_out))

    def distance(self, ink: Ink) -> float:
        """Return the distance to the nearest reference, as `align` measures it."""
        motion = motion_of(steadied(ink), math.exp(self.habits["duration"]), with_pressure=False)
        own = self.hmm.decode(motion).by_state(len(self.hmm.velocity))
        return float(_apart(self.hmm.references, own).min())

    def compare(self, ink: Ink, cohort: Cohort, same_pad: bool) -> Measures:
        """Decode the signature at its own pace, and again as if it had the references' duration."""
        ink, usual, spread = steadied(ink), self.habits, self.spread
        with_pressure = "hmm.pressure" in spread and Channel.PRESSURE in ink.channels
        playing = ink, math.exp(usual["duration"]), with_pressure
        paced = self.hmm.decode(motion_of(*playing, paced=True))
        written = self.hmm.decode_at(motion_of(*playing), paced.angle_rad)
        habits = global_features(written.motion, ink.duration_s)
        distances = _distances(written, self.hmm) | _gaps(habits, usual)
        measures = {name: own - SPREAD_EXPONENT * spread[name] for name, own in distances.items()}
        for name, own in _distances(paced, self.hmm).items():
            measures[name.replace("hmm", "paced")] = own - SPREAD_EXPONENT * spread[name]
        for kind, decoding in ("paced", paced), ("hmm", written):
            others = cohort.frame_scores(decoding.frames)
            ranked = np.sort((others - decoding.log_likelihoods)[decoding.inked])
            ranked /= decoding.frames.shape[1]
            measures[f"{kind}.cohort_median"] = float(ranked[len(ranked) // 2])
            measures[f"{kind}.cohort_third"] = float(ranked[: len(ranked) // 3 + 1].mean())
        scores = HmmScores(float(written.log_likelihoods.mean()), float(others.mean()))
        for name, own in habits.items():  # the sign matters, as forgers are slower and less fluent
            measures[f"habit_shift.{name}"] = min(max(own - usual[name], -MAX_SHIFT), MAX_SHIFT)
        measures |= {f"references.{name}": usual[name] for name in DIFFICULTY}
        # With more references the nearest one is closer, even for a forger.
        measures["references.count"] = math.log(len(self.hmm.references))
        measures["references.spread"] = spread["hmm.median"]
        measures = {name: own for name, own in measures.items() if ".pad_" not in name}
        aspects = [name for name in ASPECTS if name in (distances if same_pad else measures)]
        worst = max(aspects, key=lambda name: distances[name] - spread[name])
        # Pen angles add nothing to the fused engine, and the pads in shops do not report them.
        channels = frozenset([Channel.PRESSURE] * with_pressure)
        return Measures(channels, scores, measures | scores.by_name(), ASPECTS[worst])


def _distances(decoding: Decoding, hmm: WriterHmm) -> dict[str, float]:
    """Return the logs of the distances along the best path."""
    count, columns = decoding.frames[decoding.inked].shape
    misses = decoding.frames - hmm.references.take(decoding.path, axis=1)[..., :columns]
    ranked = np.sort((np.abs(misses) @ np.full(columns, 1 / columns))[:, decoding.inked], axis=1)
    # One slip can spoil part of a genuine signature, so these favour the parts that match best.
    found = {"median": ranked[:, count // 2], "third": ranked[:, : count // 3 + 1]}
    surprise = np.log1p(misses.mean(axis=0) ** 2 / hmm.emissions[1][decoding.path, :columns])
    found |= {name: surprise[:, own] for name, own in GROUPS.items() if own.stop <= columns}
    return {f"hmm.{name}": math.log(own.mean() + MIN_DISTANCE) for name, own in found.items()}


def _gaps(habits: dict[str, float], usual: dict[str, float]) -> dict[str, float]:
    gaps = {name: abs(own - usual[name]) + USUAL_SHIFT for name, own in habits.items()}
    return {f"habit_gap.{name}": math.log(gap) for name, gap in gaps.items()}


def _medians(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: median(row[name] for row in rows) for name in rows[0]}
