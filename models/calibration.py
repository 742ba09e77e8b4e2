"""The fitted part of the verifier: how evidence is weighed, and where the thresholds lie."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

import msgspec
import numpy as np

from paraph.errors import InputError
from paraph.models.packing import require_format
from paraph.models.policy import Engine, Policy
from paraph.models.signature import Channel, Floats

FORMAT = 2  # format 1 has no curves, and its fused fits weigh other measures
CURVE_PERCENTS = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10)

MeasureValues = Mapping[str, float] | Mapping[str, Floats]  # the measures of one trial, or of many


class WeightedSum(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    weights: dict[str, float]
    bias: float


class EngineFit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The weights and thresholds of one engine on one set of channels."""

    engine: Engine
    channels: tuple[Channel, ...]
    sums: tuple[WeightedSum, ...]
    thresholds: dict[Policy, float]
    curve: tuple[float, ...] = ()  # the threshold for each of CURVE_PERCENTS

    def threshold_at(self, false_accept_percent: float) -> float:
        """Return the threshold that lets in this share of skilled forgeries, from 0.02 to 10."""
        for policy, threshold in self.thresholds.items():
            if false_accept_percent == 100 * policy.false_accept_rate:
                return threshold
        if len(self.curve) != len(CURVE_PERCENTS):
            raise no_calibration("the calibration has thresholds only for the two policies")
        return float(np.interp(np.log(false_accept_percent), np.log(CURVE_PERCENTS), self.curve))


def no_calibration(cause: str) -> InputError:
    return InputError("no_calibration", f"{cause}; make one with `paraph calibrate`")


def fuse(sums: Sequence[WeightedSum], measures: MeasureValues) -> Floats:
    """Combine the log-likelihood ratios against each kind of impostor into one score.

    The result lies just under the smallest ratio. With a single sum, it equals that sum.
    """
    ratios = [
        each.bias + sum(weight * measures[name] for name, weight in each.weights.items())
        for each in sums
    ]
    return np.asarray(-np.logaddexp.reduce(-np.array(np.broadcast_arrays(*ratios))))


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: int
    cohort: str  # the version of the cohort that this calibration was fitted with
    fits: tuple[EngineFit, ...]
    fitted_on: tuple[str, ...]  # digests by which an evaluation recognises the writers used here

    def __post_init__(self) -> None:
        if not all(fit.sums and set(fit.thresholds) == set(Policy) for fit in self.fits):
            raise ValueError("every fit needs a sum, and a threshold for each policy")

    @property
    def version(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:8]

    def fit_for(self, engine: Engine, cohort: str, channels: frozenset[Channel]) -> EngineFit:
        for fit in self.fits:
            if (fit.engine, self.cohort, frozenset(fit.channels)) == (engine, cohort, channels):
                return fit
        raise no_calibration(
            f"the calibration does not cover engine {engine} with cohort {cohort} and channels "
            f"{', '.join(['position', *sorted(channels)])}"
        )


class _FormatVersion(msgspec.Struct):
    format: int


def encode_calibration(calibration: Calibration) -> bytes:
    return msgspec.json.format(msgspec.json.encode(calibration)) + b"\n"


def decode_calibration(data: bytes) -> Calibration:
    try:
        require_format("calibration", msgspec.json.decode(data, type=_FormatVersion).format, FORMAT)
        return msgspec.json.decode(data, type=Calibration)
    except (ValueError, RecursionError) as error:
        raise InputError("bad_file", f"this is not a paraph calibration: {error}") from error


@cache
def default_calibration() -> Calibration:
    """The output of `paraph calibrate` on the corpora named in docs/accuracy.md."""
    return decode_calibration((files("paraph.models") / "data" / "calibration.json").read_bytes())
