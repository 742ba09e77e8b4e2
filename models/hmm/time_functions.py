"""The 24 time functions of Ortega-Garcia et al. 2003, section 3."""

from typing import TypeVar

import numpy as np

from paraph.models.conditioning import Trace
from paraph.models.signature import Bools, Channel, Complexes, Floats

Series = TypeVar("Series", Floats, Complexes)

# The channel behind each of the paper's eight functions (eq. 1); None is the position.
_SOURCES = (None, None, Channel.PRESSURE, Channel.AZIMUTH, Channel.ALTITUDE, None, None, None)


def regression_slope(values: Series) -> Series:
    """Return the five-point slope per sample along the first axis (eq. 2), padding the ends."""
    held = np.concatenate([values[:1], values[:1], values, values[-1:], values[-1:]])
    slope: Series = (held[3:-1] - held[1:-3] + 2 * (held[4:] - held[:-4])) / 10
    return slope


def moving_mean(values: Series, window: Floats) -> Series:
    """Average under a window of odd length, padding the ends."""
    reach = len(window) // 2
    held = values.take(np.arange(-reach, len(values) + reach), mode="clip")
    return np.asarray(np.convolve(held, window / window.sum(), "valid"))


def standardise(functions: Floats) -> Floats:
    """Give each column zero mean and unit deviation (eq. 4 and 5). A constant column becomes 0."""
    centred = functions - functions.mean(axis=0)
    deviation = np.sqrt((centred**2).sum(axis=0) / (len(functions) - 1))
    varies = deviation > 1e-9 * np.abs(functions).max(axis=0)  # more than rounding noise
    return np.asarray(centred / np.where(varies, deviation, np.inf))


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
    measured = [trace.channels.get(channel, np.zeros_like(x_mm)) for channel in Channel]
    basic = np.column_stack([x_mm, y_mm, *measured, tangent, speed, log_radius])
    slope = regression_slope(basic)
    return standardise(np.hstack([basic, slope, regression_slope(slope)]))
