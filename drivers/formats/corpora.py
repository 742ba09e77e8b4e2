"""The formats of the research corpora SVC2004, SUSIG and MCYT."""

import io
import struct
from itertools import islice

import numpy as np

from paraph.drivers.formats import Format
from paraph.drivers.formats.columns import check_count, check_values, elapsed, gaps, with_lifts
from paraph.errors import InputError
from paraph.files import as_text
from paraph.models.signature import MAX_SAMPLES, Floats, Signature

FULL_PRESSURE = 1023
INTUOS_COUNTS_PER_MM = 100
# SUSIG states no unit. This makes its Visual pad about 100 mm wide, and serves its other pad too.
SUSIG_COUNTS_PER_MM = 327.68
SUSIG_CLOCK_WRAP_MS = 2**32 / 1000
FPG_HEADER = struct.Struct("<4sH24xI2xI")  # magic, header size, samples, rate


def is_svc(data: bytes) -> bool:
    """An SVC file starts with a line that holds only a count. MCYT text starts with a sample."""
    return as_text(data).lstrip().partition("\n")[0].strip().isdigit()


def decode_svc(data: bytes) -> Signature:
    rows = _rows(data, Format.SVC, header_lines=1, widths=(4, 7))
    x, y, t_ms, button = rows.T[:4]
    task_2 = rows.shape[1] == 7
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
    # Button 0 is the first point of a stroke; 2 to 5 mean no lift. A few lifts are only a gap.
    return with_lifts(in_contact, (button[1:] == 0) | gaps(in_contact.t_s))


def decode_susig(data: bytes) -> Signature:
    x, y, t_ms, pressure, ends_stroke = _rows(data, Format.SUSIG, header_lines=2, widths=(5,)).T
    t_ms = np.unwrap(t_ms, period=SUSIG_CLOCK_WRAP_MS)
    in_contact = Signature(
        t_s=elapsed(t_ms) / 1000,
        x_mm=x / SUSIG_COUNTS_PER_MM,
        y_mm=(y.max() - y) / SUSIG_COUNTS_PER_MM,
        down=np.ones(len(x), bool),
        pressure=_pressure(pressure),
        pad=Format.SUSIG.value,
    )
    return with_lifts(in_contact, ends_stroke[:-1] != 0)


def decode_mcyt_text(data: bytes) -> Signature:
    rows = _rows(data, Format.MCYT_TEXT, header_lines=0, widths=(7,))
    t_s, x_mm, y_mm, pressure, _, azimuth, altitude = rows.T
    channels = np.array([x_mm, y_mm, pressure, azimuth, altitude])
    return _mcyt(Format.MCYT_TEXT, elapsed(t_s), channels)


def decode_mcyt_fpg(data: bytes) -> Signature:
    if len(data) < FPG_HEADER.size or not data.startswith(b"FPG "):
        raise InputError("bad_file", "it does not start like an mcyt-fpg file; check --format")
    _, header_size, count, rate_hz = FPG_HEADER.unpack_from(data)
    check_count(count)
    if rate_hz == 0 or header_size < FPG_HEADER.size or len(data) < header_size + count * 20:
        raise InputError("bad_file", "it is cut short, or its header is damaged")
    stored = np.frombuffer(data, "<f4", count * 5, header_size)
    check_values(stored)
    channels = stored.reshape(count, 5).T.astype(float)
    channels[:2] /= INTUOS_COUNTS_PER_MM
    return _mcyt(Format.MCYT_FPG, np.arange(count) / rate_hz, channels)


def _mcyt(format: Format, t_s: Floats, channels: Floats) -> Signature:
    x_mm, y_mm, pressure, azimuth, altitude = channels
    return Signature(
        t_s, x_mm, y_mm, pressure > 0, _pressure(pressure), azimuth % 360, altitude, format.value
    )


def _pressure(counts: Floats) -> Floats:
    return np.clip(counts / FULL_PRESSURE, 0.0, 1.0)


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
