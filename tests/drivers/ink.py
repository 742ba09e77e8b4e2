"""Synthetic ink, and a way to compare what was captured with it."""

import numpy as np

from paraph.drivers.capture.samples import PenSample
from paraph.models.signature import Signature


def scribble(seconds=2.0, rate_hz=100):
    """Two strokes of loops that run right and upwards, with every channel varying."""
    t_s = np.arange(round(seconds * rate_hz) + 1) / rate_hz
    turn = 2 * np.pi * 3 * t_s
    return Signature(
        t_s=t_s,
        x_mm=30 * t_s / seconds + 5 * np.cos(turn),
        y_mm=12 * t_s / seconds + 7 * np.sin(turn),
        down=np.abs(t_s / seconds - 0.5) > 0.052,
        pressure=0.5 + 0.3 * np.sin(turn / 2),
        azimuth_deg=(350 + 30 * np.sin(turn / 3)) % 360,
        altitude_deg=55 + 8 * np.cos(turn / 4),
    )


def samples_of(signature, start_mono=0.0):
    columns = signature.t_s + start_mono, signature.x_mm, signature.y_mm, signature.down
    return [PenSample(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def error_mm(captured, original):
    """The RMS distance at equal times since first contact, wherever on the pad the ink lies."""
    first = np.flatnonzero(captured.down)[0]
    t_s = (captured.t_s - captured.t_s[first])[captured.down]
    apart = (captured.x_mm + 1j * captured.y_mm)[captured.down] - np.interp(
        t_s, original.t_s, original.x_mm + 1j * original.y_mm
    )
    return float(np.std(apart))
