"""Worn pens, pads that pass their own limits, and a host that stalls."""

from dataclasses import replace

import numpy as np
import pytest

from paraph.drivers.capture.collector import PEN_FAULTY, SAMPLES_LOST, Capture
from paraph.drivers.capture.earlier_ink import Continuation
from paraph.drivers.capture.rotation import upright
from paraph.drivers.capture.samples import PenInput, PenSample, on_one_pressure_scale
from paraph.drivers.protocols.reports import PenReport, Sampler, Scale
from paraph.drivers.transports import Chunk
from paraph.simulator.bench import connect, pen_input, through_pad
from paraph.simulator.catalogue import make_device
from paraph.simulator.faults import Faults
from paraph.simulator.fitting import fit
from tests.drivers.ink import scribble

INK = scribble()
WORN = [Faults(stuck_tip=0.0), Faults(stuck_tip=0.004), Faults(air_pressure=0.08)]


def assert_same_strokes(captured, clean):
    assert len(captured.strokes()) == len(clean.strokes())
    assert captured.ink_mm == pytest.approx(clean.ink_mm, rel=0.01)
    assert captured.duration_s == pytest.approx(clean.duration_s, abs=0.03)


def captured_from(samples, until_mono):
    return Capture(0.0).feed(PenInput("a-pad", tuple(samples), until_mono))


@pytest.mark.parametrize("model", ["hid-pen", "wacom-stu", "wacom-v", "topaz", "evdev"])
@pytest.mark.parametrize("faults", WORN, ids=["stuck at 0", "stuck", "8 % in the air"])
def test_a_worn_pens_lifts_are_found(model, faults):
    assert_same_strokes(through_pad(model, INK, faults), through_pad(model, INK))


def test_a_worn_pen_whose_reading_is_noisy_has_its_lifts_found():
    noise = np.random.default_rng(0).uniform(-0.005, 0.005, 1000)
    samples = pen_input("hid-pen", INK, faults=Faults(air_pressure=0.08)).samples
    noisy = [one._replace(pressure=one.pressure + noise[at]) for at, one in enumerate(samples)]
    assert_same_strokes(captured_from(noisy, 10), through_pad("hid-pen", INK))


def test_a_tip_that_sticks_only_between_strokes_has_its_lifts_found():
    pressure = np.where(INK.down, INK.pressure, 0.08)
    joined = replace(INK, down=np.ones_like(INK.down), pressure=pressure)
    assert len(through_pad("wacom-v", joined).strokes()) == 2


def test_a_worn_pen_that_stays_in_range_still_ends_its_signature():
    *samples, _ = pen_input("hid-pen", INK, faults=Faults(stuck_tip=0.08)).samples
    assert captured_from(samples, 4) is None
    assert_same_strokes(captured_from(samples, 8), through_pad("hid-pen", INK))


def test_a_worn_pen_that_is_held_over_the_pad_holds_nothing_up():
    held = [PenSample(n / 200 - 1, 60 + n / 10, 50, True, 0.08) for n in range(400)]
    continuation = Continuation(last_ink_mono=-1, ended_mono=-1)
    continuation.feed(PenInput("a-pad", tuple(held), 1))
    assert continuation.over_mono < 5.3
    signing = pen_input("wacom-v", INK, 1, Faults(air_pressure=0.08)).samples
    assert_same_strokes(captured_from([*held, *signing], 10), through_pad("wacom-v", INK))


def test_a_tip_that_stays_stuck_out_of_range_is_not_contact():
    device = make_device("hid-pen")
    touching = fit(INK, device.scale, device.rate_hz)[50]
    reports = [device.encode(touching), device.encode(touching._replace(near=False))]
    samples = connect("hid-pen", device).decode([Chunk(0.0, report) for report in reports])
    assert [(one.down, one.near) for one in samples] == [(True, True), (False, False)]


@pytest.mark.parametrize(
    ("pressure", "stuck_tip"),
    [(INK.pressure / 5, 0.08), (INK.pressure, 0.5), (None, 0.505)],
    ids=["a light hand", "stuck hard", "no sensor"],
)
def test_a_pen_whose_air_looks_like_ink_is_faulty(pressure, stuck_tip):
    ink = replace(INK, pressure=pressure)
    assert through_pad("hid-pen", ink, Faults(stuck_tip=stuck_tip)) == PEN_FAULTY


@pytest.mark.parametrize("hovers", [True, False])
@pytest.mark.parametrize(
    "pressure",
    [np.full(len(INK.t_s), 0.05), np.minimum(2 * INK.pressure, 1), np.round(INK.pressure / 2, 1)],
    ids=["constant", "saturated", "coarse"],
)
def test_a_steady_pressure_in_writing_is_no_fault(pressure, hovers):
    samples = pen_input("wacom-iv", replace(INK, pressure=pressure)).samples
    samples = [one._replace(near=one.down or hovers) for one in samples]
    assert_same_strokes(captured_from(samples, 10), through_pad("wacom-iv", INK))


def test_a_pen_that_rests_lightly_is_still_signing():
    samples = [one for one in pen_input("hid-pen", INK).samples if one.arrival_mono < 0.8]
    resting = [samples[-1]._replace(arrival_mono=0.8 + n / 200, pressure=0.05) for n in range(99)]
    assert captured_from([*samples, *resting], 10) is None


@pytest.mark.parametrize(("model", "gain"), [("hid-pen", 2), ("wacom-stu", 2), ("evdev", 8)])
def test_pressure_past_the_declared_maximum_keeps_its_course(model, gain):
    captured, clean = through_pad(model, INK, Faults(pressure_gain=gain)), through_pad(model, INK)
    assert captured.pressure == pytest.approx(clean.pressure, abs=0.01)


def test_one_damaged_pressure_does_not_change_the_scale():
    sampler, scale = Sampler(), Scale(99, 99, 1, 1, max_pressure=1000)
    counts = [500, 60_000, 500, 1020, 1020, 1020, 500]
    samples = [sampler.sample(PenReport(scale, 0, 0, True, one), 0) for one in counts]
    assert [one.pressure for one in on_one_pressure_scale(samples)] == [0.5, 1, 0.5, 1, 1, 1, 0.5]


@pytest.mark.parametrize("model", ["hid-pen", "wacom-bamboo"])
@pytest.mark.parametrize("at_share", [0.0, 0.2, 0.35, 0.8])
def test_a_stall_that_fills_hidraws_queue_is_a_loss_wherever_it_falls(model, at_share):
    assert through_pad(model, INK, Faults(stall_s=1, at_share=at_share)) == SAMPLES_LOST


@pytest.mark.parametrize(("model", "stall_s"), [("hid-pen", 0.3), ("wacom-v", 0.8)])
def test_a_stall_that_drops_nothing_is_no_loss(model, stall_s):
    captured = through_pad(model, INK, Faults(stall_s=stall_s, at_share=0.35))
    assert_same_strokes(captured, through_pad(model, INK))


def test_a_signature_that_arrives_all_at_once_needs_a_pad_whose_rate_is_known():
    held_back = Faults(stall_s=3, at_share=0)
    assert through_pad("topaz", INK, held_back) == SAMPLES_LOST
    assert_same_strokes(through_pad("wacom-v", INK, held_back), through_pad("wacom-v", INK))


def test_a_transport_can_say_that_it_dropped_reports():
    [sample] = connect("wacom-stu", make_device("wacom-stu")).decode([Chunk(1.0, b"")])
    assert sample.after_overflow


def test_a_signature_may_go_on_until_a_whole_pause_has_passed():
    def touch(at_mono, x_mm):
        continuation.feed(PenInput("a-pad", (PenSample(at_mono, x_mm, 0, True),), at_mono))
        return continuation.over_mono

    assert Continuation(last_ink_mono=10, ended_mono=15).over_mono == 18
    continuation = Continuation(last_ink_mono=10, ended_mono=11)
    assert touch(14, x_mm=0) == 20
    assert touch(15, x_mm=0.3) == 20  # The pen only lies there.
    assert touch(18, x_mm=9) == 24
    assert touch(25, x_mm=30) == 24  # This begins something new.


def test_a_turned_pads_signature_is_set_upright():
    turned = upright(INK, 90)  # The pad's top edge is on the customer's right.
    assert (turned.x_mm, turned.y_mm) == (pytest.approx(INK.y_mm), pytest.approx(-INK.x_mm))
    assert turned.azimuth_deg[0] == pytest.approx(80)
    assert upright(turned, 270).x_mm == pytest.approx(INK.x_mm)
