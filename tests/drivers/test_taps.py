"""Taps on buttons are never ink, and ink never presses a button."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.drivers.capture.samples import PenInput, PenSample
from paraph.drivers.screen.geometry import Button, ScreenLayout
from paraph.drivers.screen.taps import TapFilter
from paraph.simulator.stu import Stu

LAYOUT = ScreenLayout(Stu().display, 0)
CANCEL, CLEAR, OK, PAPER = 18 + 4j, 54 + 4j, 90 + 4j, 50 + 30j


def stroke(start_s, *corners_mm, seconds=0.1):
    """The pen goes from the first corner to the last at 200 samples a second, and lifts."""
    count = round(seconds * 200)
    path = [corners_mm[0] + (corners_mm[-1] - corners_mm[0]) * n / count for n in range(count + 1)]
    return [
        PenSample(start_s + n / 200, at.real, at.imag, n < count, 0.5 * (n < count))
        for n, at in enumerate(path)
    ]


def filtered(samples, batch=1000):
    taps, buttons, passed = TapFilter(LAYOUT, shown_mono=0.0), [], []
    for start in range(0, len(samples), batch):
        some = tuple(samples[start : start + batch])
        for part in taps.feed(PenInput("", some, some[-1].arrival_mono)):
            if isinstance(part, Button):
                buttons.append(part)
            else:
                passed += part.samples
    assert [one.arrival_mono for one in passed] == [one.arrival_mono for one in samples]
    return buttons, [sample for sample in passed if sample.down]


@given(st.integers(1, 150))
def test_taps_press_in_order_and_leave_no_ink_however_the_input_is_cut(batch):
    writing = stroke(2, PAPER, PAPER + 20)
    samples = [*stroke(1, CLEAR), *writing, *stroke(3, OK, OK + 2), *stroke(4, CANCEL, seconds=3)]
    assert filtered(samples, batch) == (["clear", "ok", "cancel"], writing[:-1])


@pytest.mark.parametrize(
    "samples",
    [
        stroke(1, PAPER, OK),
        stroke(1, OK, PAPER),
        stroke(1, CANCEL, OK),
        stroke(1, CLEAR - 6, CLEAR + 6),
        stroke(1, CLEAR + 3j, PAPER, seconds=0.5) + stroke(1.8, CLEAR),
    ],
    ids=["ends on it", "begins on it", "crosses it", "underlines on it", "dots on it"],
)
@pytest.mark.parametrize("batch", [1, 1000])
def test_writing_over_a_button_is_ink_and_presses_nothing(samples, batch):
    assert filtered(samples, batch) == ([], [sample for sample in samples if sample.down])


def test_a_button_that_was_written_over_can_still_be_pressed():
    samples = stroke(1, PAPER, OK) + stroke(1.7, OK + 1) + stroke(2.3, OK - 1)
    assert filtered(samples)[0] == ["ok"]


@pytest.mark.parametrize("start_s", [-0.5, 0.1])
def test_a_tap_that_began_before_the_screen_could_be_seen_is_neither_press_nor_ink(start_s):
    assert filtered(stroke(start_s, CANCEL, seconds=1)) == ([], [])


def test_a_contact_that_ends_in_lost_reports_presses_nothing():
    *contact, lift = stroke(1, OK)
    assert filtered([*contact, lift._replace(after_overflow=True)]) == ([], [])


def test_the_time_stands_still_for_a_while_under_a_pen_on_a_button():
    taps = TapFilter(LAYOUT, shown_mono=0.0)
    [held] = taps.feed(PenInput("", tuple(stroke(1, CANCEL)[:-1]), 2.0))
    [later] = taps.feed(PenInput("", (), 9.0))
    lifted, button, _ = taps.feed(PenInput("", tuple(stroke(9, CANCEL)), 9.5))
    assert (held.until_mono, later.until_mono, lifted.until_mono, button) == (1, 9, 1, "cancel")
