"""Scores a claimed model against a background cohort (Ortega-Garcia et al. 2003, section 4.2)."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np

from paraph.errors import InputError
from paraph.models.conditioning import Trace
from paraph.models.features.motion import USUAL_VARIANCE
from paraph.models.hmm.model import Hmm, HmmBank
from paraph.models.hmm.time_functions import function_mask, paper_functions
from paraph.models.hmm.writer import log_densities
from paraph.models.packing import pack, unpack
from paraph.models.signature import Channel, Floats

FORMAT = 2
FRAME_WIDTH = 5.0  # a cohort frame stands for many people, so its variances are this much wider


@dataclass(frozen=True, eq=False)
class Cohort:
    name: str
    models: tuple[Hmm, ...]  # for engine hmm
    frames: Floats | None = None  # (kinds, columns) for engine fused; None takes the shipped ones

    def __post_init__(self) -> None:
        if not self.models:
            raise InputError("empty_cohort", "a cohort needs at least one signer")
        if self.frames is not None and self.frames.shape[1:] != USUAL_VARIANCE.shape:
            raise ValueError("these frames have other columns")

    @cached_property
    def version(self) -> str:
        """The name and a digest of the models, by which a calibration knows its cohort."""
        means = np.array([model.means for model in self.models], "<f4")
        return f"{self.name}-{hashlib.sha256(means.tobytes()).hexdigest()[:8]}"

    def frame_scores(self, frames: Floats) -> Floats:
        """Return each frame's log density under the kind of cohort frame that fits it best."""
        kinds = (_default_frames() if self.frames is None else self.frames)[:, : frames.shape[1]]
        variances = np.tile(FRAME_WIDTH * USUAL_VARIANCE[: frames.shape[1]], (len(kinds), 1))
        densities = log_densities(frames, kinds[None].astype("f4"), variances.astype("f4"))
        return np.asarray(densities.max(axis=1))

    def bank(self, channels: frozenset[Channel]) -> HmmBank:
        if channels not in self._banks:
            self._banks[channels] = HmmBank.of(self.models, function_mask(channels))
        return self._banks[channels]

    @cached_property
    def _banks(self) -> dict[frozenset[Channel], HmmBank]:
        return {}


def encode_cohort(cohort: Cohort) -> bytes:
    return pack("cohort", FORMAT, cohort)


def decode_cohort(data: bytes) -> Cohort:
    return unpack("cohort", FORMAT, data, Cohort)


@cache
def default_cohort() -> Cohort:
    """Synthetic signers: the output of `paraph cohort`."""
    return decode_cohort((files("paraph.models") / "data" / "default.cohort").read_bytes())


@cache
def _default_frames() -> Floats:
    return np.loadtxt((files("paraph.models") / "data" / "frames.txt").read_text().splitlines())


@dataclass(frozen=True)
class HmmScores:
    """The Viterbi log likelihoods per sample of the claimed model and of the cohort's best."""

    raw: float
    cohort_best: float

    @property
    def normalised(self) -> float:
        """The cohort-normalised score (equation 7)."""
        return self.raw - self.cohort_best

    def by_name(self) -> dict[str, float]:
        return {
            "hmm_raw": self.raw,
            "hmm_cohort_best": self.cohort_best,
            "hmm_normalised": self.normalised,
        }


def score_trace(
    claimed: Hmm, trace: Trace, cohort: Cohort, channels: frozenset[Channel]
) -> HmmScores:
    functions = paper_functions(trace)
    [raw] = HmmBank.of([claimed], function_mask(channels)).scores(functions)
    return HmmScores(float(raw), float(cohort.bank(channels).scores(functions).max()))
