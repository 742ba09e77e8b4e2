"""Single numbers that describe a whole signature. None depends on the pad's units."""

import numpy as np

from paraph.models.features.motion import SPEED_FLOOR, PenMotion
from paraph.models.hmm.time_functions import regression_slope
from paraph.models.signature import Numbers, runs_of


def global_features(motion: PenMotion, duration_s: float) -> dict[str, float]:
    """Return logs, so that a difference of 0.1 is about ten per cent."""
    down, speed = motion.down, motion.speed
    velocity, acceleration, jerk = motion.velocity, motion.acceleration, motion.jerk
    landings = [min(stroke.start + 1, stroke.stop - 1) for stroke in runs_of(down)]
    found = {
        "duration": np.log(duration_s),
        "strokes": np.log(len(landings) + 1),
        "air_share": np.log(1.05 - down.mean()),
        "length": np.log(motion.mean_speed * down.sum()),
        "tempo": _log_ratio(acceleration[down], velocity[down]),
        "briskness": _log_ratio(jerk[down], acceleration[down]),
        "landing_speed": np.log(speed[landings] + SPEED_FLOOR).mean(),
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
