"""Changes a signature as a counter, a faulty pad or a copier would. The writer stays the same.

Where a change has a place or a size, it is drawn from a generator that the signature seeds.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from paraph.models.signature import Floats, Indices, Signature

PERIOD_S = 0.01
TREMOR_SHARE = 0.002  # a resting pen trembles by this share of the signature's spread


def turned(signature: Signature, angle_deg: float | None = None) -> Signature:
    if angle_deg is None:
        angle_deg = _chance(signature).uniform(0, 360)
    position_mm = (signature.x_mm + 1j * signature.y_mm) * np.exp(1j * np.radians(angle_deg))
    return replace(signature, x_mm=position_mm.real, y_mm=position_mm.imag)


def retimed(signature: Signature, factor: float) -> Signature:
    return replace(signature, t_s=signature.t_s * factor)


def with_rest(signature: Signature, share: float | None = None) -> Signature:
    """Rest the pen for 0.3 to 3 s, after `share` of the samples in contact."""
    rng, contact = _chance(signature), np.flatnonzero(signature.down)
    at = contact[round((rng.random() if share is None else share) * (len(contact) - 1))]
    period_s = float(np.median(np.diff(signature.t_s))) or PERIOD_S
    count = round(rng.uniform(0.3, 3) / period_s)
    rested = _taken(signature, np.insert(np.arange(len(signature.t_s)), at, np.full(count, at)))
    since = np.arange(len(rested.t_s)) - at
    spread_mm = np.hypot(signature.x_mm[contact].std(), signature.y_mm[contact].std())
    x_mm, y_mm = rng.normal(0, TREMOR_SHARE * spread_mm, (2, len(since)))
    resting = (since > 0) & (since <= count)
    return replace(
        rested,
        t_s=rested.t_s + period_s * np.clip(since, 0, count),
        x_mm=rested.x_mm + x_mm * resting,
        y_mm=rested.y_mm + y_mm * resting,
    )


def with_lifts_of(signature: Signature, lift_s: float) -> Signature:
    """Give every lift the same duration."""
    kept = _taken(signature, np.flatnonzero(signature.down | np.append(False, signature.down[:-1])))
    steps_s = np.where(kept.down[1:] & kept.down[:-1], np.diff(kept.t_s), lift_s / 2)
    return replace(kept, t_s=np.append(0.0, np.cumsum(steps_s)))


def with_false_positions(signature: Signature) -> Signature:
    """Twice, throw one to four reports in a row up to twice the signature's width away."""
    rng, contact = _chance(signature), np.flatnonzero(signature.down)
    position_mm = signature.x_mm + 1j * signature.y_mm
    width_mm = np.ptp(signature.x_mm[contact])
    for at in rng.choice(len(contact), 2):
        away_mm = width_mm * rng.uniform(0.2, 2) * np.exp(2j * np.pi * rng.random())
        position_mm[contact[at : at + rng.integers(1, 5)]] = position_mm[contact[at]] + away_mm
    return replace(signature, x_mm=position_mm.real, y_mm=position_mm.imag)


def with_stale_landings(signature: Signature) -> Signature:
    """Report each landing at the place where the last stroke ended."""
    source, strokes = np.arange(len(signature.t_s)), signature.strokes()
    source[[stroke.start for stroke in strokes[1:]]] = [stroke.stop - 1 for stroke in strokes[:-1]]
    return replace(signature, x_mm=signature.x_mm[source], y_mm=signature.y_mm[source])


def without_part(signature: Signature, start: float, stop: float) -> Signature:
    """Lift the pen between two shares of the samples in contact."""
    share = np.cumsum(signature.down) / signature.down.sum()
    return replace(signature, down=signature.down & ((share <= start) | (share > stop)))


def with_stroke_added(signature: Signature, length: float) -> Signature:
    """Underline the signature over `length` of its width. At 0 this is a dot."""
    last, count = np.flatnonzero(signature.down)[-1], 4 + round(30 * length)
    longer = _taken(signature, np.append(np.arange(last + 1), np.full(count, last)))
    x_mm, y_mm = signature.x_mm[signature.down], signature.y_mm[signature.down]
    longer.t_s[-count:] += 0.15 + PERIOD_S * np.arange(count)
    longer.x_mm[-count:] = x_mm.max() - _eased(count) * length * np.ptp(x_mm)
    longer.y_mm[-count:] = y_mm.min()
    longer.down[-count] = False
    return longer


def _eased(count: int) -> Floats:
    return np.asarray(np.sin(np.linspace(0, np.pi / 2, count)) ** 2)


def _taken(signature: Signature, samples: Indices) -> Signature:
    columns: dict[str, Any] = {name: held[samples] for name, held in signature.columns().items()}
    return replace(signature, **columns)


def _chance(signature: Signature) -> np.random.Generator:
    return np.random.default_rng([len(signature.t_s), round(signature.ink_mm)])
