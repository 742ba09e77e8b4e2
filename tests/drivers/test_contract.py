"""What every model must do, over every kind of link."""

import random
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paraph.drivers.capture.collector import SAMPLES_LOST, Capture
from paraph.drivers.capture.samples import PenInput
from paraph.drivers.catalogue.profiles import PROFILES
from paraph.drivers.pad import decoder_for, start_on_serial
from paraph.drivers.protocols.reports import PadDescription
from paraph.drivers.transports import Chunk
from paraph.simulator.bench import LoopbackConnection, connect, through_pad
from paraph.simulator.catalogue import as_serial_device, make_device
from paraph.simulator.faults import Faults
from paraph.simulator.fitting import USABLE, USUAL_ROOM_MM
from tests.drivers.ink import error_mm, scribble

INK = scribble()
TILTING = {"hid-pen", "evdev", "wacom-intuos", "wacom-v"}

pytestmark = pytest.mark.parametrize("model", PROFILES)


def as_played(model):
    """The simulator shrinks every signature for a small pad."""
    size_mm = np.array(make_device(model).scale.size_mm)
    shrink = min(1, *(USABLE * size_mm / USUAL_ROOM_MM))
    return replace(INK, x_mm=INK.x_mm * shrink, y_mm=INK.y_mm * shrink)


def test_a_clean_link_carries_every_channel(model):
    captured = through_pad(model, INK)

    def expected(channel):
        return np.interp(captured.t_s, INK.t_s, channel)[captured.down]

    assert error_mm(captured, as_played(model)) < 0.5
    assert len(captured.strokes()) == 2
    assert captured.duration_s == pytest.approx(INK.duration_s, abs=0.01)
    assert captured.pressure[captured.down] == pytest.approx(expected(INK.pressure), abs=0.04)
    assert (captured.azimuth_deg is not None) == (model in TILTING)
    if model in TILTING:
        turned = captured.azimuth_deg[captured.down] - expected(
            np.unwrap(INK.azimuth_deg, period=360)
        )
        assert np.abs((turned + 180) % 360 - 180).max() < 2
        assert captured.altitude_deg[captured.down] == pytest.approx(
            expected(INK.altitude_deg), abs=1
        )


class Trickle(LoopbackConnection):
    """A line that hands over one byte at a time."""

    def __init__(self, device):
        super().__init__(device)
        self.waiting = []

    def read(self, timeout_s):
        for chunk in super().read(timeout_s):
            self.waiting += [Chunk(0.0, bytes([byte])) for byte in chunk.data]
        return [self.waiting.pop(0)] if self.waiting else []


def test_a_line_may_deliver_byte_by_byte(model):
    device = as_serial_device(make_device(model))
    line = Trickle(device)
    pad = start_on_serial(line, PadDescription(model, model))
    short = scribble(0.5)
    line.waiting += [
        Chunk(at, bytes([byte])) for at, data in device.traffic(short) for byte in data
    ]
    samples = []
    while line.waiting:
        samples += pad.decode(pad.connection.read(0))
    capture = Capture(0.0)
    capture.feed(PenInput(model, tuple(samples), 0.0))

    whole = through_pad(model, short)
    assert capture.finish().x_mm == pytest.approx(whole.x_mm)
    assert capture.finish().t_s == pytest.approx(whole.t_s)


@pytest.mark.parametrize("clump_s", [0.004, 0.016, 0.107, 0.253])
def test_clumps_leave_the_signature_as_it_was(model, clump_s):
    captured, clean = through_pad(model, INK, Faults(clump_s=clump_s)), through_pad(model, INK)
    assert captured.x_mm == pytest.approx(clean.x_mm)
    assert captured.t_s[clean.down] == pytest.approx(clean.t_s[clean.down], abs=0.02)


def test_a_little_loss_is_bridged(model):
    assert error_mm(through_pad(model, INK, Faults(loss=0.02, seed=1)), as_played(model)) < 0.6


@pytest.mark.parametrize("loss", [0.2, 0.5])
def test_heavy_loss_is_a_fault(model, loss):
    assert through_pad(model, INK, Faults(loss=loss, seed=2)) == SAMPLES_LOST


def test_garbage_between_packets_leaves_no_mark(model):
    captured = through_pad(model, INK, Faults(garbage=0.1, seed=3))
    assert error_mm(captured, as_played(model)) < 1
    assert captured.ink_mm == pytest.approx(through_pad(model, INK).ink_mm, rel=0.03)


@settings(max_examples=25)
@given(st.lists(st.binary(max_size=40), max_size=8))
def test_the_next_packets_are_found_after_any_bytes(model, junk):
    device = make_device(model)
    pad = connect(model, device)
    traffic = device.traffic(scribble(0.2))
    expected = connect(model, make_device(model)).decode(traffic)

    pad.decode([Chunk(0.0, data) for data in junk])
    found = pad.decode(traffic)

    # A torn packet, or a kernel's notice of an overflow, may cost the first one.
    assert [one[1:4] for one in found[-30:]] == [one[1:4] for one in expected[-30:]]


@pytest.mark.parametrize("alphabet", [range(256), range(128), range(128, 256)])
def test_endless_junk_grows_nothing(model, alphabet):
    decoder = decoder_for(connect(model, make_device(model)).description)
    chance = random.Random(4)
    lengths = [0, 1, 8, 9, 10, 11, 300] * 30
    junk = [bytes(chance.choices(alphabet, k=length)) for length in lengths]

    def held_bytes_after_junk():
        for data in junk:
            decoder.feed(data)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = held_bytes_after_junk()
        grown = held_bytes_after_junk() - before
    finally:
        tracemalloc.stop()
    assert grown < sum(lengths) / 4
