from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from paraph.errors import InputError
from paraph.models.conditioning import condition
from paraph.models.signature import Channel, Signature
from paraph.simulator.pad_changes import without_hover
from tests.models.marks import drawn


def loops(t_s):
    return 20 * t_s + 8 * np.exp(2j * np.pi * 3 * t_s)


@pytest.mark.parametrize("rate_hz", [50, 100, 133, 250])
def test_every_pad_rate_gives_the_same_trace(rate_hz):
    trace = condition(drawn(loops, rate_hz=rate_hz))
    assert np.abs(trace.position_mm - loops(np.arange(201) / 100)).max() < 0.25


def test_the_filter_is_a_butterworth_run_both_ways():
    rough = drawn(lambda t_s: loops(t_s) + np.sin(2 * np.pi * 13 * t_s), rate_hz=1000)
    expected = signal.sosfiltfilt(signal.butter(3, 15, fs=1000, output="sos"), rough.x_mm)[::10]
    assert condition(rough).position_mm.real[20:-20] == pytest.approx(expected[20:-20], abs=0.01)


@pytest.mark.parametrize("clump_s", [0.0156, 0.032])
def test_the_hosts_jitter_leaves_no_mark(clump_s):
    even = drawn(loops, duration_s=100 * clump_s, rate_hz=3 / clump_s)
    stamped = replace(even, t_s=np.ceil(even.t_s / clump_s - 1e-9) * clump_s)
    assert condition(stamped).position_mm == pytest.approx(condition(even).position_mm, abs=0.01)


def test_lost_samples_keep_their_time():
    whole = drawn(loops)
    kept = np.arange(201) % 40 != 20
    lossy = replace(whole, **{name: held[kept] for name, held in whole.columns().items()})
    assert np.abs(condition(lossy).position_mm - condition(whole).position_mm).max() < 0.15


def test_times_that_are_really_uneven_are_believed():
    t_s = np.concatenate([np.arange(0, 1, 0.03), np.arange(1, 2.001, 0.01)])
    uneven = Signature(t_s, loops(t_s).real, loops(t_s).imag, np.ones(len(t_s), bool))
    assert np.abs(condition(uneven).position_mm - loops(np.arange(201) / 100)).max() < 0.5


def test_hover_makes_no_difference(signer):
    signature = signer.sign(0)
    assert len(without_hover(signature).t_s) < len(signature.t_s)
    assert (
        condition(without_hover(signature)).position_mm == condition(signature).position_mm
    ).all()


def test_a_long_lift_is_shortened_and_has_no_pressure():
    signature = drawn(loops, duration_s=3, pressure=np.linspace(0.4, 0.6, 301))
    trace = condition(replace(signature, down=np.abs(signature.t_s - 1.5) > 0.499))
    assert len(trace.down) == 231
    assert (~trace.down).sum() == 29
    assert trace.channels[Channel.PRESSURE][115] == pytest.approx(0, abs=0.01)


def test_a_constant_channel_is_dropped():
    assert not condition(drawn(loops, pressure=np.full(201, 0.5))).channels


@pytest.mark.parametrize(
    ("signature", "code"),
    [
        (drawn(loops, duration_s=91), "too_long"),
        (drawn(loops, duration_s=0.05), "too_little_ink"),
        (drawn(np.zeros_like), "too_little_ink"),
        (replace(drawn(loops), down=np.zeros(201, bool)), "too_little_ink"),
    ],
)
def test_what_cannot_be_judged_is_refused_by_name(signature, code):
    with pytest.raises(InputError) as refusal:
        condition(signature)
    assert refusal.value.code == code
