"""The JSON that `toData()` of the web library signature_pad gives: a list of strokes."""

import re
from typing import Any

import msgspec
import numpy as np

from paraph.drivers.formats import Format, columns
from paraph.errors import InputError
from paraph.files import as_text
from paraph.models.signature import Floats, Signature

MM_PER_PIXEL = 25.4 / 96  # the CSS pixel
NO_SENSOR_PRESSURE = 0.5  # what browsers report for a mouse
# With these settings of the canvas, a stroke takes ink away or lays down none of its own.
ERASING = re.compile(r"(source|destination)-(in|out|atop)|clear|copy|xor")
PAPER_COLOUR = re.compile(r"white|transparent|#f{3,8}|rgba?\(255,255,255(,[\d.]+)?\)")


class Point(msgspec.Struct, omit_defaults=True):
    x: float
    y: float  # grows downwards
    time: float  # ms
    pressure: float | None = None  # from version 4
    color: Any = None  # in version 2


class PointGroup(msgspec.Struct, rename="camel", omit_defaults=True):
    """A stroke from version 3 on. Version 2 has the bare list of points."""

    points: list[Point]
    color: Any = None  # in version 3
    pen_color: Any = None  # from version 4
    composite_operation: str | None = None

    @property
    def has_paper_colour(self) -> bool:
        colour = str(self.pen_color or self.color or self.points[0].color)
        return bool(PAPER_COLOUR.fullmatch(colour.lower().replace(" ", "")))


def decode(data: bytes) -> Signature:
    try:
        document = msgspec.json.decode(
            as_text(data), type=list[PointGroup | list[Point]], strict=False
        )
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            "bad_file", f"it is not the JSON of signature_pad's toData(): {error}"
        ) from error
    groups = [each if isinstance(each, PointGroup) else PointGroup(each) for each in document]
    groups = [group for group in groups if group.points]
    _check_no_eraser(groups)
    strokes = [_without_closing_copy(group.points) for group in groups]
    points = [point for stroke in strokes for point in stroke]
    columns.check_count(len(points))
    rows = np.array([(point.time, point.x, point.y) for point in points])
    columns.check_values(rows)
    t_ms, x, y = rows.T
    columns.check_clock(t_ms / 1000)
    in_contact = Signature(
        t_s=columns.elapsed(t_ms) / 1000,
        x_mm=x * MM_PER_PIXEL,
        y_mm=(y.max() - y) * MM_PER_PIXEL,
        down=np.ones(len(points), bool),
        pressure=_pressure(points),
        pad=Format.SIGNATURE_PAD.value,
    )
    columns.check_size(in_contact.x_mm, in_contact.y_mm)
    stroke_numbers = np.repeat(np.arange(len(strokes)), [len(stroke) for stroke in strokes])
    return columns.with_lifts(in_contact, np.diff(stroke_numbers) > 0)


def encode(signature: Signature) -> bytes:
    """Encode the strokes at the canvas's top left corner. The format has no hover or angles."""
    if not signature.down.any():
        raise InputError("too_little_ink", "there is no ink to write")
    pressure = signature.pressure
    rows = np.column_stack(
        [
            (signature.x_mm - signature.x_mm[signature.down].min()) / MM_PER_PIXEL,
            (signature.y_mm[signature.down].max() - signature.y_mm) / MM_PER_PIXEL,
            signature.t_s * 1000,
            np.full(len(signature.t_s), NO_SENSOR_PRESSURE) if pressure is None else pressure,
        ]
    ).round(6)
    points = [Point(x=x, y=y, time=t_ms, pressure=p) for x, y, t_ms, p in rows.tolist()]
    return msgspec.json.encode([PointGroup(points[run]) for run in signature.strokes()])


def _check_no_eraser(groups: list[PointGroup]) -> None:
    """Refuse a corrected signature, because the ink that is left was not written in one go."""
    white_ink = all(group.has_paper_colour for group in groups)  # as on a dark page
    for number, group in enumerate(groups, 1):
        if ERASING.fullmatch(group.composite_operation or ""):
            how = group.composite_operation
        elif group.has_paper_colour and not white_ink:
            how = "the paper's colour"
        else:
            continue
        raise InputError(
            "bad_file", f"stroke {number} is an eraser's ({how}); clear the pad and sign again"
        )


def _without_closing_copy(stroke: list[Point]) -> list[Point]:
    """Drop the copy of an earlier point, time and all, with which version 2.3 ends a stroke."""
    return stroke[:-1] if stroke[-1] in stroke[:-2] and stroke[-1] != stroke[-2] else stroke


def _pressure(points: list[Point]) -> Floats | None:
    """Return the pressures, or None for a mouse or finger, which reports one fixed value."""
    values = np.array([point.pressure for point in points if point.pressure is not None])
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError("bad_units", "pressure must lie between 0 and 1")
    if len(np.unique(values[values > 0])) < 2:
        return None
    if len(values) < len(points):
        raise InputError("bad_file", "only some of its points have a pressure; give all or none")
    return values
