"""The 24 time functions of Ortega-Garcia et al. 2003, section 3."""

from enum import StrEnum
from typing import TypeVar

import numpy as np

from paraph.models.conditioning import Trace
from paraph.models.signature import Bools, Complexes, Floats

Series = TypeVar("Series", Floats, Complexes)


class Channel(StrEnum):
    """A quantity beside the position that only some pads measure."""

    PRESSURE = "pressure"
    AZIMUTH = "azimuth"
    ALTITUDE = "altitude"


# The channel behind each of the paper's eight functions (eq. 1); None is the position.
_SOURCES = (None, None, Channel.PRESSURE, Channel.AZIMUTH, Channel.ALTITUDE, None, None, None)


def regression_slope(values: Series) -> Series:
    """Return the five-point slope per sample along the first axis (eq. 2), padding the ends."""
    held = np.concatenate([values[:1], values[:1], values, values[-1:], values[-1:]])
    slope: Series = (held[3:-1] - held[1:-3] + 2 * (held[4:] - held[:-4])) / 10
    return slope


def local_detail(path: Complexes, window: Floats) -> Complexes:
    """Subtract from a path its moving average under a window of odd length, padding the ends."""
    reach = len(window) // 2
    held = path.take(np.arange(-reach, len(path) + reach), mode="clip")
    return path - np.convolve(held, window / window.sum(), "valid")


def standardise(functions: Floats) -> Floats:
    """Give each column zero mean and unit deviation (eq. 4 and 5). A constant column becomes 0."""
    centred = functions - functions.mean(axis=0)
    deviation = np.sqrt((centred**2).sum(axis=0) / (len(functions) - 1))
    varies = deviation > 1e-9 * np.abs(functions).max(axis=0)  # more than rounding noise
    return np.asarray(centred / np.where(varies, deviation, np.inf))


def channels_of(trace: Trace) -> frozenset[Channel]:
    """The channels that vary in a trace."""
    return frozenset(channel for channel, held in _channel_values(trace) if held is not None)


def function_mask(channels: frozenset[Channel]) -> Bools:
    """Which of the 24 functions can be had from the position and these channels."""
    return np.array([source is None or source in channels for source in _SOURCES] * 3)


def paper_functions(trace: Trace) -> Floats:
    """Return the standardised functions as (samples, 24). A missing channel's columns are 0."""
    x_mm, y_mm = trace.position_mm.real, trace.position_mm.imag
    velocity = regression_slope(trace.position_mm)
    speed = np.abs(velocity)
    tangent = np.angle(velocity)
    turn = np.abs(regression_slope(np.unwrap(tangent)))
    log_radius = np.log((speed / speed.mean() + 0.01) / (turn + 0.01))
    measured = [np.zeros_like(x_mm) if held is None else held for _, held in _channel_values(trace)]
    basic = np.column_stack([x_mm, y_mm, *measured, tangent, speed, log_radius])
    slope = regression_slope(basic)
    return standardise(np.hstack([basic, slope, regression_slope(slope)]))


def _channel_values(trace: Trace) -> list[tuple[Channel, Floats | None]]:
    return [
        (Channel.PRESSURE, trace.pressure),
        (Channel.AZIMUTH, trace.azimuth_deg),
        (Channel.ALTITUDE, trace.altitude_deg),
    ]
