"""Texture features: histograms of position, direction, speed and pressure that ignore order.

A forger can follow the outline of a signature, but still moves the pen in their own way.
"""

import numpy as np

from paraph.models.features.motion import SPEED_FLOOR, PenMotion
from paraph.models.hmm.time_functions import regression_slope
from paraph.models.signature import Floats


def textures(motion: PenMotion) -> dict[str, Floats]:
    """Return square roots of smooth histograms, so Euclidean distance is Hellinger distance."""
    contact = motion.down.astype(np.float64)
    ink = contact * motion.speed
    log_speed = np.log(motion.speed + SPEED_FLOOR)
    direction = _angle_bins(np.angle(motion.velocity), 12)
    speed = _bins(log_speed, -2, 1.2, 6)
    x, y = motion.position.real, motion.position.imag
    across, up = (
        _bins(x / (x.std() + 0.01), -1.6, 1.6, 7),
        _bins(y / (y.std() + 0.01), -1.6, 1.6, 5),
    )
    region = (across[:, None] * up).reshape(-1, len(x))
    counts = {
        "picture": _bins(x, -1.8, 1.8, 14) * ink @ _bins(y, -1.4, 1.4, 11).T,
        "layout": direction * ink @ region.T,
        "slant": _angle_bins(np.angle(motion.velocity), 48) @ ink,
        "speed_change": speed
        * contact
        @ _bins(np.arcsinh(10 * regression_slope(log_speed)), -2, 2, 7).T,
    }
    if motion.pressure is not None:
        pressure = _bins(motion.pressure, 0.3, 1.5, 6) * contact
        ramp = _bins(np.arcsinh(30 * regression_slope(motion.pressure)), -2, 2, 7)
        counts["pressure_direction"] = pressure @ direction.T
        counts["pressure_change"] = pressure @ ramp.T
    return {name: np.sqrt(count.ravel() / (count.sum() + 1e-12)) for name, count in counts.items()}


def _bins(values: Floats, low: float, high: float, count: int) -> Floats:
    """Return (bins, samples). Each sample is shared among nearby bins, so edges do not matter."""
    place = np.clip((values - low) / (high - low) * (count - 1), -1, count).astype(np.float32)
    return _shares(-0.8 * (place - np.arange(count, dtype=np.float32)[:, None]) ** 2)


def _angle_bins(angles_rad: Floats, count: int) -> Floats:
    centres_rad = np.arange(count, dtype=np.float32)[:, None] * (2 * np.pi / count)
    return _shares(count / 2 * (np.cos(angles_rad.astype(np.float32) - centres_rad) - 1))


def _shares(log_nearness: Floats) -> Floats:
    nearness = np.exp(np.maximum(log_nearness, -20))  # denormal numbers are slow
    return np.asarray(nearness / nearness.sum(axis=0))
