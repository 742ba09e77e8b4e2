"""Finds a font for each character."""

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import ImageFont

FONT_PACKAGES = "fonts-dejavu-core, fonts-noto-core and fonts-wqy-microhei"
FONT_FOLDER = Path("/usr/share/fonts/truetype")
NO_CHARACTER = "\U0010ffff"  # A font draws this as it draws every character that it lacks.
PROBE_PX = 16

_NOTO_SCRIPTS = (
    *("Arabic", "Hebrew", "Devanagari", "Bengali", "Gurmukhi", "Gujarati", "Oriya", "Tamil"),
    *("Telugu", "Kannada", "Malayalam", "Sinhala", "Thai", "Lao", "Khmer", "Myanmar", "Ethiopic"),
    *("Georgian", "Armenian", "Thaana", "Cherokee", "CanadianAboriginal", "Symbols", "Symbols2"),
)


class Face(NamedTuple):
    file: str  # It is empty for the font inside Pillow, which has little more than ASCII.
    least_px: int  # Below this size, it is not legible in black and white.


# DejaVu comes first because its hinting keeps small text sharp without shades of grey.
# Chinese comes early because each of its many characters is looked up in every font before it.
_FACES = (
    Face("dejavu/DejaVuSans.ttf", 11),
    Face("noto/NotoSans-Regular.ttf", 14),
    Face("wqy/wqy-microhei.ttc", 14),
    *(Face(f"noto/NotoSans{script}-Regular.ttf", 14) for script in _NOTO_SCRIPTS),
    Face("", 12),
)


@lru_cache(maxsize=32)
def font(face: Face, size_px: int) -> ImageFont.FreeTypeFont:
    if face.file:
        return ImageFont.truetype(FONT_FOLDER / face.file, size_px)
    built_in = ImageFont.load_default(size_px)
    assert isinstance(built_in, ImageFont.FreeTypeFont)
    return built_in


def face_for(characters: str) -> Face | None:
    """Return the first installed font that has all of these characters."""
    installed = (face for face in _FACES if not face.file or (FONT_FOLDER / face.file).exists())
    return next((face for face in installed if _has(face, characters)), None)


def _has(face: Face, characters: str) -> bool:
    return all(_glyph(face, one) != _glyph(face, NO_CHARACTER) for one in characters)


@lru_cache(maxsize=2048)
def _glyph(face: Face, character: str) -> tuple[object, ...]:
    unshaped = _unshaped(face)
    return unshaped.getbbox(character), bytes(unshaped.getmask(character))


@cache
def _unshaped(face: Face) -> ImageFont.FreeTypeFont:
    """Shaping would hide a missing glyph, or add others to it."""
    shaped = font(face, PROBE_PX)
    return shaped.font_variant(layout_engine=ImageFont.Layout.BASIC) if face.file else shaped
