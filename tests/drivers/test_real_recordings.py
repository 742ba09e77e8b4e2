"""Traffic from real devices. The expected counts are those published with the recordings."""

from itertools import groupby

import numpy as np
import pytest

from paraph.drivers.recordings.files import read_recording
from paraph.drivers.recordings.playback import recorded_signature, segments


def reports_in(recordings, pattern, model=None):
    (path,) = recordings.glob(pattern)
    recording = read_recording(path, model)
    return [report for report, _ in recording.reports() if report.has_position]


def distinct(rows):
    return [row for row, _ in groupby(rows)]


def kernel_samples(path):
    """Read without our own decoder of input events."""
    state = {"0000": 0, "0001": 0, "0018": 0}
    for line in path.read_text().splitlines():
        if line.startswith("E:"):
            _, _, kind, code, value = line.split()[:5]
            if kind == "0003" and code in state:
                state[code] = int(value)
            elif kind == "0000":
                yield tuple(state.values())


@pytest.mark.parametrize(("device", "count"), [("1000", 1327), ("0c01", 491)])
@pytest.mark.parametrize("suffix", [".hid", "_1.ev"])
def test_decoding_equals_the_kernels(recordings, device, count, suffix):
    stem = f"hid-devices/paired/n-trig_1b96_{device}"
    ours = distinct((one.x, one.y, one.pressure) for one in reports_in(recordings, stem + suffix))
    assert ours == distinct(kernel_samples(recordings / f"{stem}_1.ev"))
    assert len(ours) == count


def test_repeated_usages_are_one_sample(recordings):
    reports = reports_in(recordings, "hid-devices/paired/atmel*.hid")
    assert (len(reports), reports[0].x, reports[0].y) == (503, 3063, 1423)


@pytest.mark.parametrize(
    ("name", "count", "down", "max_pressure"),
    [
        ("pen-ccw-circle", 556, 410, 4926),
        ("pen-light-horizontal", 696, 530, 4626),
        ("pen-strong-vertical", 368, 281, 8191),
        ("pen-two-horizontal-strokes", 647, 391, 8191),
        ("pen-three-vertical-strokes", 838, 315, 6887),
    ],
)
def test_intuos_pro(recordings, name, count, down, max_pressure):
    reports = reports_in(recordings, f"wacom-recordings/pen.{name}.hid")
    assert (len(reports), sum(one.down for one in reports)) == (count, down)
    assert max(one.pressure for one in reports) == max_pressure


@pytest.mark.parametrize(
    ("name", "count", "down"),
    [
        ("DTU1031", 7237, None),
        ("DTU2231", 943, 108),
        ("Bamboo", 3613, 843),
        ("Cintiq", 1870, None),
        ("Intuos3", 506, None),
        ("Intuos4", 2445, None),
        ("Intuos5", 3331, None),
    ],
)
def test_wacoms_fixed_layouts(recordings, name, count, down):
    reports = reports_in(recordings, f"hid-devices/wacom/*{name}*")
    assert len(reports) == count
    assert down in (None, sum(one.down for one in reports))
    scale = reports[0].scale
    assert all(one.x <= scale.max_x and one.y <= scale.max_y for one in reports)
    assert 0 < max(one.pressure for one in reports) <= scale.max_pressure


def test_real_protocol_iv_packets(recordings):
    reports = reports_in(recordings, "snippets/*.bin", "wacom-iv")
    assert [(one.x, one.y, one.pressure, one.down) for one in reports] == [
        (x, y, 0, False) for x, y in [(6585, 2974), (6577, 2971), (6570, 2971), (6562, 2972)]
    ]


WITHOUT_INK = (
    "pen.battery-reporting.hid",
    "touch.single-tap-in-center.hid",
    "Wacom_Intuos2_4x5_056a_0041.hid",
    "KYE_MousePen_i608X_v2/pen_pressure_default_mode.txt",
    "Huion_HS610/pen_pressure_vendor_mode.txt",
)


def test_every_recording_gives_ink_and_no_false_loss_unless_it_has_none(recordings):
    patterns = "**/*.hid", "digimend/*/pen_*.txt", "digimend/*/hid-*.txt"
    paths = [path for pattern in patterns for path in recordings.glob(pattern)]
    assert len(paths) == 36
    for path in paths:
        recording = read_recording(path, "signotec-delta" if "ViewSonic" in str(path) else None)
        every = list(segments(recording))
        contacts = sum(sample.down for segment in every for sample in segment.samples)
        if str(path).endswith(WITHOUT_INK):
            assert contacts == 0, path
            continue
        assert sum(segment.timeline.lost.sum() for segment in every) < 0.01 * contacts, path
        ink = recorded_signature(recording)
        steps_mm = np.hypot(np.diff(ink.x_mm), np.diff(ink.y_mm))[ink.down[1:] & ink.down[:-1]]
        assert 0 < steps_mm.max() < 15, path  # a field read from the wrong bits would leap about


def test_the_clock_rebuilt_from_arrivals_follows_the_dtu_1031s_own(recordings):
    (path,) = recordings.glob("hid-devices/wacom/*DTU1031*")
    recording = read_recording(path)
    errors_s = []
    for counted, blind in zip(
        segments(recording), segments(recording, use_counters=False), strict=True
    ):
        apart_s = blind.timeline.t_mono - [sample.ticks * 0.005 for sample in counted.samples]
        for down, stroke in groupby(enumerate(counted.samples), lambda pair: pair[1].down):
            if down:
                errors_s.append(apart_s[[index for index, _ in stroke]])
    assert sum(map(len, errors_s)) > 4000
    assert max(stroke.std() for stroke in errors_s) < 0.001
