"""A signature as it was captured, in physical units."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paraph.errors import InputError

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Numbers = Floats | Complexes
Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]

MAX_DURATION_S = 90.0
MAX_SAMPLES = 100_000  # the longest signature at 1000 Hz, with room to spare
MAX_COORDINATE = 1e9  # far past any pad in any unit, and far from overflowing a square


class Channel(StrEnum):
    """A quantity beside the position that only some pads measure."""

    PRESSURE = "pressure"
    AZIMUTH = "azimuth"
    ALTITUDE = "altitude"


@dataclass(frozen=True, eq=False)
class Signature:
    """Pen samples in order. Every array has one entry per sample.

    x grows to the right and y upwards. Time never steps back, but may repeat or be uneven.
    A stroke is a run of `down` samples, so at least one lifted sample lies between two strokes.
    The position of a lifted sample does not matter, because hover is never used.
    """

    t_s: Floats
    x_mm: Floats
    y_mm: Floats
    down: Bools
    pressure: Floats | None = None  # 0 to 1
    azimuth_deg: Floats | None = None
    altitude_deg: Floats | None = None
    pad: str = ""  # the pad model, or the format of the file that it came from

    def __post_init__(self) -> None:
        for field in fields(self):  # `columns` sees only numpy arrays, so convert lists
            if field.name != "pad" and (held := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, np.asarray(held))
        if len(self.t_s) > MAX_SAMPLES:
            raise InputError(
                "too_long", f"{len(self.t_s)} samples are over the limit of {MAX_SAMPLES}"
            )
        for name, values in self.columns().items():
            if values.shape != (len(self.t_s),):
                raise InputError("bad_signature", f"{name} needs one value for each time")
            if not np.isfinite(values).all():
                raise InputError("bad_signature", f"{name} holds a value that is not finite")
        if self.down.dtype != bool:
            raise InputError("bad_signature", "down must be an array of booleans")
        if (np.diff(self.t_s) < 0).any():
            raise InputError("bad_signature", "time steps back")
        if (np.abs([self.x_mm, self.y_mm]) > MAX_COORDINATE).any():
            raise InputError("bad_signature", f"a position lies beyond {MAX_COORDINATE:g} mm")

    def columns(self) -> dict[str, NDArray[Any]]:
        """The arrays that are present, by field name."""
        return {name: held for name, held in vars(self).items() if isinstance(held, np.ndarray)}

    @property
    def duration_s(self) -> float:
        """The time from the first contact to the last."""
        contact_s = self.t_s[self.down]
        return float(contact_s[-1] - contact_s[0]) if len(contact_s) else 0.0

    @property
    def ink_mm(self) -> float:
        """The length of the drawn line."""
        steps_mm = np.hypot(np.diff(self.x_mm), np.diff(self.y_mm))
        return float(steps_mm[self.down[1:] & self.down[:-1]].sum())

    def strokes(self) -> list[slice]:
        """The runs of samples in contact."""
        return runs_of(self.down)


def runs_of(flags: Bools) -> list[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
