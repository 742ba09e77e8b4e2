"""Draws the screen on which a customer signs."""

from PIL import Image, ImageDraw

from paraph.drivers.screen.geometry import GAP_MM, Box, Button, Display, Screen, ScreenLayout
from paraph.drivers.screen.text import BLACK, WHITE, set_text
from paraph.drivers.settings import PadSettings
from paraph.errors import InputError

PROMPT_MM, LABEL_MM, COUNT_MM = 5.5, 4.0, 3.2  # These are the largest sizes of type.
LEAST_TYPE_MM = 2.4  # This is about 7 points.
SIGNING_MM = 28.0  # A prompt leaves this height to sign in,
SIGNING_SHARE = 0.66  # or this share on a low screen.
UNDER_LINE_SHARE = 0.22  # The line leaves this share of that height for descenders.
WIDEST_COUNT = (88, 88)


def draw_screen(
    display: Display, settings: PadSettings, prompt: str = "", count: tuple[int, int] | None = None
) -> Screen:
    """`count` is an enrolment's sample and its total. Raise InputError for unshowable text."""
    layout = ScreenLayout(display, settings.rotation)
    picture = Image.new("1", layout.size_px, WHITE)
    paper = layout.paper.inset(min(layout.paper.size) // 40)
    signing_px = min(layout.px(SIGNING_MM), round(SIGNING_SHARE * paper.size[1]))
    if prompt:
        room = paper._replace(bottom=paper.bottom - signing_px)
        picture.paste(_text(layout, "the prompt", prompt, room, PROMPT_MM), room[:2])

    margin = paper.size[0] // 20
    line_y = paper.bottom - max(round(UNDER_LINE_SHARE * signing_px), layout.px(COUNT_MM + GAP_MM))
    line = Box(paper.left + margin, line_y, paper.right - margin, line_y + _stroke_px(layout))
    picture.paste(BLACK, line)
    if count:
        text = settings.sample_label.replace("{sample}", str(count[0]))
        text = text.replace("{samples}", str(count[1]))
        room = paper._replace(top=line.bottom + 1)
        picture.paste(_text(layout, "[pad] sample_label", text, room, COUNT_MM), room[:2])

    labels = {
        Button.OK: settings.ok_label,
        Button.CLEAR: settings.clear_label,
        Button.CANCEL: settings.cancel_label,
    }
    for button, label in labels.items():
        _draw_button(picture, layout, button, label)
    return Screen(layout, _bitmap(picture.rotate(settings.rotation, expand=True)))


def check_labels(display: Display, settings: PadSettings) -> None:
    draw_screen(display, settings, count=WIDEST_COUNT)


def _bitmap(picture: Image.Image) -> bytes:
    """The pad wants each row filled up to a whole byte with white, but Pillow would use black."""
    filled = Image.new("1", (picture.width + -picture.width % 8, picture.height), WHITE)
    filled.paste(picture)
    return filled.tobytes()


def _draw_button(picture: Image.Image, layout: ScreenLayout, button: Button, label: str) -> None:
    frame = layout.buttons[button].inset(layout.px(GAP_MM / 2))
    stroke_px = _stroke_px(layout) * (2 if button is Button.OK else 1)
    room = frame.inset(stroke_px + 1)
    text = _text(layout, f"[pad] {button}_label", label, room, LABEL_MM)
    picture.paste(text, (room.left, room.top + (room.size[1] - text.height) // 2))
    corners = frame.left, frame.top, frame.right - 1, frame.bottom - 1
    ImageDraw.Draw(picture).rounded_rectangle(corners, layout.px(GAP_MM), None, BLACK, stroke_px)


def _stroke_px(layout: ScreenLayout) -> int:
    return max(layout.px(0.25), 1)


def _text(layout: ScreenLayout, name: str, text: str, room: Box, most_mm: float) -> Image.Image:
    try:
        return set_text(text, room.size, layout.px(most_mm), layout.px(LEAST_TYPE_MM))
    except InputError as error:
        raise InputError(error.code, f"{name} cannot be shown: {error}") from None
