"""The bounds on recovering known strokes lie near these measured figures. Errors are medians.

Signature              Found / true   Peaks within 20 ms   Error of length   Of peak speed
A stroke every 0.3 s   1.00           100 %                0.2 %             0.7 %
A stroke every 0.13 s  1.00           100 %                6 %               4 %
Cursive signers        1.02           79 %                 16 %              9 %
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.signal import butter, savgol_filter, sosfiltfilt

from paraph.errors import InputError
from paraph.evaluation.manifest import read_manifest
from paraph.models.signature import Signature
from paraph.models.strokes.extraction import extract_strokes
from paraph.models.strokes.lognormal import Strokes
from paraph.simulator.signers import Signer

CORPORA = ("mcyt", "svc2004-task1", "svc2004-task2", "susig-visual")


def drawn(path_mm, down=None, rate_hz=100):
    path_mm = np.asarray(path_mm, complex)
    down = np.ones(len(path_mm), bool) if down is None else down
    return Signature(np.arange(len(path_mm)) / rate_hz, path_mm.real, path_mm.imag, down)


def zigzag(seed, beat_s, log_delay, count=12):
    rng = np.random.default_rng(seed)
    heading = np.cumsum(np.pi + rng.uniform(-1.3, 1.3, count))
    turn = rng.uniform(-1.2, 1.2, count)
    return Strokes(
        length_mm=rng.uniform(5, 20, count),
        command_s=beat_s * (np.cumsum(rng.uniform(0.8, 1.2, count)) - 1),
        log_delay=log_delay + rng.uniform(-0.1, 0.1, count),
        log_spread=rng.uniform(0.15, 0.3, count),
        start_rad=heading - turn / 2,
        end_rad=heading + turn / 2,
    )


def snr_by_scipy(signature, strokes):
    """Against a signal prepared with none of our code: spline, Butterworth, five-point slope."""
    t_s = signature.t_s[signature.down] - signature.t_s[signature.down][0]
    path_mm = (signature.x_mm + 1j * signature.y_mm)[signature.down]
    pad_s = np.arange(round(t_s[-1] * 100) + 1) / 100
    fine_s = np.arange(2 * len(pad_s) - 1) / 200
    fine_mm = CubicSpline(pad_s, np.interp(pad_s, t_s, path_mm))(fine_s)
    smooth_mm = sosfiltfilt(butter(3, 10, fs=200, output="sos"), fine_mm, padlen=len(fine_s) - 1)
    x, y = savgol_filter([smooth_mm.real, smooth_mm.imag], 5, 2, deriv=1, delta=1 / 200)
    error = x + 1j * y - strokes.motion(fine_s).velocity_mm_s.sum(axis=0)
    return 10 * np.log10((x**2 + y**2).sum() / (np.abs(error) ** 2).sum())


def assert_sound(signature):
    extraction = extract_strokes(signature)
    assert 1 <= len(extraction.strokes) <= max(15 * extraction.t_s[-1], 1)
    assert np.isfinite([*vars(extraction.strokes).values()]).all()
    assert np.isfinite(extraction.snr_db)
    assert (np.diff(extraction.peaks[:, 0]) > -1e-9).all()
    assert (extraction.peaks[:, 1] > 0).all()
    return extraction


@pytest.mark.parametrize("seed", range(5))
def test_it_recovers_all_six_parameters_of_slow_strokes(seed):
    truth = zigzag(seed, beat_s=0.3, log_delay=-1.1)  # so slow that smoothing leaves them whole
    found = extract_strokes(drawn(truth.path_mm(np.arange(0, 4.6, 0.01)))).strokes
    assert len(found) == len(truth)
    assert found.length_mm == pytest.approx(truth.length_mm, rel=0.05)
    assert found.peak_s == pytest.approx(truth.peak_s, abs=0.005)
    for name, tolerance in [("command_s", 0.03), ("log_delay", 0.08), ("log_spread", 0.02)]:
        assert np.median(np.abs(getattr(found, name) - getattr(truth, name))) < tolerance
    for name in ("start_rad", "end_rad"):
        missed = np.angle(np.exp(1j * (getattr(found, name) - getattr(truth, name))))
        assert np.abs(missed).max() < 0.15


@pytest.mark.parametrize("seed", range(5))
def test_it_recovers_overlapping_strokes_at_the_pace_of_handwriting(seed):
    truth = zigzag(seed, beat_s=0.13, log_delay=-1.7)
    found = extract_strokes(drawn(truth.path_mm(np.arange(0, 2.1, 0.01)))).strokes
    assert len(found) == len(truth)
    assert found.peak_s == pytest.approx(truth.peak_s, abs=0.02)
    assert np.median(np.abs(found.length_mm / truth.length_mm - 1)) < 0.1


def test_it_finds_most_strokes_of_cursive_signers_whose_loops_show_no_bump():
    hits, counts = [], []
    for signer in map(Signer, range(20)):
        truth, found = signer.strokes(0), extract_strokes(signer.sign(0)).strokes
        hits.extend(np.abs(truth.peak_s[:, None] - found.peak_s).min(axis=1) < 0.02)
        counts.append(len(found) / len(truth))
    assert np.mean(hits) > 0.75
    assert np.mean(counts) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_the_snr_holds_against_an_independently_prepared_signal(seed):
    signature = Signer(seed).sign(0)
    extraction = extract_strokes(signature)
    assert extraction.snr_db > 27
    assert snr_by_scipy(signature, extraction.strokes) == pytest.approx(extraction.snr_db, abs=0.5)


def test_it_is_deterministic():
    first, second = (extract_strokes(Signer(1).forge(0)) for _ in range(2))
    np.testing.assert_array_equal(first.peaks, second.peaks)


@pytest.mark.parametrize("unit", [1e-4, 500.0])
def test_units_origin_and_rotation_do_not_matter(unit):
    signature = Signer(2).sign(0)
    path = (signature.x_mm + 1j * signature.y_mm + 70) * unit * np.exp(0.8j)
    moved = replace(signature, t_s=signature.t_s + 1000, x_mm=path.real, y_mm=path.imag)
    expected = extract_strokes(signature).peaks * (1, unit)
    np.testing.assert_allclose(extract_strokes(moved).peaks, expected, rtol=1e-3, atol=1e-6)


STEPS = np.arange(300)
NOISE = np.random.default_rng(0).normal(size=(4000, 2)) @ (1, 1j)
ODD_INK = {
    "a line at constant speed": drawn(STEPS * 0.3),
    "circles at constant speed": drawn(10 * np.exp(0.2j * STEPS)),
    "a rest, then one jump": drawn(STEPS > 250),
    "a line, then a long rest": drawn(np.minimum(np.arange(3900), 30)),
    "a resting pen's jitter": drawn(NOISE[:300].round() * 0.01),
    "a flicker between two points": drawn(STEPS % 2),
    "dots": drawn(STEPS // 20 * 5 + NOISE[:300] * 0.01, down=STEPS % 20 < 3),
    "a tick": drawn(STEPS[:12]),
    "a 40 s scribble": drawn(np.cumsum(NOISE)),
    "a slow pad": drawn(np.cumsum(NOISE[:40]), rate_hz=5),
}


@pytest.mark.parametrize("name", ODD_INK)
def test_odd_ink_gives_sound_strokes(name):
    assert assert_sound(ODD_INK[name]).snr_db > 0


@pytest.mark.parametrize(
    ("signature", "code"),
    [
        (drawn([]), "too_little_ink"),
        (drawn(np.ones(200)), "too_little_ink"),
        (drawn(STEPS * 1e-200), "too_little_ink"),
        (drawn(np.arange(9100)), "too_long"),
    ],
)
def test_what_has_no_strokes_is_refused(signature, code):
    with pytest.raises(InputError) as refusal:
        extract_strokes(signature)
    assert refusal.value.code == code


SAMPLE = st.tuples(
    st.sampled_from([0.0, 0.001, 0.01, 0.01, 0.01, 0.03, 0.4]),
    st.complex_numbers(max_magnitude=1e6),
    st.sampled_from([True, True, True, True, False]),
)


@given(st.lists(SAMPLE, min_size=25, max_size=80))
def test_any_samples_give_sound_strokes_or_a_refusal(samples):
    step_s, path, down = (np.array(column) for column in zip(*samples, strict=True))
    try:
        assert_sound(Signature(np.cumsum(step_s), path.real, path.imag, down))
    except InputError as refusal:
        assert refusal.code == "too_little_ink"  # noqa: PT017


@pytest.mark.parametrize("corpus", CORPORA)
def test_real_signatures_are_explained_to_27_db(data, corpus):
    genuine = [entry for entry in read_manifest(data / corpus / "manifest.csv") if entry.genuine]
    assert np.median([assert_sound(entry.read()).snr_db for entry in genuine[::41]]) >= 27


def test_the_snr_of_real_signatures_holds_against_an_independently_prepared_signal(data):
    signatures = [entry.read() for entry in read_manifest(data / "mcyt/manifest.csv")[::101]]
    extractions = [extract_strokes(signature) for signature in signatures]
    flattery_db = [
        extraction.snr_db - snr_by_scipy(signature, extraction.strokes)
        for signature, extraction in zip(signatures, extractions, strict=True)
    ]
    assert np.median(flattery_db) < 0.2
