"""ISO/IEC 19794-7 full-format records: the 2007 edition read and written, the 2014 edition read.

The layout follows open implementations and sample records, not the standard's text.
"""

import io
import re
import struct
from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from paraph.drivers.formats import Format
from paraph.drivers.formats.columns import (
    check_clock,
    check_count,
    check_size,
    elapsed,
    with_unmarked_lifts,
)
from paraph.errors import InputError
from paraph.models.signature import Floats, Signature

MAGIC_2007 = b"SDI\0 10\0"
MAGIC_2014 = b"SDI\x00020\0"
# From the mask's highest bit to its lowest, which is also their order in a sample.
_CHANNEL_NAMES = "x y z vx vy ax ay t dt force switch tilt_x tilt_y azimuth elevation rotation"
CHANNELS = _CHANNEL_NAMES.split()
SIGNED_OFFSET = 32768  # signed values are stored with this added, not as two's complement
USUAL_FULL_FORCE = 1023

# The scales of the records that we write. Each is exact as the record's 16-bit float.
COUNTS_PER_METRE = 64_000
COUNTS_PER_SECOND = 1000
COUNTS_PER_DEGREE = 100
FULL_FORCE = 64 * 1023


class ChannelFlag(IntFlag):
    """A channel description's flags. Each of the first five is followed by two bytes."""

    SCALE = 0x80
    LEAST = 0x40
    GREATEST = 0x20
    MEAN = 0x10
    DEVIATION = 0x08
    CONSTANT = 0x04


@dataclass(frozen=True)
class ChannelDescription:
    scale: float | None = None  # counts per physical unit
    least: int | None = None
    greatest: int | None = None
    constant: bool = False  # left out of the samples


def decode(data: bytes) -> Signature:
    # Vendors put the record inside wrappers of their own.
    magic = re.search(MAGIC_2007 + b"|" + MAGIC_2014, data)
    if not magic:
        raise InputError("bad_file", "it holds no ISO/IEC 19794-7 full-format record (2007, 2014)")
    record = io.BytesIO(data[magic.end() :])
    is_2007 = magic[0] == MAGIC_2007
    if not is_2007:
        _skip_2014_headers(record)
    mask = _take(record, 2)
    channels = {
        name: _read_description(record)
        for bit, name in enumerate(CHANNELS)
        if mask & (0x8000 >> bit)
    }
    if is_2007:
        _take(record, 2)  # reserved, and whether extended data follows the samples
    count = _take(record, 3)
    check_count(count)
    stored = [name for name, channel in channels.items() if not channel.constant]
    if not {"x", "y"} <= set(stored):
        raise InputError("bad_file", "the record lacks the X or the Y channel")
    counts = _read_samples(record.read(), stored, count)
    return _signature(channels, counts, mm_per_unit=1000 if is_2007 else 1)


def encode(signature: Signature) -> bytes:
    check_count(len(signature.t_s))
    length = ChannelDescription(scale=COUNTS_PER_METRE)
    angle = ChannelDescription(scale=COUNTS_PER_DEGREE)
    columns = {
        "x": (length, _position_counts(signature.x_mm)),
        "y": (length, _position_counts(signature.y_mm)),
        "t": (
            ChannelDescription(scale=COUNTS_PER_SECOND),
            elapsed(signature.t_s) * COUNTS_PER_SECOND,
        ),
        "switch": (ChannelDescription(), signature.down.astype(float)),
    }
    if signature.pressure is not None:
        force = ChannelDescription(least=0, greatest=FULL_FORCE)
        columns["force"] = force, signature.pressure * FULL_FORCE
    if signature.azimuth_deg is not None:
        columns["azimuth"] = angle, signature.azimuth_deg % 360 * COUNTS_PER_DEGREE
    if signature.altitude_deg is not None:
        columns["elevation"] = angle, signature.altitude_deg * COUNTS_PER_DEGREE
    names = [name for name in CHANNELS if name in columns]
    samples = np.zeros(len(signature.t_s), _sample_type(names, switch_bytes=1))
    for name in names:
        counts = np.round(columns[name][1])
        if counts.min() < 0 or counts.max() > 0xFFFF:
            raise InputError("out_of_range", f"{name} does not fit an ISO record; write CSV")
        samples[name] = counts
    return b"".join(
        [
            MAGIC_2007,
            sum(0x8000 >> CHANNELS.index(name) for name in names).to_bytes(2),
            *(_write_description(columns[name][0]) for name in names),
            bytes(2),
            len(samples).to_bytes(3),
            samples.tobytes(),
        ]
    )


def _take(record: io.BytesIO, size: int) -> int:
    field = record.read(size)
    if len(field) < size:
        raise InputError("bad_file", "the record is cut short")
    return int.from_bytes(field)


def _skip_2014_headers(record: io.BytesIO) -> None:
    _take(record, 4)  # the record's length
    if (signatures := _take(record, 2)) != 1:
        raise InputError("bad_file", f"the record holds {signatures} signatures; save one a file")
    _take(record, 19)  # certification; the representation's length, capture time and device
    _take(record, 5 * _take(record, 1))  # quality blocks


def _read_description(record: io.BytesIO) -> ChannelDescription:
    flags = _take(record, 1)
    values = {
        flag: _take(record, 2)
        for flag in ChannelFlag
        if flag & flags and flag != ChannelFlag.CONSTANT
    }
    scale = None
    if ChannelFlag.SCALE in values:
        exponent, mantissa = divmod(values[ChannelFlag.SCALE], 2048)
        scale = (1 + mantissa / 2048) * 2.0 ** (exponent - 16)
    constant = bool(flags & ChannelFlag.CONSTANT)
    return ChannelDescription(
        scale, values.get(ChannelFlag.LEAST), values.get(ChannelFlag.GREATEST), constant
    )


def _write_description(channel: ChannelDescription) -> bytes:
    values = {ChannelFlag.LEAST: channel.least, ChannelFlag.GREATEST: channel.greatest}
    if channel.scale:
        exponent = int(np.log2(channel.scale))
        mantissa = round((channel.scale / 2**exponent - 1) * 2048)
        values = {ChannelFlag.SCALE: (exponent + 16) * 2048 + mantissa} | values
    given = {flag: value for flag, value in values.items() if value is not None}
    return struct.pack(f">B{len(given)}H", sum(given), *given.values())


def _sample_type(names: list[str], switch_bytes: int) -> np.dtype[np.void]:
    return np.dtype([(name, f">u{switch_bytes if name == 'switch' else 2}") for name in names])


def _read_samples(body: bytes, names: list[str], count: int) -> dict[str, Floats]:
    # One known program stores the switch in two bytes. Read as one, it is not always 0 or 1.
    for switch_bytes in (1, 2):
        sample_type = _sample_type(names, switch_bytes)
        if len(body) >= count * sample_type.itemsize:
            samples = np.frombuffer(body, sample_type, count)
            if "switch" not in names or samples["switch"].max() <= 1:
                return {name: samples[name].astype(float) for name in names}
    raise InputError("bad_file", f"the record's {count} samples are cut short or damaged")


def _signature(
    channels: dict[str, ChannelDescription], counts: dict[str, Floats], mm_per_unit: int
) -> Signature:
    x_mm, y_mm = (
        (counts[name] - SIGNED_OFFSET) / _scale(channels, name) * mm_per_unit for name in "xy"
    )
    check_size(x_mm, y_mm)
    pressure = _pressure(channels["force"], counts["force"]) if "force" in counts else None
    contact = counts.get("switch", np.ones(len(x_mm)) if pressure is None else pressure)
    azimuth_deg, altitude_deg = (
        counts[name] / (channels[name].scale or 1) if name in counts else None
        for name in ("azimuth", "elevation")
    )
    t_s = _time_s(channels, counts)
    signature = Signature(
        t_s, x_mm, y_mm, contact > 0, pressure, azimuth_deg, altitude_deg, Format.ISO.value
    )
    return signature if "switch" in counts else with_unmarked_lifts(signature)


def _scale(channels: dict[str, ChannelDescription], name: str) -> float:
    scale = channels[name].scale
    if scale is None:
        raise InputError("bad_units", f"the record gives no scale for channel {name.upper()}")
    return scale


def _time_s(channels: dict[str, ChannelDescription], counts: dict[str, Floats]) -> Floats:
    if "t" in counts:
        t_s = counts["t"] / _scale(channels, "t")
        check_clock(t_s)
        return elapsed(t_s)
    if "dt" in channels:  # when it is constant, its scale is the sampling rate
        steps = counts.get("dt", np.ones(len(counts["x"])))
        return elapsed(np.cumsum(steps)) / _scale(channels, "dt")
    raise InputError("bad_file", "the record has neither a T nor a DT channel, so no timing")


def _pressure(force: ChannelDescription, counts: Floats) -> Floats | None:
    """Scale force to 0-1. If the record states no range, assume at least 10 bits."""
    least = force.least or 0
    if counts.max() <= least:
        return None
    greatest = force.greatest or max(USUAL_FULL_FORCE, 2 ** int(counts.max()).bit_length() - 1)
    return np.clip((counts - least) / max(greatest - least, 1), 0.0, 1.0)


def _position_counts(values_mm: Floats) -> Floats:
    """Convert to counts. If they would not fit in 16 bits, centre the ink on the origin."""
    counts = values_mm * COUNTS_PER_METRE / 1000
    if np.abs(counts).max() >= SIGNED_OFFSET - 1:
        counts = counts - (counts.min() + counts.max()) / 2
    return counts + SIGNED_OFFSET
