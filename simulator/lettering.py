"""Invents cursive names, as lists of the points that a writer's strokes aim at."""

from dataclasses import dataclass

import numpy as np

from paraph.models.signature import Bools, Complexes, Floats

# A glyph is a list of strokes (x, y, turn). x and y give the target, in small-letter heights from
# the glyph's start on the baseline. `turn` is the stroke's anticlockwise bend in radians.
Glyph = tuple[tuple[float, float, float], ...]

_SMALL: tuple[Glyph, ...] = (
    ((1.2, 1.2, 1.4), (0.7, -0.1, 2.4)),  # e
    ((0.8, 1.2, 0.9), (0.9, -0.1, 0.6)),  # i
    ((1.4, 3.0, 1.2), (0.8, -0.2, 1.3)),  # l
    ((0.6, 1.2, -0.4), (0.6, -0.1, -0.5), (1.5, 1.2, -0.9), (1.5, -0.1, -0.3)),  # n
    ((1.4, 1.1, -0.7), (0.4, -0.1, 2.4), (1.5, 1.1, 1.2), (1.5, -0.1, 0.7)),  # a
    ((1.3, 1.1, -0.5), (0.6, -0.2, 2.5), (1.3, 1.1, 2.6)),  # o
    ((1.3, 1.0, -0.7), (0.4, -0.1, 2.4), (1.7, 2.9, 0.8), (1.5, -0.1, 0.6)),  # d
    ((1.0, 1.2, 0.7), (0.7, -2.4, -0.6), (0.0, -1.4, -2.2), (1.4, 0.2, -0.5)),  # j
    ((1.3, 2.9, 1.1), (0.5, -0.1, 0.7), (1.5, 1.1, -1.1), (1.6, -0.1, -0.3)),  # h
    ((0.8, 1.4, 0.7), (1.3, 0.9, 0.9), (1.3, -0.1, 0.9)),  # r
    ((1.0, 1.3, 0.6), (0.7, -0.2, -2.0)),  # s
)
# The pen lands on a capital's first target.
_CAPITALS: tuple[Glyph, ...] = (
    ((0, 0, 0), (1.6, 4.4, 0.5), (2.3, -0.4, 0.1), (0.4, 1.8, 1.5), (2.6, 1.0, -0.6)),  # A
    ((2.6, 3.0, 0), (1.6, 4.4, 2.0), (0.0, 0.4, 1.3), (2.4, 0.2, 1.7)),  # C
    ((0, 0, 0), (0.8, 4.2, 0.3), (1.3, 0.4, 0.3), (2.5, 3.9, -0.4), (2.8, -0.3, 0.4)),  # M
    ((0.8, 4, 0), (0.4, -0.5, -0.2), (0.6, 4.3, -0.8), (0.9, 1.8, -3.4), (2.4, -0.2, 0.5)),  # R
    ((0, 1.5, 0), (2.2, 4.5, 1.3), (0.9, 2.4, 2.4), (1.5, -0.4, -1.8), (-0.3, 0.8, -1.6)),  # S
    ((0.3, 2, 0), (1.8, 4.4, -1.4), (1.0, -2.4, -0.6), (0.0, -0.8, -2.0), (2.0, 0.8, -0.5)),  # J
    ((0.5, 2.4, 0), (2.2, 4.4, 1.7), (0.2, -0.2, 0.2), (0.0, 0.8, -2.0), (2.6, -0.3, 0.7)),  # L
    ((1.0, 3.8, 0), (0.3, -0.2, -0.3), (3.0, 2.6, 2.1), (-0.4, 3.6, 2.2)),  # D
)
# Flourishes measure x in widths of the whole name, from its start.
_FLOURISHES: tuple[Glyph, ...] = (
    ((1.12, 0.9, 0.7),),
    ((1.08, 0.8, 0.8), (0.1, -1.4, 0.3)),
    ((1.05, 1.5, 0.9), (0.2, -1.2, -0.4), (1.1, -1.0, -0.3)),
    ((1.06, 2.8, 1.3), (0.35, 2.0, 0.7), (1.15, 0.4, 0.6)),
    ((1.06, 1.2, 0.6), (0.98, -2.4, -0.7), (0.55, -1.0, -1.4), (1.15, 0.3, -0.4)),
)


@dataclass(frozen=True, eq=False)
class Outline:
    """What a signature looks like, without its timing."""

    targets_mm: Complexes  # where the pen starts, then where each stroke aims
    turn_rad: Floats
    airborne: Bools  # the strokes that carry the pen over the paper


def invent_outline(rng: np.random.Generator) -> Outline:
    """Invent two capitalised words and a flourish, 49 to 68 mm wide and 17 to 26 mm high."""
    steps: list[tuple[complex, float, bool]] = []
    cursor = 0.0
    for letters in (rng.integers(0, 3), rng.integers(3, 5)):
        capital = _CAPITALS[rng.integers(len(_CAPITALS))]
        glyphs = [capital, *(_SMALL[i] for i in rng.integers(len(_SMALL), size=letters))]
        for glyph in glyphs:
            width, height = rng.uniform(0.8, 1.25, 2)
            for i, (x, y, turn) in enumerate(glyph):
                lands = glyph is capital and i == 0
                steps.append((complex(cursor + x * width, y * height), turn, lands))
            cursor += width * max(glyph[-1][0], 2.0 if glyph is capital else 0.0)
        cursor += rng.uniform(0.6, 1.2)
    flourish = _FLOURISHES[rng.integers(len(_FLOURISHES))]
    detached = len(flourish) > 1 and rng.random() < 0.5
    for i, (x, y, turn) in enumerate(flourish):
        steps.append((complex(x * (cursor - 0.6), y), turn, detached and i == 0))

    targets, turn_rad, airborne = (np.array(column) for column in zip(*steps, strict=True))
    targets += rng.normal(0, 0.14, len(steps)) + 1j * rng.normal(0, 0.18, len(steps))
    turn_rad += rng.normal(0, 0.25, len(steps))
    x, y = targets.real + rng.uniform(-0.05, 0.45) * targets.imag, targets.imag
    y = y + rng.uniform(-0.03, 0.15) * x
    width_mm, height_mm = rng.uniform(49, 68), rng.uniform(17, 26)
    targets_mm = x * width_mm / np.ptp(x) + 1j * y * height_mm / np.ptp(y)
    return Outline(targets_mm, turn_rad[1:], airborne[1:])
