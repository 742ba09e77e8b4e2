"""Text on the pad's screen is whole and right, or else it is refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from paraph.drivers.screen import fonts
from paraph.drivers.screen.drawing import draw_screen
from paraph.drivers.screen.geometry import ScreenLayout
from paraph.drivers.screen.text import set_text
from paraph.drivers.settings import PadSettings
from paraph.errors import InputError
from paraph.simulator.stu import STU_MODELS, Stu

DEJAVU, ARABIC = "dejavu/DejaVuSans.ttf", "noto/NotoSansArabic-Regular.ttf"


@pytest.fixture(autouse=True)
def draw_afresh():
    yield
    set_text.cache_clear()


def black(picture):
    return ~np.array(picture)


def cropped(picture):
    rows, columns = np.nonzero(black(picture))
    return black(picture)[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1].tolist()


def drawn(text, width_px=700, size_px=24):
    return set_text(text, (width_px, 400), size_px, size_px)


def screen_of(number, prompt="", count=None, **pad):
    display = Stu(number).display
    bitmap = draw_screen(display, PadSettings(**pad), prompt, count).bitmap
    return Image.frombytes("1", display.size_px, bitmap)


@pytest.mark.parametrize(
    ("text", "file"),
    [
        ("Zoë Łącka, Σύνολο, Итого, Tiếng Việt", DEJAVU),
        ("שלום", DEJAVU),
        ("الإجمالي", DEJAVU),
        ("روپے", ARABIC),  # DejaVu has all but its last letter.
        ("हस्ताक्षर", "noto/NotoSansDevanagari-Regular.ttf"),
        ("ลงชื่อ", "noto/NotoSansThai-Regular.ttf"),
        ("署名ください합계", "wqy/wqy-microhei.ttc"),
    ],
)
def test_a_script_looks_as_when_pillow_shapes_it_in_one_piece(text, file):
    expected = Image.new("1", (700, 80), 255)
    font = ImageFont.truetype(fonts.FONT_FOLDER / file, 24)
    ImageDraw.Draw(expected).text((20, 50), text, 0, font, "ls")
    assert cropped(drawn(text)) == cropped(expected)


@pytest.mark.parametrize(
    ("text", "leftmost", "rightmost"),
    [
        ("סך 42.90 合計 שקל", "שקל", "סך"),
        ("Pay שלום 合計", "Pay", "合計"),
        ("סך Visa 合計", "Visa", "סך"),
        ("ج 125", "125", "ج"),
    ],
)
def test_runs_of_several_fonts_and_directions_are_in_reading_order(text, leftmost, rightmost):
    line = np.array(cropped(drawn(text))).sum(axis=0).tolist()
    left, right = (np.sum(cropped(drawn(word)), axis=0).tolist() for word in (leftmost, rightmost))
    assert (line[: len(left)], line[-len(right) :]) == (left, right)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("Zoe\u0308", "Zoë"),
        ("a\r\nb\u2028c\n", "a\nb\nc"),
        ("\ufeffTo\xadtal\t5", "Total 5"),
        ("\u200eTotal\u2060", "Total"),
    ],
)
def test_text_as_it_is_really_typed_looks_like_the_plain_text(typed, plain):
    assert drawn(typed) == drawn(plain)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Please pay -1 250,00 € now", "Please pay\n-1 250,00 €\nnow"),
        ("合計金額を確認。署名", "合計金額を確\n認。署名"),
    ],
)
def test_a_line_ends_neither_inside_an_amount_nor_before_a_full_stop(text, lines):
    assert drawn(text, width_px=175) == drawn(lines, width_px=175)


def test_a_word_that_is_wider_than_the_screen_goes_on_in_the_next_line():
    assert black(drawn("m" * 40, width_px=200)).sum() == 40 * black(drawn("m")).sum()


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("word " * 99, "too long"),
        ("a\n" * 12, "too long"),
        ("9" * 70, "too long"),
        ("Total \u202e00.01", "U.202E RIGHT-TO-LEFT OVERRIDE"),
        ("Total \u206710", "U.2067"),
        ("Total 100\x08\x08", "U.0008"),
        ("\x1b[2J", "U.001B"),
        ("a\x00b", "U.0000"),
        ("a\U000e0041", "U.E0041"),
        ("\ud800", "U.D800"),
        ("\U00013000", "no font .* EGYPTIAN HIEROGLYPH"),
        ("x" + "\u0301" * 30, "marks"),
    ],
)
def test_a_prompt_that_cannot_be_shown_is_refused_with_the_cause(prompt, cause):
    with pytest.raises(InputError, match=f"the prompt cannot be shown: .*{cause}"):
        screen_of("430", prompt)


def test_the_longest_prompt_fits_the_larger_screens():
    for number in ("500", "520", "530", "540"):
        assert screen_of(number, ("I have received these goods. " * 20)[:500]) != screen_of(number)


def test_without_fonts_plain_letters_show_and_others_are_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(fonts, "FONT_FOLDER", tmp_path)
    assert screen_of("540", "Total 12.50") != screen_of("540")
    with pytest.raises(InputError, match="fonts-noto-core"):
        screen_of("540", "合計")


def test_without_fribidi_a_script_that_needs_shaping_is_refused(monkeypatch):
    monkeypatch.setattr("PIL.features.check", lambda feature: False)
    with pytest.raises(InputError, match="libfribidi0"):
        screen_of("540", "שלום")


@settings(max_examples=60, deadline=None)
@given(
    st.text(st.sampled_from("W9 ,€\n{}<%שلाक्ก合\u0301\u0489\u200d\u200f") | st.characters()),
    st.sampled_from(list(STU_MODELS)),
)
def test_any_prompt_is_refused_or_leaves_the_room_to_sign_and_the_buttons_alone(prompt, number):
    try:
        changed = black(screen_of(number, prompt)) != black(screen_of(number))
    except InputError:
        return
    layout = ScreenLayout(Stu(number).display, 0)
    assert not changed[layout.paper.bottom - layout.px(15) :].any()
    assert not changed[:, layout.paper.right :].any()


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("number", STU_MODELS)
def test_each_label_is_drawn_where_its_button_is_pressed(number, rotation):
    display = Stu(number).display
    usual = black(screen_of(number, count=(2, 5), rotation=rotation))
    for button in ("ok", "clear", "cancel"):
        renamed = screen_of(number, count=(2, 5), rotation=rotation, **{f"{button}_label": "Ja"})
        rows, columns = np.nonzero(black(renamed) != usual)
        x_mm = columns.mean() / display.size_px[0] * display.size_mm[0]
        y_mm = (1 - rows.mean() / display.size_px[1]) * display.size_mm[1]
        assert ScreenLayout(display, rotation).button_at(x_mm, y_mm) == button


def test_the_count_is_worded_as_configured():
    worded = screen_of("540", count=(2, 5), sample_label="{samples}/{sample} {other}")
    assert worded == screen_of("540", count=(1, 1), sample_label="5/2 {other}")
    assert screen_of("540", count=(2, 5)) == screen_of("540", count=(1, 1), sample_label="2 of 5")
