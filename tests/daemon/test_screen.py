"""Requests on a pad with a screen and buttons, on a simulated clock."""

from dataclasses import replace

import jwt
import pytest
from PIL import Image

from paraph.daemon.pad_input import PROMPT_PAUSE_S
from paraph.drivers.screen.drawing import draw_screen
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadStatus
from paraph.simulator.buttons import tap
from tests.daemon.box import Box, ending, genuine
from tests.daemon.counter import Counter

PROMPT = "Total 12,50 €"


class StuCounter(Counter):
    """It uploads the wanted screen in `wait`, unless `uploading` is False."""

    uploading, shown = True, None

    def __init__(self, box):
        super().__init__(box, "wacom-stu")
        box.from_pad(PadStatus(None, "ready", "wacom-stu", self._pad.display))

    def wait(self, *arguments, **options):
        if self.uploading and (screen := self.box.reader.screen) not in (None, self.shown):
            self.show(screen)
        return super().wait(*arguments, **options)

    def show(self, screen):
        assert self._pad.show(screen, lambda: True)
        self.shown = screen
        self.box.from_pad(replace(self._pad.pen_input([], self.box.clock.mono()), shown=screen))

    def write(self, signature):
        self.begin(signature)
        self.wait(until=lambda: not self.writing)

    def press(self, button):
        self.send(tap(self._device, button, self.box.config.pad.rotation))
        self.wait(until=lambda: not self.writing)

    def shows(self, prompt="", count=None):
        self.wait(0)
        display = self._pad.display
        bitmap = draw_screen(display, self.box.config.pad, prompt, count).bitmap
        return self._device.screen == Image.frombytes("1", display.size_px, bitmap)

    def capture(self, **fields):
        return self.box.send("capture", transaction="t", **fields)


def claims(answer):
    return jwt.decode(answer["proof"], options={"verify_signature": False})


@pytest.fixture
def counter(tmp_path):
    return StuCounter(Box(tmp_path))


@pytest.fixture
def with_alice(tmp_path):
    box = Box(tmp_path)
    box.enrol()
    return StuCounter(box)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_ok_ends_a_signature_but_not_an_empty_screen(tmp_path, rotation):
    counter = StuCounter(Box(tmp_path, pad=PadSettings(rotation=rotation)))
    request_id = counter.capture(prompt=PROMPT)
    assert counter.shows(PROMPT)
    counter.press("ok")
    assert counter.steps(request_id) == ["waiting"]

    counter.write(genuine(0))
    counter.press("ok")

    answer = counter.answer(request_id)
    assert (answer["outcome"], claims(answer)["prompt_shown"]) == ("done", True)
    assert counter.box.reader.screen is None
    assert counter.box.events("capture")[-1]["prompt_shown"]


def test_clear_wipes_the_ink_and_keeps_the_prompt(with_alice):
    request_id = with_alice.ask(prompt=PROMPT)
    with_alice.write(genuine(0, seed=77))
    with_alice.press("clear")
    assert with_alice.shows(PROMPT)
    with_alice.write(genuine(5))
    with_alice.press("ok")
    assert with_alice.steps(request_id) == ["waiting", "signing"] * 2 + ["sample_taken"]
    assert ending(with_alice.answer(request_id)) == ("accepted", None)


@pytest.mark.parametrize("op", ["capture", "verify", "replace"])
def test_cancel_declines_and_holds_up_nobody(with_alice, op):
    sale = {} if op == "replace" else {"transaction": "t"}
    request_id = with_alice.box.send(op, customer="alice", prompt=PROMPT, **sale)
    with_alice.write(genuine(5))
    with_alice.press("cancel")
    answer = with_alice.answer(request_id)
    assert (answer["reason"], answer["next"], answer.get("image")) == ("declined", "fallback", None)
    assert with_alice.box.reader.screen is None
    with_alice.capture()
    assert with_alice.shows()


def test_an_enrolment_counts_its_samples(counter):
    request_id = counter.box.send("enrol", customer="alice", references=3, prompt="Welcome")
    for sample in (1, 2, 3):
        assert counter.shows("Welcome", (sample, 3))
        counter.write(genuine(sample))
        counter.press("ok")
        counter.press("ok")
    counter.box.finish_training()
    assert ending(counter.answer(request_id)) == ("done", None)
    assert "sample_refused" not in counter.steps(request_id)


def test_without_a_prompt_a_pause_ends_a_signature_as_on_any_pad(with_alice):
    assert ending(with_alice.verify(genuine(5))) == ("accepted", None)
    assert with_alice.box.clock.mono() - with_alice.last_contact_mono < 1


@pytest.mark.parametrize("pause_s", [None, 1.5])
def test_a_prompt_leaves_time_to_press_a_button(tmp_path, pause_s):
    box = Box(tmp_path, pad=PadSettings(pause_s=pause_s))
    box.enrol()
    counter = StuCounter(box)
    answer = counter.verify(genuine(5), prompt=PROMPT)
    assert ending(answer) == ("accepted", None)
    assert box.clock.mono() - counter.last_contact_mono == pytest.approx(PROMPT_PAUSE_S, abs=0.2)


@pytest.mark.parametrize(("spare_s", "reason"), [(3, "timeout"), (7, None)])
def test_the_deadline_takes_a_signature_only_if_there_was_time_to_cancel(counter, spare_s, reason):
    request_id = counter.capture(prompt=PROMPT, timeout_s=round(genuine(0).duration_s + spare_s))
    assert counter.sign(request_id, [genuine(0)])["reason"] == reason


def test_a_late_ok_neither_delays_nor_ends_the_next_request(with_alice):
    with_alice.verify(genuine(5))
    free_mono = with_alice.box.controller.state.pad_free_mono
    request_id = with_alice.ask()
    with_alice.press("ok")
    assert with_alice.box.controller.state.pad_free_mono == free_mono
    with_alice.wait(until=lambda: with_alice.box.reader.screen)
    with_alice.press("ok")
    assert (with_alice.steps(request_id), with_alice.answer(request_id)) == (["waiting"], None)


def test_until_its_own_screen_is_up_a_request_neither_waits_nor_listens_nor_times_out(counter):
    counter.uploading = False
    first = counter.capture(prompt="Total 1 €")
    stale = counter.box.reader.screen
    counter.box.send("cancel", target=first)
    second = counter.capture(prompt=PROMPT, timeout_s=5)
    counter.show(stale)
    counter.write(genuine(0))
    counter.press("cancel")
    counter.wait(5)
    assert (counter.steps(second), counter.answer(second)) == ([], None)

    counter.uploading = True
    counter.wait(4)
    assert (counter.steps(second), counter.answer(second)) == (["waiting"], None)


def test_an_unshowable_prompt_is_refused_before_anyone_signs(counter):
    answer = counter.answer(counter.capture(prompt="line\n" * 40))
    assert (answer["reason"], "too long" in answer["message"]) == ("invalid", True)
    assert (counter.box.progress, counter.box.reader.screen) == ([], None)


def test_a_pad_without_a_screen_takes_any_prompt_and_says_that_it_did_not_show_it(tmp_path):
    counter = Counter(Box(tmp_path))
    request_id = counter.box.send("capture", transaction="t", prompt="line\n" * 40)
    assert claims(counter.sign(request_id, [genuine(0)]))["prompt_shown"] is False
    assert counter.box.clock.mono() - counter.last_contact_mono < 5.2
