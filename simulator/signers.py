"""Synthetic people who sign, and forgers who copy them, all made of lognormal strokes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paraph.models.signature import Complexes, Floats, Signature
from paraph.models.strokes.lognormal import Strokes
from paraph.simulator.lettering import Outline, invent_outline

RATE_HZ = 100.0
PAD = "synthetic"
_MARGIN_MM = 5.0
_SENSOR_NOISE_MM = 0.015


@dataclass(frozen=True, eq=False)
class _WritingStyle:
    """How one person writes an outline. Each array has one entry per stroke."""

    duration_s: Floats  # the time from the start of a stroke to the start of the next
    overlap: Floats  # the width of a stroke's speed peak over its duration; more is more fluent
    skew: Floats
    pressure: Floats
    azimuth_deg: Floats
    altitude_deg: Floats

    @classmethod
    def invent(cls, outline: Outline, rng: np.random.Generator) -> Self:
        chord_mm = np.diff(outline.targets_mm)
        count = len(chord_mm)
        # Isochrony: a stroke ten times as long takes only about twice the time.
        duration_s = rng.uniform(0.085, 0.115) * (np.abs(chord_mm) / 8 + 0.1) ** 0.3
        duration_s *= rng.lognormal(0, 0.17, count)
        duration_s[outline.airborne] = rng.uniform(0.16, 0.3, outline.airborne.sum())
        downward = -np.sin(np.angle(chord_mm))
        across = outline.targets_mm.real[1:] / np.ptp(outline.targets_mm.real)
        pressure = rng.uniform(0.4, 0.65) + rng.uniform(0.04, 0.12) * downward
        azimuth_deg = rng.uniform(100, 160) + rng.normal(0, 8) * across + 2 * downward
        altitude_deg = rng.uniform(45, 65) + rng.normal(0, 4) * across + 1.5 * downward
        return cls(
            duration_s=duration_s * np.clip(duration_s.sum(), 1.8, 3.3) / duration_s.sum(),
            overlap=rng.uniform(0.36, 0.44) * rng.lognormal(0, 0.08, count),
            skew=rng.uniform(0.15, 0.3, count),
            pressure=pressure + _drift(rng, count, 0.09),
            azimuth_deg=azimuth_deg + _drift(rng, count, 3.0),
            altitude_deg=altitude_deg + _drift(rng, count, 1.5),
        )

    def varied(self, rng: np.random.Generator) -> Self:
        """Return the style with the random variation of a single attempt."""
        count = len(self.duration_s)
        tempo = rng.uniform(-0.08, 0.08) + _drift(rng, count, 0.06) + rng.normal(0, 0.08, count)
        return replace(
            self,
            duration_s=self.duration_s * np.exp(tempo),
            overlap=self.overlap * rng.lognormal(0, 0.06, count),
            skew=self.skew * rng.lognormal(0, 0.08, count),
            pressure=self.pressure * rng.lognormal(0, 0.06) + _drift(rng, count, 0.04),
            azimuth_deg=self.azimuth_deg + rng.normal(0, 3) + _drift(rng, count, 1.5),
            altitude_deg=self.altitude_deg + rng.normal(0, 1.5) + _drift(rng, count, 0.8),
        )

    def strokes(self, outline: Outline) -> Strokes:
        chord_mm = np.diff(outline.targets_mm)
        return Strokes.peaking(
            length_mm=np.abs(chord_mm) / np.sinc(outline.turn_rad / (2 * np.pi)),
            peak_s=np.cumsum(self.duration_s) - self.duration_s / 2,
            width_s=self.overlap * self.duration_s,
            skew=self.skew,
            heading_rad=np.angle(chord_mm),
            turn_rad=outline.turn_rad,
        )


class Signer:
    """An invented person. The same seed and attempt always give the same signature.

    It is a cursive name, 40 to 75 mm wide and 1.7 to 3.7 s long, with lifts, pressure and pen
    angles. It varies about as much as a steady real writer's, but nothing in it is taken from one.
    The forgeries are easier to catch than real ones, so no accuracy figure may come from them.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        rng = np.random.default_rng([seed, 0])
        self._outline = invent_outline(rng)
        self._style = _WritingStyle.invent(self._outline, rng)

    def sign(self, attempt: int) -> Signature:
        """Write a genuine signature. Attempts differ a little in shape, rhythm and pressure."""
        outline, style, rng = self._attempt(attempt)
        return _write(outline, style, rng, tremor_mm=0.02)

    def strokes(self, attempt: int) -> Strokes:
        """Return the lognormal strokes behind `sign(attempt)`, on the same time axis."""
        outline, style, _ = self._attempt(attempt)
        return style.strokes(outline)

    def forge(self, attempt: int) -> Signature:
        """Write a forgery. It copies the shape, but is slower, shakier and has more strokes."""
        rng = np.random.default_rng([self._seed, 2, attempt])
        outline = _split_strokes(_distorted(self._outline, rng, error=1.4), rng)
        style = _WritingStyle.invent(outline, rng)
        duration_s = style.duration_s * rng.lognormal(0, 0.25, len(style.duration_s))
        duration_s *= rng.uniform(1.6, 2.2) * self._style.duration_s.sum() / duration_s.sum()
        duration_s[outline.airborne] = rng.uniform(0.3, 0.5, outline.airborne.sum())
        return _write(outline, replace(style, duration_s=duration_s), rng, tremor_mm=0.09)

    def _attempt(self, attempt: int) -> tuple[Outline, _WritingStyle, np.random.Generator]:
        rng = np.random.default_rng([self._seed, 1, attempt])
        return _distorted(self._outline, rng, error=1.0), self._style.varied(rng), rng


def _drift(rng: np.random.Generator, count: int, deviation: float, span: int = 5) -> Floats:
    """Make smooth noise that changes over about `span` entries."""
    window = np.hanning(span + 2)[1:-1]
    noise = rng.normal(0, deviation / np.linalg.norm(window), count + span - 1)
    return np.convolve(noise, window, "valid")


def _plane_drift(rng: np.random.Generator, count: int, deviation: float, span: int) -> Complexes:
    return _drift(rng, count, deviation, span) + 1j * _drift(rng, count, deviation, span)


def _distorted(outline: Outline, rng: np.random.Generator, error: float) -> Outline:
    """Change the outline's size, slant and angle, and move each target a little."""
    count = len(outline.targets_mm)
    reach_mm = np.abs(np.diff(outline.targets_mm, prepend=outline.targets_mm[1]))
    miss_mm = _plane_drift(rng, count, 1.0, 1) * (0.22 + 0.035 * reach_mm)
    targets_mm = outline.targets_mm + error * (miss_mm + _plane_drift(rng, count, 0.55, 7))
    width, height, slant, angle_rad = error * rng.uniform(-1, 1, 4) * (0.07, 0.09, 0.07, 0.04)
    x_mm = (1 + width) * targets_mm.real + slant * targets_mm.imag
    return replace(
        outline,
        targets_mm=(x_mm + 1j * (1 + height) * targets_mm.imag) * np.exp(1j * angle_rad),
        turn_rad=outline.turn_rad + rng.normal(0, 0.15 * error, count - 1),
    )


def _split_strokes(outline: Outline, rng: np.random.Generator) -> Outline:
    """Split long arcs into several strokes, as a forger does who keeps checking the original."""
    chord_mm = np.diff(outline.targets_mm)
    pieces = 1 + rng.poisson(np.sqrt(np.abs(chord_mm)) / 4) * ~outline.airborne
    stroke = np.repeat(np.arange(len(pieces)), pieces)
    share = np.concatenate([rng.dirichlet(np.full(count, 6.0)) for count in pieces])
    turn_rad = outline.turn_rad[stroke]
    midway = np.cumsum(share) - stroke - share / 2
    shrink = share * np.sinc(turn_rad * share / (2 * np.pi)) / np.sinc(turn_rad / (2 * np.pi))
    steps_mm = chord_mm[stroke] * shrink * np.exp(1j * turn_rad * (midway - 0.5))
    targets_mm = np.cumsum(np.append(outline.targets_mm[0], steps_mm))
    return Outline(targets_mm, turn_rad * share, outline.airborne[stroke])


def _write(
    outline: Outline, style: _WritingStyle, rng: np.random.Generator, tremor_mm: float
) -> Signature:
    """Sample the pen's movement as a pad would, from first contact to last."""
    strokes = style.strokes(outline)
    ends_s = np.cumsum(style.duration_s)
    t_s = np.arange(round(ends_s[-1] * RATE_HZ) + rng.integers(0, 4)) / RATE_HZ
    count = len(t_s)
    path_mm = strokes.path_mm(t_s) + _plane_drift(rng, count, tremor_mm, 9)
    path_mm += _plane_drift(rng, count, _SENSOR_NOISE_MM, 1)

    # The time to the nearest pen-down or pen-up. It is negative while the pen is lifted.
    contact_s = np.minimum(t_s, t_s[-1] - t_s) + 1 / RATE_HZ
    for lift in np.flatnonzero(outline.airborne):
        half_s = style.duration_s[lift] * rng.uniform(0.36, 0.46)
        contact_s = np.minimum(contact_s, np.abs(t_s - strokes.peak_s[lift]) - half_s)

    def sampled(by_stroke: Floats, noise: float) -> Floats:
        return np.interp(t_s, ends_s - style.duration_s / 4, by_stroke) + _drift(
            rng, count, noise, 9
        )

    firmness = -np.expm1(-np.maximum(contact_s, 0) / 0.03)
    return Signature(
        t_s=t_s,
        x_mm=path_mm.real - path_mm.real.min() + _MARGIN_MM,
        y_mm=path_mm.imag - path_mm.imag.min() + _MARGIN_MM,
        down=contact_s > 0.005,
        pressure=np.clip(sampled(style.pressure, 0.01), 0.12, 1) * firmness * (contact_s > 0.005),
        azimuth_deg=sampled(style.azimuth_deg, 0.5),
        altitude_deg=sampled(style.altitude_deg, 0.3),
        pad=PAD,
    )
