"""Where things are on a pad's screen. The buttons stay in one place, whatever the prompt."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

BUTTON_HEIGHT_MM = 8.0
BUTTON_WIDTH_MM = 19.0  # This is the least width.
GAP_MM = 1.0
LOW_SCREEN_MM = 40.0  # A lower screen has its buttons at the side, to leave its height for ink.


class Button(StrEnum):
    CANCEL = "cancel"
    CLEAR = "clear"
    OK = "ok"


class Box(NamedTuple):
    """Pixels from the top left corner. The right and the bottom edge are outside the box."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom

    def inset(self, by: int) -> "Box":
        return Box(self.left + by, self.top + by, self.right - by, self.bottom - by)


@dataclass(frozen=True)
class Display:
    """A screen that lies exactly under the writing area, as the pad itself has it."""

    size_px: tuple[int, int]
    size_mm: tuple[float, float]

    def pixel_at(self, x_mm: float, y_mm: float) -> tuple[float, float]:
        """Convert a sample's position, whose y grows upwards. The margin counts as the edge."""
        x, y = x_mm / self.size_mm[0], 1 - y_mm / self.size_mm[1]
        width, height = self.size_px
        return min(max(x * width, 0), width - 1), min(max(y * height, 0), height - 1)


class ScreenLayout:
    """Its boxes are upright, as the customer sees them."""

    def __init__(self, display: Display, rotation_deg: int) -> None:
        self.display, self.rotation_deg = display, rotation_deg
        width, height = display.size_px[::-1] if rotation_deg % 180 else display.size_px
        self.size_px = width, height
        if height < self.px(LOW_SCREEN_MM):
            self.paper = Box(0, 0, width - self.px(BUTTON_WIDTH_MM + GAP_MM), height)
            cells = _stacked(Box(self.paper.right, 0, width, height))
        elif width < self.px(len(Button) * BUTTON_WIDTH_MM):
            self.paper = Box(0, 0, width, height - self.px(len(Button) * BUTTON_HEIGHT_MM))
            cells = _stacked(Box(0, self.paper.bottom, width, height))
        else:
            self.paper = Box(0, 0, width, height - self.px(BUTTON_HEIGHT_MM + GAP_MM))
            cells = [
                Box(width * place // 3, self.paper.bottom, width * (place + 1) // 3, height)
                for place in range(3)
            ]
        self.buttons = dict(zip(Button, cells, strict=True))

    def px(self, length_mm: float) -> int:
        return round(length_mm * self.display.size_px[0] / self.display.size_mm[0])

    def on_pad(self, box: Box) -> Box:
        """Turn an upright box into the pad's own pixels."""
        width, height = self.size_px
        for _ in range(self.rotation_deg // 90):
            box = Box(box.top, width - box.right, box.bottom, width - box.left)
            width, height = height, width
        return box

    def button_at(self, x_mm: float, y_mm: float) -> Button | None:
        pixel = self.display.pixel_at(x_mm, y_mm)
        under = (button for button, box in self.buttons.items() if self.on_pad(box).holds(*pixel))
        return next(under, None)


@dataclass(frozen=True, eq=False)
class Screen:
    """Each signature has a screen of its own, which equals no other."""

    layout: ScreenLayout
    bitmap: bytes  # It has the pad's own rows, each in whole bytes. A set bit is white.

    @property
    def ink_area(self) -> Box:
        return self.layout.on_pad(self.layout.paper)


def _stacked(strip: Box) -> list[Box]:
    edges = [strip.top + strip.size[1] * place // 3 for place in range(4)]
    return [Box(strip.left, edges[place], strip.right, edges[place + 1]) for place in range(3)]
