"""Scores a claimed model against a background cohort (Ortega-Garcia et al. 2003, section 4.2)."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np

from paraph.errors import InputError
from paraph.models.conditioning import Trace
from paraph.models.hmm.model import Hmm, HmmBank
from paraph.models.hmm.time_functions import Channel, function_mask, paper_functions
from paraph.models.packing import pack, unpack

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Cohort:
    name: str
    models: tuple[Hmm, ...]

    def __post_init__(self) -> None:
        if not self.models:
            raise InputError("empty_cohort", "a cohort needs at least one signer")

    @cached_property
    def version(self) -> str:
        """The name and a digest of the models, by which a calibration knows its cohort."""
        means = np.array([model.means for model in self.models], "<f4")
        return f"{self.name}-{hashlib.sha256(means.tobytes()).hexdigest()[:8]}"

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


@dataclass(frozen=True)
class HmmScores:
    """The Viterbi log likelihoods per sample of the claimed model and the best cohort model."""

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
    scores = cohort.bank(channels).with_first(claimed).scores(paper_functions(trace))
    return HmmScores(float(scores[0]), float(scores[1:].max()))
