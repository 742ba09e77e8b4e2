"""The formats of the research corpora SVC2004, SUSIG and MCYT.

They state no units, and other programs write the same layouts with other meanings. So each reader
checks that the values, the clock and the pen states are those of its corpus.
"""

import io
import struct
from itertools import islice
from typing import NamedTuple

import numpy as np

from paraph.drivers.formats import Format
from paraph.drivers.formats.columns import (
    MAX_VALUE,
    SLOWEST_CLOCK_STEP_S,
    check_clock,
    check_count,
    check_size,
    check_values,
    elapsed,
    gaps,
    usual_step_s,
    with_lifts,
    with_unmarked_lifts,
)
from paraph.errors import InputError
from paraph.files import as_text
from paraph.models.signature import MAX_SAMPLES, Floats, Signature

FULL_PRESSURE = 1023
INTUOS_COUNTS_PER_MM = 100
# SUSIG states no unit. This makes its Visual pad about 100 mm wide, and serves its other pad too.
SUSIG_COUNTS_PER_MM = 327.68
SUSIG_CLOCK_WRAP_MS = 2**32 / 1000
FPG_HEADER = struct.Struct("<4sH24xI2xI")  # magic, header size, samples, rate
USE_CSV = "if another program wrote it, save it as a CSV whose header names the units"


class Column(NamedTuple):
    """What a corpus holds in one column."""

    name: str
    unit: str
    least: float = -MAX_VALUE
    most: float = MAX_VALUE
    whole: bool = True


PRESSURE = Column("pressure", "whole counts", least=0, most=FULL_PRESSURE)
SVC_COLUMNS = (
    *(Column(axis, "whole counts, 100 to the millimetre") for axis in "xy"),
    Column("time", "milliseconds", whole=False),
    Column("the pen state", "whole numbers", least=0, most=5),
    Column("azimuth", "tenths of a degree", least=0, most=3600),
    Column("altitude", "tenths of a degree", least=0, most=900),
    PRESSURE,
)
SUSIG_COLUMNS = (
    *(Column(axis, "whole counts") for axis in "xy"),
    Column("time", "milliseconds", whole=False),
    PRESSURE,
    Column("the end flag", "whole numbers", least=0, most=1),
)
MCYT_COLUMNS = (
    Column("time", "seconds", whole=False),
    *(Column(axis, "millimetres", whole=False) for axis in "xy"),
    PRESSURE,
    Column("the pen state", "whole numbers", least=0, most=1),
    Column("azimuth", "degrees", least=-720, most=720, whole=False),
    Column("altitude", "degrees", least=0, most=90, whole=False),
)


def is_svc(data: bytes) -> bool:
    """An SVC file starts with a line that holds only a count. MCYT text starts with a sample."""
    return as_text(data).lstrip().partition("\n")[0].strip().isdigit()


def decode_svc(data: bytes) -> Signature:
    rows = _rows(data, Format.SVC, header_lines=1, widths=(4, 7))
    _check_columns(rows, Format.SVC, SVC_COLUMNS)
    x, y, t_ms, button = rows.T[:4]
    task_2 = rows.shape[1] == 7
    check_clock(t_ms / 1000)
    _check_time_unit(t_ms / 1000, Format.SVC, unit="milliseconds")
    if task_2 and 0 < rows[:, 5].max() <= 90:
        raise InputError("bad_units", f"its angles are in degrees, but svc has tenths; {USE_CSV}")
    in_contact = Signature(
        t_s=elapsed(t_ms) / 1000,
        x_mm=x / INTUOS_COUNTS_PER_MM,
        y_mm=y / INTUOS_COUNTS_PER_MM,
        down=np.ones(len(rows), bool),
        pressure=_pressure(rows[:, 6]) if task_2 else None,
        azimuth_deg=rows[:, 4] / 10 if task_2 else None,
        altitude_deg=rows[:, 5] / 10 if task_2 else None,
        pad=Format.SVC.value,
    )
    check_size(in_contact.x_mm, in_contact.y_mm)
    if _has_samples_in_the_air(in_contact, button):
        raise InputError(
            "bad_file",
            "its pen state seems to tell contact from hover, but in svc every sample is in contact "
            f"and 0 starts a stroke; {USE_CSV}",
        )
    if button.all():
        return with_unmarked_lifts(in_contact)
    # Button 0 is the first point of a stroke; 2 to 5 mean no lift. A few lifts are only a gap.
    return with_lifts(in_contact, (button[1:] == 0) | gaps(in_contact.t_s))


def _has_samples_in_the_air(signature: Signature, button: Floats) -> bool:
    """Tell the files in which 0 means hover from SVC's own, in which it means a landing."""
    zero = button == 0
    unpressed = np.zeros_like(zero)
    if signature.pressure is not None and signature.pressure.any():
        unpressed = signature.pressure == 0
    if not zero.any():
        return bool(unpressed.any())
    # A landing comes after a pause. A writer that keeps no pauses still starts with a landing,
    # presses on each, and gives no two in a row.
    unpaused = zero[1:] & (np.diff(signature.t_s) < 1.5 * usual_step_s(signature.t_s))
    if button[0] == 1:
        return bool(unpaused.any())
    return bool((unpaused & (zero[:-1] | unpressed[1:])).sum() > 1)


def decode_susig(data: bytes) -> Signature:
    rows = _rows(data, Format.SUSIG, header_lines=2, widths=(5,))
    _check_columns(rows, Format.SUSIG, SUSIG_COLUMNS)
    x, y, t_ms, pressure, ends_stroke = rows.T
    t_ms = np.unwrap(t_ms, period=SUSIG_CLOCK_WRAP_MS)
    # How far the clock of SUSIG's other pad steps back is not known.
    check_clock(t_ms / 1000, max_step_back_s=np.inf)
    _check_time_unit(t_ms / 1000, Format.SUSIG, unit="milliseconds")
    if (ends_stroke[:-2] * ends_stroke[1:-1] * ends_stroke[2:]).sum() > len(rows) / 10:
        raise InputError(
            "bad_file",
            f"its last column stays at 1, but in susig a 1 ends a stroke; {USE_CSV}",
        )
    in_contact = Signature(
        t_s=elapsed(t_ms) / 1000,
        x_mm=x / SUSIG_COUNTS_PER_MM,
        y_mm=(y.max() - y) / SUSIG_COUNTS_PER_MM,
        down=np.ones(len(x), bool),
        pressure=_pressure(pressure),
        pad=Format.SUSIG.value,
    )
    check_size(in_contact.x_mm, in_contact.y_mm)
    return with_lifts(in_contact, ends_stroke[:-1] != 0)


def decode_mcyt_text(data: bytes) -> Signature:
    rows = _rows(data, Format.MCYT_TEXT, header_lines=0, widths=(7,))
    return _mcyt(rows, Format.MCYT_TEXT)


def decode_mcyt_fpg(data: bytes) -> Signature:
    if len(data) < FPG_HEADER.size or not data.startswith(b"FPG "):
        raise InputError("bad_file", "it does not start like an mcyt-fpg file; check --format")
    _, header_size, count, rate_hz = FPG_HEADER.unpack_from(data)
    check_count(count)
    if rate_hz == 0 or header_size < FPG_HEADER.size or len(data) < header_size + count * 20:
        raise InputError("bad_file", "it is cut short, or its header is damaged")
    stored = np.frombuffer(data, "<f4", count * 5, header_size)
    check_values(stored)
    x, y, pressure, azimuth, altitude = stored.reshape(count, 5).T.astype(float)
    x_mm, y_mm = x / INTUOS_COUNTS_PER_MM, y / INTUOS_COUNTS_PER_MM
    t_s = np.arange(count) / rate_hz
    rows = np.column_stack([t_s, x_mm, y_mm, pressure, np.zeros(count), azimuth, altitude])
    return _mcyt(rows, Format.MCYT_FPG)


def _mcyt(rows: Floats, format: Format) -> Signature:
    _check_columns(rows, format, MCYT_COLUMNS)
    t_s, x_mm, y_mm, pressure, _, azimuth, altitude = rows.T
    check_clock(t_s)
    _check_time_unit(t_s, format, unit="seconds")
    check_size(x_mm, y_mm)
    return Signature(
        t_s=elapsed(t_s),
        x_mm=x_mm,
        y_mm=y_mm,
        down=pressure > 0,
        pressure=_pressure(pressure),
        azimuth_deg=azimuth % 360,
        altitude_deg=altitude,
        pad=format.value,
    )


def _pressure(counts: Floats) -> Floats:
    return counts / FULL_PRESSURE


def _check_columns(rows: Floats, format: Format, columns: tuple[Column, ...]) -> None:
    for values, column in zip(rows.T, columns, strict=False):  # SVC's task 1 has only four
        wrong = (values < column.least) | (values > column.most) | (column.whole & (values % 1 > 0))
        if wrong.any():
            span = f" from {column.least} to {column.most}" if column.most < MAX_VALUE else ""
            raise InputError(
                "bad_units",
                f"{column.name} is {values[wrong][0]:g} at sample {wrong.argmax() + 1}, "
                f"but {format} has {column.unit}{span}; {USE_CSV}",
            )


def _check_time_unit(t_s: Floats, format: Format, unit: str) -> None:
    if (step_s := usual_step_s(t_s)) >= SLOWEST_CLOCK_STEP_S:
        raise InputError(
            "bad_units",
            f"its samples would be {step_s:.3g} s apart, so time is not in {format}'s {unit}; "
            f"{USE_CSV}",
        )


def _rows(data: bytes, format: Format, header_lines: int, widths: tuple[int, ...]) -> Floats:
    """Read the rows of numbers. The header's last word, if any, says how many to expect."""
    lines = filter(str.strip, io.StringIO(as_text(data), newline=None))
    header, samples = list(islice(lines, header_lines)), list(islice(lines, MAX_SAMPLES + 1))
    check_count(len(samples))
    try:
        promised = int(header[-1].replace(":", " ").split()[-1]) if header else len(samples)
        rows = np.loadtxt(samples, ndmin=2, comments=None)
    except (ValueError, IndexError) as error:
        raise InputError("bad_file", f"it is not laid out as {format}; check --format") from error
    if rows.shape[1] not in widths:
        raise InputError(
            "bad_file", f"{format} does not have {rows.shape[1]} numbers a line; check --format"
        )
    if len(rows) < promised:
        raise InputError("bad_file", f"it is cut short: {len(rows)} of {promised} samples")
    check_values(rows)
    return rows
