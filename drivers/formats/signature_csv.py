"""paraph's own format: a header, then one sample a row."""

import csv
import io
import re

import numpy as np

from paraph.drivers.formats import Format
from paraph.drivers.formats.columns import (
    MAX_VALUE,
    SLOWEST_CLOCK_STEP_S,
    check_clock,
    check_size,
    elapsed,
    usual_step_s,
    with_unmarked_lifts,
)
from paraph.drivers.formats.table import Table, read_table
from paraph.errors import InputError
from paraph.files import naming
from paraph.models.signature import MAX_SAMPLES, Floats, Signature

REQUIRED = ("t", "x", "y")
OPTIONAL = ("pressure", "down", "azimuth", "altitude")
ALIASES = {
    "time": "t",
    "timestamp": "t",
    "p": "pressure",
    "force": "pressure",
    "pen down": "down",
    "pendown": "down",
    "is down": "down",
    "elevation": "altitude",
}
LENGTH = {"": 1.0, "mm": 1.0, "cm": 10.0}
ANGLE = {"": 1.0, "deg": 1.0}
# The units that a heading may give for each column, with the factor to our unit.
UNITS = {
    "t": {"": 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6},
    "x": LENGTH,
    "y": LENGTH,
    "pressure": {"": 1.0, "0-1": 1.0, "%": 0.01},
    "down": {"": 1.0, "0/1": 1.0},
    "azimuth": ANGLE,
    "altitude": ANGLE,
}
SPELLINGS = {
    **dict.fromkeys(("sec", "second", "seconds"), "s"),
    **dict.fromkeys(("msec", "millisecond", "milliseconds"), "ms"),
    **dict.fromkeys(("μs", "microsecond", "microseconds"), "us"),
    **dict.fromkeys(("millimetre", "millimetres", "millimeter", "millimeters"), "mm"),
    **dict.fromkeys(("degree", "degrees", "°"), "deg"),
    **dict.fromkeys(("0 to 1", "0..1", "0–1", "fraction"), "0-1"),
    **dict.fromkeys(("1/0", "bool", "boolean", "flag"), "0/1"),
}
NO_UNIT = ("", "-", "–", "1", "none", "n/a", "a.u.")  # how a row of units fills its other cells
RANGES = {"pressure": (0, 1), "azimuth": (-360, 360), "altitude": (-90, 90)}
TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0", "y": "1", "n": "0"}


def decode(data: bytes) -> Signature:
    table = _with_row_of_units(read_table(data, REQUIRED, OPTIONAL, MAX_SAMPLES, ALIASES))
    decimal_mark = _decimal_mark(table)
    columns = {
        name: _numbers(table, name, decimal_mark)
        for name, cells in table.cells.items()
        if name in REQUIRED or any(cells)
    }
    _check_seconds(columns["t"])
    check_clock(columns["t"])
    check_size(columns["x"], columns["y"])
    pressure = columns.get("pressure")
    if pressure is not None and not pressure.any():  # pads without the sensor export zeros
        pressure = None
    contact = columns.get("down", np.ones(len(table.lines)) if pressure is None else pressure)
    signature = Signature(
        t_s=elapsed(columns["t"]),
        x_mm=columns["x"],
        y_mm=columns["y"],
        down=contact > 0,
        pressure=pressure,
        azimuth_deg=columns.get("azimuth"),
        altitude_deg=columns.get("altitude"),
        pad=Format.CSV.value,
    )
    return signature if "down" in columns else with_unmarked_lifts(signature)


def encode(signature: Signature) -> bytes:
    columns = signature.columns() | {"down": signature.down.astype(int)}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(field.partition("_")[0] for field in columns)
    writer.writerows(zip(*(values.tolist() for values in columns.values()), strict=True))
    return text.getvalue().encode()


def _with_row_of_units(table: Table) -> Table:
    """Take the first row as units if it has words where time and position should be."""
    first = {name: cells[0] for name, cells in table.cells.items()}
    needed = "".join(first[name] for name in REQUIRED)
    if not needed or re.search(r"\d|nan|inf", needed, re.IGNORECASE):
        return table
    if len(table.lines) == 1:
        raise InputError("bad_file", "it has no rows under its header and its row of units")
    units = dict(table.units)
    for name, cell in first.items():
        unit = cell.casefold().strip("()[] ")
        if unit in NO_UNIT:
            continue
        with naming(f"line {table.lines[0]}"):
            if _factor(name, unit) != _factor(name, units[name] or unit):
                raise InputError(
                    "bad_units", f"{name} is in {unit} here, but in {units[name]} in the header"
                )
        units[name] = unit
    return Table(
        cells={name: cells[1:] for name, cells in table.cells.items()},
        units=units,
        lines=table.lines[1:],
    )


def _factor(name: str, unit: str) -> float:
    """Return what turns a column's values from this unit into ours."""
    short = SPELLINGS.get(unit, unit)
    if short not in UNITS[name]:
        known = " or ".join(filter(None, UNITS[name]))
        raise InputError("bad_units", f"{name} cannot be given in {unit[:40]!r}; use {known}")
    return UNITS[name][short]


def _decimal_mark(table: Table) -> str:
    """Use a comma only if no cell has a point. Beside 0.5, the comma in 1,234 groups digits."""
    return "." if any("." in "".join(cells) for cells in table.cells.values()) else ","


def _numbers(table: Table, name: str, decimal_mark: str) -> Floats:
    factor, cells = _factor(name, table.units[name]), table.cells[name]
    if name == "down":
        cells = [TRUTH.get(cell.lower(), cell) for cell in cells]
    values: Floats = np.array([_number(cell, decimal_mark) for cell in cells]) * factor
    least, most = RANGES.get(name, (-MAX_VALUE, MAX_VALUE))
    fits = np.isin(values, (0, 1)) if name == "down" else (values >= least) & (values <= most)
    if not fits.all():
        row = int(fits.argmin())
        wanted = f"a number such as 0{decimal_mark}5"
        if name in RANGES:
            wanted = f"a number from {least} to {most}"
        raise InputError(
            "bad_file",
            f"line {table.lines[row]}: {name} is {cells[row][:40]!r}, "
            f"but must be {'0 or 1' if name == 'down' else wanted}",
        )
    return values


def _number(cell: str, decimal_mark: str) -> float:
    try:
        return float(cell.replace(decimal_mark, ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def _check_seconds(t_s: Floats) -> None:
    """Refuse times in milliseconds."""
    if (step_s := usual_step_s(t_s)) >= SLOWEST_CLOCK_STEP_S:
        raise InputError(
            "bad_units",
            f"t must be in seconds, but steps by {step_s:.3g}; "
            "if these are milliseconds, head the column t_ms",
        )
