"""The reader's thread against virtual pads on real pseudo-terminals."""

import queue
import random
import termios
import threading
import time
from contextlib import contextmanager

import pytest

from paraph.drivers.capture.collector import Capture
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.protocols.reports import pen_left
from paraph.drivers.reader import PadReader, probe
from paraph.drivers.recordings.files import chunk_line, header_line
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadFault, PadStatus
from paraph.simulator.bench import connect, through_pad
from paraph.simulator.catalogue import make_device
from paraph.simulator.faults import Faults
from paraph.simulator.fitting import fit
from paraph.simulator.virtual_pad import VirtualPad
from tests.drivers.ink import scribble

INK = scribble(0.6)
PATIENCE_S = 30


class Host:
    def __init__(self, settings):
        self.events = queue.Queue()
        self.reader = PadReader(settings, self.events.put)

    def await_status(self, reason):
        while True:
            event = self.events.get(timeout=PATIENCE_S)
            if isinstance(event, PadStatus) and event.reason == reason:
                return event

    def capture(self, sign, pause_s=0.5):
        capture = Capture(time.monotonic(), pause_s)
        self.reader.begin_signature()
        sign()
        deadline_mono = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_mono:
            event = self.events.get(timeout=PATIENCE_S)
            if isinstance(event, PenInput) and (result := capture.feed(event)):
                self.reader.end_signature()
                return result
        pytest.fail("the capture never ended")


@contextmanager
def reading(model, path, **settings):
    host = Host(PadSettings(model=model, path=str(path), **settings))
    host.reader.start()
    try:
        yield host
        assert host.reader.is_alive()
    finally:
        host.reader.stop()
    assert not host.reader.is_alive()


@pytest.fixture
def link(tmp_path):
    return tmp_path / "pad"


def assert_is_the_ink(captured, model):
    assert len(captured.strokes()) == 2
    assert captured.ink_mm == pytest.approx(through_pad(model, INK).ink_mm, rel=0.01)


@pytest.mark.parametrize("model", ["wacom-v", "wacom-iv", "topaz", "wacom-stu", "hid-pen", "evdev"])
def test_a_signature_arrives_over_a_terminal(model, link):
    with VirtualPad(model, link) as pad, reading(model, link) as host:
        assert host.await_status(None).pad == model
        assert_is_the_ink(host.capture(lambda: pad.play(INK)), model)


def test_it_starts_without_a_pad_and_follows_the_cable(link):
    pad = VirtualPad("wacom-v", link)
    with reading("wacom-v", link) as host:
        host.await_status(PadFault.ABSENT)
        with pad:
            host.await_status(None)
            pad.play(INK, Faults(unplug_after_s=0.3))
            assert "plug" in host.await_status(PadFault.ABSENT).message
            pad.plug()
            host.await_status(None)
            assert_is_the_ink(host.capture(lambda: pad.play(INK)), "wacom-v")


def test_earlier_ink_and_a_pen_resting_in_silence_are_kept_out(link):
    with VirtualPad("topaz", link) as pad, reading("topaz", link) as host:
        host.await_status(None)
        packets = [pad.device.encode(one) for one in fit(scribble(), pad.device.scale, 100)]
        pad.send(b"".join(packets[:50]))
        time.sleep(0.2)  # for the terminal to pass them on

        def sign():
            pad.send(b"".join(packets[50:105]))
            pad.send(pad.device.encode(pen_left(pad.device.scale)))
            pad.play(INK)

        assert_is_the_ink(host.capture(sign), "topaz")


def test_a_request_that_opens_in_a_lift_skips_the_rest_of_that_signature(link, monkeypatch):
    monkeypatch.setattr("paraph.drivers.reader.BRIEF_LIFT_S", PATIENCE_S)  # for a loaded machine
    monkeypatch.setattr("paraph.drivers.capture.earlier_ink.BRIEF_LIFT_S", PATIENCE_S)
    with VirtualPad("wacom-v", link) as pad, reading("wacom-v", link) as host:
        host.await_status(None)
        pad.play(scribble(0.1))  # the pad has now heard the command to stream
        packets = [chunk.data for chunk in pad.device.traffic(scribble())]
        half = len(packets) // 2
        pad.send(b"".join(packets[:half]))
        time.sleep(0.2)  # for the terminal to pass them on

        def sign():
            pad.send(b"".join(packets[half:]))
            pad.play(INK)

        assert_is_the_ink(host.capture(sign), "wacom-v")


def test_a_tablet_that_falls_back_to_mouse_mode_is_reported_and_switched_again(link):
    with VirtualPad("wacom-intuos", link) as pad, reading("wacom-intuos", link) as host:
        host.await_status(None)
        pad.device.pen_mode = False
        pad.play(scribble(0.1))
        assert "replug" in host.await_status(PadFault.WRONG_MODE).message
        deadline_mono = time.monotonic() + PATIENCE_S
        while not pad.device.pen_mode and time.monotonic() < deadline_mono:
            time.sleep(0.01)
        pad.play(scribble(0.1))
        host.await_status(None)


def test_it_recovers_from_a_flood_of_garbage(link):
    with VirtualPad("wacom-v", link) as pad, reading("wacom-v", link) as host:
        host.await_status(None)
        calm = threading.Event()

        def flood():
            junk = bytes(random.Random(0).choices(range(128, 256), k=1000))
            while not calm.wait(0.002):
                pad.send(junk)

        flooding = threading.Thread(target=flood)
        flooding.start()
        try:
            host.await_status(PadFault.WRONG_MODE)
        finally:
            calm.set()
            flooding.join()
        host.await_status(None)


def test_an_stu_on_rs_232_is_found_at_its_own_speed(link):
    with VirtualPad("WACOM-STU", link, stu="500") as pad, link.open() as terminal:
        hear = pad._line.receive
        pad._line.receive = lambda data: (
            hear(data) if termios.tcgetattr(terminal)[4] == termios.B115200 else b""
        )
        assert probe(PadSettings(model="wacom-stu", path=str(link))).message == "STU-500 is ready"


def test_a_pad_is_held_exclusively(link):
    with VirtualPad("topaz", link), reading("topaz", link) as host:
        host.await_status(None)
        assert probe(PadSettings(model="topaz", path=str(link))).reason is PadFault.IN_USE


@pytest.mark.parametrize(
    ("actual", "configured", "fault"),
    [("topaz", "wacom-stu", PadFault.NOT_RESPONDING), ("evdev", "hid-pen", PadFault.UNSUPPORTED)],
)
def test_the_wrong_model_is_not_ready(actual, configured, fault, link):
    with VirtualPad(actual, link):
        assert probe(PadSettings(model=configured, path=str(link))).reason is fault


def test_a_recording_plays_each_time_that_a_signature_is_wanted(tmp_path):
    device = make_device("wacom-stu")
    header = header_line(connect("wacom-stu", device).description)
    path = tmp_path / "scribble.jsonl"
    path.write_bytes(header + b"".join(chunk_line(*chunk) for chunk in device.traffic(INK)))
    with reading("recording", path) as host:
        host.await_status(None)
        for _ in range(2):
            assert_is_the_ink(host.capture(lambda: None), "wacom-stu")
