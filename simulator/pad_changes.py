"""Changes a signature to what a different kind of pad would have reported."""

from dataclasses import replace
from typing import Any

import numpy as np

from paraph.models.conditioning import in_contact
from paraph.models.ink import even_steps
from paraph.models.signature import MAX_DURATION_S, Signature


def without_pressure(signature: Signature) -> Signature:
    return replace(signature, pressure=None, azimuth_deg=None, altitude_deg=None)


def without_hover(signature: Signature) -> Signature:
    """Drop the hover samples, keeping only the first sample of each lift."""
    kept = signature.down | np.append(False, signature.down[:-1])
    return replace(signature, **{name: held[kept] for name, held in signature.columns().items()})


def in_other_units(signature: Signature, factor: float) -> Signature:
    return replace(signature, x_mm=signature.x_mm * factor, y_mm=signature.y_mm * factor)


def coarser(signature: Signature, counts_across: int) -> Signature:
    """Imitate a cheap sensor, with `counts_across` positions and 64 levels on a softer tip."""
    step_mm = float(np.ptp(signature.x_mm) + np.ptp(signature.y_mm)) / counts_across or 1.0
    pressure = signature.pressure
    return replace(
        signature,
        x_mm=np.round(signature.x_mm / step_mm) * step_mm,
        y_mm=np.round(signature.y_mm / step_mm) * step_mm,
        pressure=None if pressure is None else np.ceil(pressure**0.7 * 63) / 63,
    )


def at_rate(signature: Signature, rate_hz: float) -> Signature:
    """Resample at `rate_hz`. A lift or a dot shorter than one period may be missed."""
    contact = np.flatnonzero(signature.down)
    lifted = np.diff(contact) > 1
    steps_s, period_s = even_steps(np.diff(signature.t_s[contact]), lifted, MAX_DURATION_S)
    old_s = np.append(0.0, np.cumsum(steps_s))
    t_s = np.arange(0.0, old_s[-1], 1 / rate_hz)
    down = in_contact(t_s, old_s, lifted, period_s)
    if signature.azimuth_deg is not None:
        signature = replace(signature, azimuth_deg=np.unwrap(signature.azimuth_deg, period=360))
    sampled: dict[str, Any] = {
        name: np.interp(t_s, old_s, held[contact]) for name, held in signature.columns().items()
    }
    sampled.update(t_s=t_s, down=down)
    return replace(signature, **sampled)
