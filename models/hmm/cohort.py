"""The background population that a claimed model is compared with (Ortega-Garcia 2003, 4.2)."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np

from paraph.errors import InputError
from paraph.models.hmm.model import Hmm, HmmBank
from paraph.models.hmm.time_functions import Channel, function_mask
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
