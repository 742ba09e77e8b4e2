"""Turns a signature into the reports that a given pad would make of it."""

import numpy as np

from paraph.drivers.formats import Format
from paraph.drivers.protocols.layout import CONTACT_PRESSURE
from paraph.drivers.protocols.reports import PenReport, Scale
from paraph.errors import InputError
from paraph.models.ink import even_steps
from paraph.models.signature import Floats, Signature

MAX_PLAY_S = 600.0
HOVER_S = 0.1  # before the first contact and after the last
MAX_TILT_DEG = 63
USABLE = 0.98  # the share of the pad's width and height that ink may use
CONSTANT_PRESSURE = 0.5
CONSTANT_TILT_DEG = (25.0, 20.0)

# The area that each format's signatures need. All of a format's signatures shrink by the same
# factor on a smaller pad, so that their sizes stay comparable.
USUAL_ROOM_MM = (100.0, 60.0)
ROOM_MM: dict[str, tuple[float, float]] = {Format.SVC: (127.0, 106.0), Format.SUSIG: (100.0, 100.0)}


def fit(signature: Signature, scale: Scale, rate_hz: float) -> list[PenReport]:
    """Make one report per sampling period, with hover around and between the strokes."""
    if not signature.down.any():
        raise InputError("too_little_ink", "the signature has no contact to play")
    if signature.duration_s > MAX_PLAY_S:
        raise InputError("too_long", f"the signature lasts over {MAX_PLAY_S:g} s; check its times")
    down, contact_slots = _schedule(signature, rate_hz)

    def played(values: Floats) -> Floats:
        return _smoothly(len(down), contact_slots, values[signature.down])

    x_mm, y_mm = played(signature.x_mm), played(signature.y_mm)
    room_mm = np.maximum(ROOM_MM.get(signature.pad, USUAL_ROOM_MM), (np.ptp(x_mm), np.ptp(y_mm)))
    shrink = min(1.0, *(USABLE * np.array(scale.size_mm) / room_mm))
    x = (scale.min_x + scale.max_x) / 2 + _centred(x_mm) * shrink * scale.x_per_mm
    y = (scale.min_y + scale.max_y) / 2 - _centred(y_mm) * shrink * scale.y_per_mm

    force = CONSTANT_PRESSURE if signature.pressure is None else played(signature.pressure)
    lightest = CONTACT_PRESSURE + 1 if scale.max_pressure > 255 else 1
    pressure = down * (lightest + np.clip(force, 0, 1) * (scale.max_pressure - lightest))

    tilt_deg = np.outer(CONSTANT_TILT_DEG, np.ones(len(down)))
    if signature.azimuth_deg is not None and signature.altitude_deg is not None:
        azimuth = np.radians(played(np.unwrap(signature.azimuth_deg, period=360)))
        altitude = np.radians(played(signature.altitude_deg))
        leaning = np.array([np.sin(azimuth), -np.cos(azimuth)]) * np.cos(altitude)
        tilt_deg = np.degrees(np.arctan2(leaning, np.sin(altitude)))
    tilt = scale.upright_tilt + np.clip(tilt_deg, -MAX_TILT_DEG, MAX_TILT_DEG) * scale.tilt_per_deg

    counts = np.rint([x, y, down, pressure, *tilt]).astype(int).T.tolist()
    return [PenReport(scale, x, y, bool(d), p, (tx, ty)) for x, y, d, p, tx, ty in counts]


def _smoothly(count: int, slots: Floats, values: Floats) -> Floats:
    """Interpolate cubically at `count` slots. Straight lines would flatten curves on a fast pad."""
    slots, firsts = np.unique(slots, return_index=True)
    values = values[firsts]
    straight = np.interp(np.arange(count), slots, values)
    if len(slots) < 3:
        return straight
    place = np.interp(np.arange(count), slots, np.arange(len(slots)))
    step = np.minimum(place.astype(int), len(slots) - 2)
    part, width, rise = place - step, np.diff(slots)[step], np.diff(values)[step]
    slopes = np.gradient(values, slots)
    bulge = (1 - part) * (slopes[step] * width - rise) - part * (slopes[step + 1] * width - rise)
    # Use a straight line across a lift or a pause, where the end slopes mean nothing.
    bulge[width > 2 * np.median(np.diff(slots))] = 0
    curved: Floats = straight + part * (1 - part) * bulge
    return curved


def _centred(values: Floats) -> Floats:
    centred: Floats = values - (values.min() + values.max()) / 2
    return centred


def _schedule(signature: Signature, rate_hz: float) -> tuple[Floats, Floats]:
    """Return the pen-down flag of each sampling slot, and the slot of each contact sample.

    Every stroke and every lift gets at least one slot, however brief it is.
    """
    contact = np.flatnonzero(signature.down)
    steps_s, lifted = np.diff(signature.t_s[contact]), np.diff(contact) > 1
    if len(steps_s) > 2 and steps_s[~lifted].any():
        # Timing jitter in a file comes from its recorder, so it is removed.
        steps_s, _ = even_steps(steps_s, lifted, MAX_PLAY_S)
    t_slots = np.concatenate([[0.0], np.cumsum(steps_s)]) * rate_hz
    hover = round(HOVER_S * rate_hz)
    down: list[float] = []
    slots = []
    for stroke in np.split(t_slots, np.flatnonzero(lifted) + 1):
        start = max(hover + round(stroke[0]), len(down) + 1)
        length = round(stroke[-1] - stroke[0])
        down += [0.0] * (start - len(down)) + [1.0] * (length + 1)
        slots.append(start + np.interp(stroke, stroke[[0, -1]], [0, length]))
    return np.array(down + [0.0] * hover), np.concatenate(slots)
