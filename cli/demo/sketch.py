"""Draws signatures and stability with text characters."""

from collections.abc import Sequence

import numpy as np

from paraph.models.signature import Signature

BRAILLE = 0x2800
DOT_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # A character is 4 dots by 2.
BARS = "▁▂▃▄▅▆▇█"


def sketch(signature: Signature, columns: int = 40, rows: int = 5) -> str:
    if not signature.down.any():
        return ""
    place = signature.x_mm - 1j * signature.y_mm
    points = np.concatenate(
        [
            np.interp(np.arange(0, len(stroke), 0.125), np.arange(len(stroke)), stroke)
            for stroke in (place[run] for run in signature.strokes())
        ]
    )
    x, y = points.real - points.real.min(), points.imag - points.imag.min()
    scale = max(x.max() / (2 * columns - 1), y.max() / (4 * rows - 1)) or 1.0
    dots = np.zeros((4 * rows, 2 * columns), int)
    dots[np.rint(y / scale).astype(int), np.rint(x / scale).astype(int)] = 1
    cells = np.einsum("rjck,jk->rc", dots.reshape(rows, 4, columns, 2), DOT_BITS)
    lines = ("".join(chr(BRAILLE + cell) if cell else " " for cell in row) for row in cells)
    return "\n".join(line.rstrip() for line in lines if line.strip())


def bars(shares: Sequence[float]) -> str:
    return "".join(BARS[round(share * (len(BARS) - 1))] for share in shares)
