import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.drivers.capture import collector as faults
from paraph.drivers.capture.collector import LONG_PAUSE_S, SHORT_PAUSE_S, Capture, CaptureFault
from paraph.drivers.capture.samples import PenInput, PenSample
from paraph.models.ink import ink_of
from paraph.models.signature import MAX_SAMPLES, Signature
from tests.drivers.ink import error_mm, samples_of, scribble

INK = scribble()


def feed(capture, samples=(), until_mono=None):
    until_mono = samples[-1].arrival_mono if until_mono is None else until_mono
    return capture.feed(PenInput("a-pad", tuple(samples), until_mono, has_usual_rate=True))


def lift(at_mono, near=True):
    return PenSample(at_mono, 0, 0, False, near=near)


def test_it_ends_after_a_pause_without_contact():
    capture = Capture(10.0, pause_s=1.5)
    assert feed(capture, [lift(10.5)], 90.0) is None
    assert not capture.signing
    assert feed(capture, [*samples_of(INK, 100), lift(102.01), lift(103.4)]) is None
    assert capture.signing
    assert feed(capture, until_mono=103.5) is None

    signature = feed(capture, until_mono=103.52)

    assert error_mm(signature, INK) < 1e-6
    assert (signature.pad, signature.t_s[0], signature.down[-1]) == ("a-pad", 0, True)
    assert feed(capture, samples_of(INK, 104)) is signature is capture.finish()


def test_a_short_pause_ends_only_a_signature_that_is_plainly_whole():
    capture, samples = Capture(0.0), samples_of(INK)
    capture.end_early_if(lambda so_far: len(so_far.strokes()) == 2)
    assert feed(capture, samples[:100], 0.9 + LONG_PAUSE_S - 0.1) is None
    later = [one._replace(arrival_mono=one.arrival_mono + 5) for one in samples[100:]]
    assert feed(capture, [*later, lift(7.01)], 7 + SHORT_PAUSE_S) is None
    assert feed(capture, until_mono=7.02 + SHORT_PAUSE_S).ink_mm == pytest.approx(INK.ink_mm)


def test_a_pause_that_is_under_way_ends_once_the_customer_is_known():
    capture = Capture(0.0)
    assert feed(capture, [*samples_of(INK), lift(2.01)], 4.0) is None
    capture.end_early_if(lambda _: True)
    assert isinstance(feed(capture, until_mono=4.05), Signature)


@pytest.mark.parametrize("known_from_mono", [9.5, -math.inf])
def test_a_stroke_begun_before_the_request_is_left_out(known_from_mono):
    capture = Capture(10.0)
    stale = [PenSample(10 + n / 100, 80 + n, 80, True) for n in range(30)]
    feed(capture, [PenSample(known_from_mono, 80, 80, True), *stale, lift(10.3, near=False)])
    assert not capture.signing
    feed(capture, samples_of(INK, 10.4))
    assert error_mm(capture.finish(), INK) < 1e-6


@pytest.mark.parametrize("opened_mono", [0.4, 1.0], ids=["in a stroke", "in a lift"])
def test_the_later_strokes_of_a_signature_begun_before_the_request_are_left_out(opened_mono):
    capture = Capture(opened_mono)
    assert feed(capture, [*samples_of(INK), lift(2.01)], 4.0) is None
    assert not capture.signing
    feed(capture, samples_of(INK, 4.1))
    assert error_mm(capture.finish(), INK) < 1e-6


def test_a_pen_that_only_rested_may_sign_at_once():
    capture = Capture(10.0)
    resting = [PenSample(9.9 + n / 100, 80 + n % 2 / 10, 80, True) for n in range(30)]
    feed(capture, [*resting, lift(10.2), *samples_of(INK, 10.3)])
    assert error_mm(capture.finish(), INK) < 1e-6


def test_the_previous_samples_ink_that_was_still_on_its_way_is_left_out():
    capture = Capture(10.0)
    feed(capture, [PenSample(10.001, 80, 80, True), PenSample(-math.inf, 80, 80, True)], 10.01)
    feed(capture, [PenSample(10.02, 81, 80, True), lift(10.03), *samples_of(INK, 10.5)])
    assert error_mm(capture.finish(), INK) < 1e-6


def test_finish_is_immediate_when_the_reader_has_kept_up():
    capture = Capture(0.0)
    feed(capture, [*samples_of(INK), lift(2.01)])
    assert error_mm(capture.request_finish(2.05), INK) < 1e-6


@pytest.mark.parametrize("read_so_far", [0, 60, 100])
def test_finish_waits_for_ink_that_a_stall_held_back(read_so_far):
    capture, samples = Capture(0.0), samples_of(INK)
    feed(capture, samples[:read_so_far], read_so_far / 100)
    assert capture.request_finish(2.5) is None
    assert feed(capture, [one._replace(arrival_mono=2.5) for one in samples[read_so_far:]]) is None
    assert feed(capture, until_mono=2.6).ink_mm == pytest.approx(INK.ink_mm)


def test_a_resting_pen_that_sends_nothing_is_still_signing():
    capture = Capture(0.0)
    samples = samples_of(INK)
    feed(capture, samples[:50])
    assert feed(capture, until_mono=3.4) is None
    feed(capture, [one._replace(arrival_mono=one.arrival_mono + 3) for one in samples[50:]])
    signature = capture.finish()
    assert (signature.duration_s, len(signature.strokes())) == (pytest.approx(5), 2)
    assert np.diff(signature.t_s) == pytest.approx(0.01)


def test_ninety_seconds_is_the_limit_for_a_moving_and_for_a_resting_pen():
    moving, resting, within = Capture(0.0), Capture(0.0), Capture(0.0)
    assert feed(moving, samples_of(scribble(90.2))) == faults.TOO_LONG
    assert feed(resting, samples_of(INK), 90.1) == faults.TOO_LONG
    assert isinstance(feed(within, [*samples_of(scribble(89.9)), lift(89.91)], 95), Signature)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_tap_is_too_little_ink(count):
    capture = Capture(0.0)
    feed(capture, samples_of(INK)[:count], 0.1)
    assert capture.finish() == faults.TOO_LITTLE_INK


@pytest.mark.parametrize(("lost", "is_fault"), [(5, False), (15, True)])
def test_one_long_gap_is_a_fault_even_in_a_long_signature(lost, is_fault):
    samples = samples_of(scribble(10))
    capture = Capture(0.0)
    feed(capture, samples[:200] + samples[200 + lost :])
    assert (capture.finish() == faults.SAMPLES_LOST) == is_fault
    assert capture.lost_samples == lost


@pytest.mark.parametrize("at", [0, 100, -1], ids=["before the ink", "in a lift", "after the ink"])
def test_an_overflow_in_the_kernel_is_a_fault(at):
    samples = [lift(0.0), *samples_of(INK, 0.01), lift(2.02)]
    samples[at] = samples[at]._replace(after_overflow=True)
    assert feed(Capture(0.0), samples) == faults.SAMPLES_LOST


@pytest.mark.parametrize("follows_the_pen", [True, False])
def test_a_silence_in_a_lift_is_a_loss_only_on_a_pad_that_follows_the_pen(follows_the_pen):
    ink = replace(INK, x_mm=10 * INK.t_s**3, y_mm=INK.t_s, down=np.abs(INK.t_s - 1) > 0.3)
    samples = samples_of(ink)
    capture = Capture(0.0)
    feed(capture, [*samples[: 80 if follows_the_pen else 72], *samples[120:], lift(2.01, False)])
    assert (capture.finish() == faults.SAMPLES_LOST) == follows_the_pen


@pytest.mark.parametrize("at", [0, 40, -1])
def test_a_damaged_packet_draws_no_spike(at):
    samples = samples_of(INK)
    samples[at] = samples[at]._replace(x_mm=150.0)
    capture = Capture(0.0)
    feed(capture, samples)
    ink = ink_of(capture.finish())
    drawn_mm = np.abs(np.diff(ink.position_mm))[~ink.lifted].sum()
    assert drawn_mm == pytest.approx(INK.ink_mm, rel=0.01)


def test_a_flood_ends_in_a_fault():
    flood = [PenSample(1.0, 0, 0, True)] * (MAX_SAMPLES + 1)
    assert feed(Capture(0.0), flood) == faults.PAD_FLOODING


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.005, 0.005, 0.01, 0.4, 30]),
            st.floats(0, 8),
            st.sampled_from([True, True, True, False]),
            st.none() | st.floats(0, 1),
        ),
        max_size=80,
    )
)
def test_any_input_ends_in_a_signature_within_limits_or_a_fault(rows):
    capture, at_mono = Capture(0.0), 0.0
    for wait_s, x_mm, down, pressure in rows:
        at_mono += wait_s
        feed(capture, [PenSample(at_mono, x_mm, 0, down, pressure)])
    result = capture.finish()
    assert isinstance(result, CaptureFault) or 0.1 <= result.duration_s <= 90
