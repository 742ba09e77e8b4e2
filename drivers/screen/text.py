"""Sets text in any script as a black and white picture: all of it, or none.

Pillow shapes a run of one font and one direction. This module chooses the fonts, breaks the lines,
and puts the runs in reading order.
"""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

from PIL import Image, ImageDraw, features

from paraph.drivers.screen.fonts import FONT_PACKAGES, Face, face_for, font
from paraph.errors import InputError

BLACK, WHITE = 0, 255
MAX_MARKS = 6  # No script puts more on one letter, and a heap of them would hide it.
ASCENT, DESCENT = 0.85, 0.25  # A line has at least these shares of the font's size.

_ZERO_WIDTH_SPACE = "\u200b"
# These steer joining, breaking or direction. Formatted amounts and dates contain some of them.
_INVISIBLE = re.compile("[\u061c\u200b-\u200f\u2060\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_IGNORED = re.compile("[\xad\ufeff]")
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_JOINERS = "\u200c\u200d"
_VIRAMA = 9  # The combining class of the marks that join two consonants.
_RIGHT_TO_LEFT = {"R", "AL", "AN"}
_FRIBIDI_DETECT_DIRECTION = 0x40


class Cluster(NamedTuple):
    """A letter with its marks. It is drawn in one font, and no line ends inside it."""

    text: str
    face: Face
    level: int  # The level of Unicode's bidirectional algorithm: odd is right to left.


class Run(NamedTuple):
    text: str
    face: Face
    direction: Literal["rtl"] | None


Line = list[Cluster]


def unshowable(cause: str) -> InputError:
    return InputError("unshowable_text", cause)


@lru_cache(maxsize=8)  # The labels never change, and a prompt is drawn when it is checked too.
def set_text(text: str, room_px: tuple[int, int], most_px: int, least_px: int) -> Image.Image:
    """Draw centred lines, as large as fit the room. Raise InputError if no legible size fits."""
    plain = unicodedata.normalize("NFC", _IGNORED.sub("", text).replace("\t", " ")).strip()
    paragraphs = [_clusters(paragraph.strip()) for paragraph in _LINE_BREAK.split(plain)]
    least_px = max([least_px, *(one.face.least_px for each in paragraphs for one in each)])
    sizes_px = sorted({max(round(most_px * 0.85**step), least_px) for step in range(12)})
    # Smaller text is better than a line that ends inside a word.
    attempts = [*((size_px, False) for size_px in reversed(sizes_px)), (least_px, True)]
    for size_px, inside_words in attempts:
        lines = _wrapped(paragraphs, size_px, room_px, inside_words)
        if lines and (picture := _drawn(lines, size_px, room_px)):
            return picture
    raise unshowable("it is too long for the pad's screen; shorten it, or use fewer lines")


def _clusters(paragraph: str) -> Line:
    for character in paragraph:
        if unicodedata.category(character)[0] == "C" and not _INVISIBLE.match(character):
            raise unshowable(f"it has {_named(character)}, which is not printable text")
    visible = _INVISIBLE.sub("", paragraph)
    if any(marks and len(list(same)) > MAX_MARKS for marks, same in groupby(visible, _is_mark)):
        raise unshowable(f"it has over {MAX_MARKS} marks on one letter")
    texts: list[str] = []
    for character in paragraph:
        joined = texts and unicodedata.combining(texts[-1][-1]) == _VIRAMA and character.isalpha()
        if texts and (joined or _is_mark(character) or character in _JOINERS):
            texts[-1] += character
        else:
            texts.append(character)
    levels, start = _levels(paragraph), 0
    clusters: Line = []
    for is_word, same in groupby(texts, lambda text: text[0].isalpha()):
        stretch = list(same)
        # Letters join only within one font, so a word gets one font if any has all of it.
        shared = face_for(_INVISIBLE.sub("", "".join(stretch))) if is_word else None
        for text in stretch:
            clusters.append(Cluster(text, shared or _face(text), levels[start]))
            start += len(text)
    return clusters


def _face(text: str) -> Face:
    visible = _INVISIBLE.sub("", text)
    if face := face_for(visible):
        return face
    lacking = next((one for one in visible if not face_for(one)), visible[-1])
    raise unshowable(f"no font can draw its {_named(lacking)}; the fonts are {FONT_PACKAGES}")


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


def _named(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()


def _levels(paragraph: str) -> list[int]:
    """Ask FriBiDi, which Pillow needs for shaping too, for each character's level."""
    right_to_left = not _RIGHT_TO_LEFT.isdisjoint(map(unicodedata.bidirectional, paragraph))
    if (right_to_left or any(map(_is_mark, paragraph))) and not features.check("raqm"):
        raise unshowable("its script needs shaping; install libfribidi0")
    if not right_to_left:
        return [0] * len(paragraph)
    count = len(paragraph)
    characters, levels = (ctypes.c_uint32 * count)(*map(ord, paragraph)), (ctypes.c_int8 * count)()
    direction = ctypes.byref(ctypes.c_uint32(_FRIBIDI_DETECT_DIRECTION))
    fribidi = ctypes.CDLL("libfribidi.so.0")
    if not fribidi.fribidi_log2vis(characters, count, direction, None, None, None, levels):
        raise MemoryError
    return list(levels)


def _wrapped(
    paragraphs: list[Line], size_px: int, room_px: tuple[int, int], inside_words: bool
) -> list[Line] | None:
    lines: list[Line] = []
    for paragraph in paragraphs:
        lines.append([])
        used_px = 0.0
        for piece in _pieces(paragraph, size_px, room_px[0] if inside_words else math.inf):
            if lines[-1] and used_px + _width_px(_trimmed(piece), size_px) > room_px[0]:
                lines.append([])
                used_px = 0.0
            lines[-1] += piece
            used_px += _width_px(piece, size_px)
            if len(lines) * size_px > room_px[1]:
                return None
    return lines


def _pieces(paragraph: Line, size_px: int, longest_px: float) -> Iterator[Line]:
    """Cut a paragraph into words, and a word that is too long into letters and numbers."""
    for word in _split(paragraph, inside_words=False):
        too_long = longest_px < math.inf and _width_px(_trimmed(word), size_px) > longest_px
        yield from _split(word, inside_words=True) if too_long else [word]


def _split(clusters: Line, inside_words: bool) -> Iterator[Line]:
    letters = "".join(cluster.text[0] for cluster in clusters)
    # A line never ends inside an amount, even one with spaces in it, such as "-1 250,00 €".
    kinds = "".join("$" if unicodedata.category(one) == "Sc" else one for one in letters)
    amounts = re.finditer(r"[-−]?(\$\s?)?[-−]?\d([\s.,'٫٬]?\d)*(\s?[$%])?", kinds)
    kept = {place for amount in amounts for place in range(amount.start() + 1, amount.end())}
    start = 0
    for place in range(1, len(letters)):
        before, after = letters[place - 1], letters[place]
        if place not in kept and after != " " and (inside_words or _may_break(before, after)):
            yield clusters[start:place]
            start = place
    yield clusters[start:]


def _may_break(before: str, after: str) -> bool:
    """Chinese and Japanese have no spaces, and break anywhere but beside some punctuation."""
    if before in (" ", _ZERO_WIDTH_SPACE):
        return True
    wide = {"W", "F"} & {unicodedata.east_asian_width(one) for one in (before, after)}
    closes = unicodedata.category(after) in ("Pe", "Pf", "Po", "Lm") or before.isdigit()
    return bool(wide) and not closes and unicodedata.category(before) not in ("Ps", "Pi")


def _trimmed(line: Line) -> Line:
    end = len(line)
    while end and line[end - 1].text == " ":
        end -= 1
    return line[:end]


def _runs(line: Line) -> list[Run]:
    """Return a line's runs from left to right."""
    runs = [
        (level, Run("".join(one.text for one in same), face, "rtl" if level % 2 else None))
        for (face, level), same in groupby(line, lambda one: (one.face, one.level))
    ]
    for least in range(max((level for level, _ in runs), default=0), 0, -1):
        runs = _reversed_from(least, runs)
    return [run for _, run in runs]


def _reversed_from(least: int, runs: list[tuple[int, Run]]) -> list[tuple[int, Run]]:
    """Reverse each stretch of runs whose levels are this or higher."""
    stretches = groupby(runs, lambda run: run[0] >= least)
    return [run for high, same in stretches for run in list(same)[:: -1 if high else 1]]


def _advance_px(run: Run, size_px: int) -> float:
    return font(run.face, size_px).getlength(run.text, "1", run.direction)


def _width_px(line: Line, size_px: int) -> float:
    return sum(_advance_px(run, size_px) for run in _runs(line))


def _drawn(lines: list[Line], size_px: int, room_px: tuple[int, int]) -> Image.Image | None:
    """Each line gets the room that its ink takes, so that nothing is cut off or drawn over."""
    placed: list[tuple[int, int, Run]] = []
    height_px = 0
    for line in lines:
        runs, pen_px = [], 0.0
        left, top, right, bottom = 0.0, -ASCENT * size_px, 0.0, DESCENT * size_px
        for run in _runs(_trimmed(line)):
            x = round(pen_px)
            box = font(run.face, size_px).getbbox(run.text, "1", run.direction, anchor="ls")
            left, right = min(left, x + box[0]), max(right, x + box[2])
            top, bottom = min(top, box[1]), max(bottom, box[3])
            runs.append((x, run))
            pen_px += _advance_px(run, size_px)
        baseline = height_px + math.ceil(-top)
        height_px = baseline + math.ceil(bottom)
        if right - left > room_px[0] or height_px > room_px[1]:
            return None
        indent = int((room_px[0] - right - left) // 2)
        placed += [(indent + x, baseline, run) for x, run in runs]
    picture = Image.new("1", (room_px[0], height_px), WHITE)
    draw = ImageDraw.Draw(picture)
    for x, y, run in placed:
        draw.text((x, y), run.text, BLACK, font(run.face, size_px), "ls", direction=run.direction)
    return picture
