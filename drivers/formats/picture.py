"""Draws a signature's shape as PNG or SVG, without its timing, pressure or stroke order."""

import io
import math

import numpy as np
from PIL import Image, ImageDraw

from paraph.models.ink import ink_of
from paraph.models.signature import Complexes, Signature

WIDTH_PX, HEIGHT_PX = 576, 288  # A receipt printer's line is 576 dots, at 8 dots a millimetre.
MAX_PX_PER_MM = 12
MARGIN_PX = 6
LINE_PX = 3  # A thermal printer loses a thinner line.
STEP_PX = 1.5
OVERSAMPLING = 3


def encode_png(signature: Signature) -> bytes:
    """Draw black on white. Raises InputError if there is too little ink."""
    lines, (width, height) = _shape(signature)
    image = Image.new("L", (width * OVERSAMPLING, height * OVERSAMPLING), 255)
    draw, radius = ImageDraw.Draw(image), LINE_PX * OVERSAMPLING / 2
    for line in lines:
        points = [(point.real, point.imag) for point in (line * OVERSAMPLING).tolist()]
        draw.line(points, fill=0, width=LINE_PX * OVERSAMPLING)
        for x, y in points:  # Pillow's own round joints take ten times as long.
            draw.ellipse(
                (x - radius + 0.5, y - radius + 0.5, x + radius - 0.5, y + radius - 0.5), 0
            )
    png = io.BytesIO()
    image.reduce(OVERSAMPLING).save(png, "PNG")
    return png.getvalue()


def encode_svg(signature: Signature) -> bytes:
    lines, (width, height) = _shape(signature)
    path = "".join(
        "M" + " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in line.tolist())
        for line in lines
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}"><path d="{path}" fill="none" stroke="black" '
        f'stroke-width="{LINE_PX}" stroke-linecap="round" stroke-linejoin="round"/></svg>\n'
    ).encode()


def fit(position_mm: Complexes) -> tuple[Complexes, tuple[int, int]]:
    """Place the points in a picture, whose y grows downwards. Also give the picture's size."""
    width_mm, height_mm = float(np.ptp(position_mm.real)), float(np.ptp(position_mm.imag))
    room = (WIDTH_PX - 2 * MARGIN_PX, HEIGHT_PX - 2 * MARGIN_PX)
    scale = 1 / max(width_mm / room[0], height_mm / room[1], 1 / MAX_PX_PER_MM)
    corner_mm = complex(position_mm.real.min(), position_mm.imag.max())
    points = np.conj(position_mm - corner_mm) * scale + MARGIN_PX * (1 + 1j)
    width, height = (round(side * scale) + 2 * MARGIN_PX for side in (width_mm, height_mm))
    return points, (width, height)


def _shape(signature: Signature) -> tuple[list[Complexes], tuple[int, int]]:
    """The lines are sorted by place and run from left to right, so they tell no order."""
    ink = ink_of(signature)
    points, size = fit(ink.position_mm)
    strokes = np.split(points, np.flatnonzero(ink.lifted) + 1)
    lines = (
        _evenly_spaced(each if each[0].real <= each[-1].real else each[::-1]) for each in strokes
    )
    return sorted(lines, key=lambda line: (line[0].real, line[0].imag)), size


def _evenly_spaced(stroke: Complexes) -> Complexes:
    """Round the corners between samples and resample by length, as both would show the speed."""
    for _ in range(2):
        near, far = 0.75 * stroke[:-1] + 0.25 * stroke[1:], 0.25 * stroke[:-1] + 0.75 * stroke[1:]
        stroke = np.concatenate([stroke[:1], np.column_stack([near, far]).ravel(), stroke[-1:]])
    along = np.append(0.0, np.cumsum(np.abs(np.diff(stroke))))
    count = min(math.ceil(along[-1] / STEP_PX), 8 * len(stroke)) + 2
    return np.interp(np.linspace(0, along[-1], count), along, stroke)
