"""Single numbers that describe a whole signature. None depends on the pad's units."""

import numpy as np

from paraph.models.features.motion import SPEED_FLOOR, PenMotion
from paraph.models.hmm.time_functions import regression_slope
from paraph.models.signature import Numbers, runs_of


def global_features(motion: PenMotion, duration_s: float) -> dict[str, float]:
    """Return logs of ratios, or radians, so that a difference of 0.1 is about ten per cent."""
    down, speed = motion.down, motion.speed
    velocity, acceleration, jerk = motion.velocity, motion.acceleration, motion.jerk
    landings = [min(stroke.start + 1, stroke.stop - 1) for stroke in runs_of(down)]
    push = velocity.conj() * acceleration
    found = {
        "duration": np.log(duration_s),
        "strokes": np.log(len(landings) + 1),
        "air_share": np.log(1.05 - down.mean()),
        "length": np.log(motion.mean_speed * down.sum()),
        "tempo": _log_ratio(acceleration[down], velocity[down]),
        "briskness": _log_ratio(jerk[down], acceleration[down]),
        "x_briskness": _log_ratio(jerk.real, acceleration.real),
        "y_briskness": _log_ratio(jerk.imag, acceleration.imag),
        "dwell_share": np.log(np.mean(speed[down] < 0.3) + 0.05),
        "landing_speed": np.log(speed[landings] + SPEED_FLOOR).mean(),
        "closing_speed": np.log(speed[-6:] + SPEED_FLOOR).mean(),
        "lean": np.angle(-(motion.heading**2 * motion.heading.imag**2 * speed)[down].sum()),
        "handedness": 3 * push.imag.sum() / (np.abs(push).sum() + 1e-9),
    }
    if motion.pressure is not None:
        pressure = motion.pressure[down] - 1
        found["pressure_range"] = np.log(pressure.std() + 0.01)
        found["pressure_tempo"] = _log_ratio(regression_slope(motion.pressure)[down], pressure)
    # These two depend on the pad. They explain a verdict, but never score.
    found |= {"pad_size": np.log(motion.size_mm), "pad_force": np.log(motion.force)}
    return {name: float(value) for name, value in found.items()}


def _log_ratio(above: Numbers, below: Numbers) -> float:
    """Return the log of the ratio between two mean magnitudes."""
    return float(np.log((np.abs(above).sum() + 1e-6) / (np.abs(below).sum() + 1e-6)))
