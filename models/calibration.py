"""The fitted part of the verifier: how evidence is weighed, and where the thresholds lie."""

import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import msgspec

from paraph.models.errors import InputError
from paraph.models.policy import Engine, Policy
from paraph.models.time_functions import Channel

FORMAT = 1


class Fit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A weighted sum of named measures, for one engine on one set of channels."""

    engine: Engine
    channels: tuple[Channel, ...]
    weights: dict[str, float]
    bias: float
    thresholds: dict[Policy, float]

    def score(self, measures: Mapping[str, float]) -> float:
        return self.bias + sum(weight * measures[name] for name, weight in self.weights.items())


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: int
    cohort: str
    fitted_on: tuple[str, ...]
    fits: tuple[Fit, ...]

    @property
    def version(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:8]

    def fit_for(self, engine: Engine, cohort: str, channels: frozenset[Channel]) -> Fit:
        for fit in self.fits:
            if (fit.engine, self.cohort, frozenset(fit.channels)) == (engine, cohort, channels):
                return fit
        raise InputError(
            "no_calibration",
            f"the calibration does not cover engine {engine} with cohort {cohort} and channels "
            f"{', '.join(['position', *sorted(channels)])}; make one with `paraph calibrate`",
        )


def encode_calibration(calibration: Calibration) -> bytes:
    return msgspec.json.format(msgspec.json.encode(calibration)) + b"\n"


def decode_calibration(data: bytes) -> Calibration:
    try:
        return msgspec.json.decode(data, type=Calibration)
    except msgspec.DecodeError as error:
        raise InputError("bad_file", f"this is not a paraph calibration: {error}") from error


@cache
def default_calibration() -> Calibration:
    """The output of `paraph calibrate` on the corpora named in docs/accuracy.md."""
    return decode_calibration((files("paraph.models") / "data" / "calibration.json").read_bytes())
