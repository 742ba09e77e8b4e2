import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.drivers.capture.samples import PenSample
from paraph.drivers.capture.timing import rebuild_clock
from paraph.drivers.protocols.reports import PenReport, Sampler, Scale
from tests.drivers.ink import samples_of, scribble

INK = scribble(3, rate_hz=200)
SAMPLES = samples_of(INK)


def arriving(arrivals_mono, samples=SAMPLES):
    return [one._replace(arrival_mono=at) for one, at in zip(samples, arrivals_mono, strict=True)]


def stalled(from_s, until_s):
    return np.where((INK.t_s > from_s) & (INK.t_s < until_s), until_s, INK.t_s)


@pytest.mark.parametrize(
    "arrivals_mono",
    [
        np.ceil(INK.t_s / 0.004) * 0.004,
        np.maximum.accumulate(INK.t_s + np.random.default_rng(0).exponential(0.003, len(INK.t_s))),
        stalled(-1, 0.6),
        stalled(0.4, 0.9),
        stalled(1.2, 1.9),
        stalled(2.6, 3.4),
    ],
    ids=["usb poll", "busy", "stall at the start", "in a stroke", "over a lift", "at the end"],
)
def test_delays_neither_bend_the_clock_nor_count_as_loss(arrivals_mono):
    timeline = rebuild_clock(arriving(arrivals_mono))
    assert np.ptp(timeline.t_mono - INK.t_s) < 0.002
    assert timeline.lost.sum() == 0


def test_lost_samples_are_counted_where_they_were_lost():
    kept = np.delete(np.arange(len(SAMPLES)), [50, 120, 121, 122, 400])
    timeline = rebuild_clock([SAMPLES[index] for index in kept])
    assert timeline.lost.tolist() == (np.diff(kept) - 1).tolist()
    assert timeline.t_mono == pytest.approx(INK.t_s[kept], abs=1e-4)


def test_losing_every_fourth_sample_does_not_pass_for_a_slower_pad():
    timeline = rebuild_clock([one for index, one in enumerate(SAMPLES) if index % 4 != 3])
    assert timeline.period_s == pytest.approx(0.005, rel=0.03)
    assert timeline.lost.sum() > 120


def test_a_queue_that_overflowed_in_a_stall_is_a_loss():
    kept = np.r_[0:83, 160 : len(SAMPLES)]
    samples = arriving(stalled(0.1, 0.8))
    assert rebuild_clock([samples[index] for index in kept]).lost[82] == pytest.approx(77, abs=2)


def test_a_silent_rest_keeps_its_time_and_is_no_loss():
    arrivals_mono = INK.t_s + 2.0 * (INK.t_s > 0.7)
    timeline = rebuild_clock(arriving(arrivals_mono))
    assert timeline.t_mono == pytest.approx(arrivals_mono, abs=1e-4)
    assert timeline.lost.sum() == 0


def counted(ticks, arrivals_mono, sequence=None):
    sampler, scale = Sampler(), Scale(9999, 9999, 100, 100)
    numbers = [None] * len(ticks) if sequence is None else sequence
    return [
        sampler.sample(
            PenReport(
                scale,
                round(one.x_mm * 100),
                round(one.y_mm * 100),
                one.down,
                None,
                None,
                tick % 65536,
                number,
            ),
            at,
        )
        for one, tick, number, at in zip(SAMPLES, ticks, numbers, arrivals_mono, strict=True)
    ]


@pytest.mark.parametrize("tick_s", [0.0001, 0.001, 0.005])
def test_a_counter_of_any_unit_is_unwrapped_and_calibrated(tick_s):
    slots = np.arange(len(SAMPLES))
    t_s = (slots + 2 * (slots // 50)) * 0.005  # hiccups, which clumps would hide
    ticks = (65400 + np.rint(t_s / tick_s)).astype(int).tolist()
    timeline = rebuild_clock(counted(ticks, np.ceil(t_s / 0.048) * 0.048))
    assert np.ptp(timeline.t_mono - t_s) < 0.003


@pytest.mark.parametrize("trouble", ["restarts", "stops", "wraps unseen", "is always zero"])
def test_a_counter_that_fails_while_the_pen_is_away(trouble):
    later = INK.t_s > 1.5
    t_s = INK.t_s + later * (7.0 if trouble == "wraps unseen" else 0.8)
    ticks = {
        "restarts": np.where(later, INK.t_s - 1.5, INK.t_s),
        "stops": INK.t_s,
        "wraps unseen": t_s,
        "is always zero": 0 * t_s,
    }[trouble]
    timeline = rebuild_clock(counted(np.rint(ticks * 1e4).astype(int).tolist(), t_s))
    assert timeline.t_mono == pytest.approx(t_s, abs=0.001)


def test_a_sequence_number_counts_losses_that_the_ink_does_not_show():
    samples = [PenSample(n * 0.005, 1, 1, True, sequence=n) for n in range(100) if n not in (7, 8)]
    assert rebuild_clock(samples).lost.sum() == 2


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1e-4, 0.004, 0.008, 0.3, 9.0]),
            st.floats(0, 100),
            st.booleans(),
            st.sampled_from([0, 1, 1, 1, 1, 50, 65535]),
        ),
        min_size=1,
        max_size=60,
    ),
    st.booleans(),
)
def test_any_arrivals_give_finite_times_in_order(rows, with_counters):
    samples, at_mono, count = [], 0.0, 0
    for wait_s, x_mm, down, step in rows:
        at_mono, count = at_mono + wait_s, count + step
        counter = count if with_counters else None
        samples.append(PenSample(at_mono, x_mm, 0, down, ticks=counter, sequence=counter))
    timeline = rebuild_clock(samples)
    assert np.isfinite(timeline.t_mono).all()
    assert (np.diff(timeline.t_mono) >= 0).all()
    assert timeline.period_s > 0
    assert (timeline.lost >= 0).all()
