"""The `[pad]` table of the configuration."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from paraph.drivers.catalogue.profiles import PROFILES

RECORDING = "recording"

_Millimetres = Annotated[float, Meta(ge=10, le=2000)]
_Label = Annotated[str, Meta(pattern=r"\S", max_length=40)]


class PadSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each key that is set narrows the search. With none set, the only known pad is used."""

    model: str | None = None
    path: Annotated[str, Meta(pattern=r"^[^\x00]+$")] | None = None
    usb_id: Annotated[str, Meta(pattern="^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}$")] | None = None
    serial: str | None = None  # the USB serial number
    baud: Annotated[int, Meta(ge=1200, le=1_000_000)] | None = None
    width_mm: _Millimetres | None = None
    height_mm: _Millimetres | None = None
    rotation: Literal[0, 90, 180, 270] = 0  # how far the pad is turned clockwise, in degrees
    pause_s: Annotated[float, Meta(ge=0.5, le=40)] | None = None  # without it, the ink decides
    ok_label: _Label = "OK"
    clear_label: _Label = "Clear"
    cancel_label: _Label = "Cancel"
    sample_label: Annotated[str, Meta(max_length=100)] = "{sample} of {samples}"
    images: bool = True  # whether a request may ask for pictures of the ink

    def __post_init__(self) -> None:
        models = [*PROFILES, RECORDING]
        if self.model is not None and self.model.lower() in models:
            msgspec.structs.force_setattr(self, "model", self.model.lower())
        if self.model is not None and self.model not in models:
            raise ValueError(f"unknown pad model {self.model!r}; choose from {', '.join(models)}")
        if self.model == RECORDING and self.path is None:
            raise ValueError("the pad model 'recording' needs the path of a recording")
        if (self.width_mm is None) != (self.height_mm is None):
            raise ValueError("width_mm and height_mm must be given together")

    @property
    def size_mm(self) -> tuple[float, float] | None:
        return (self.width_mm, self.height_mm) if self.width_mm and self.height_mm else None
