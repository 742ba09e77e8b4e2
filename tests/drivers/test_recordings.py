import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.drivers.protocols.reports import PadDescription
from paraph.drivers.recordings.files import chunk_line, header_line, read_recording
from paraph.drivers.recordings.playback import segments
from paraph.errors import InputError
from paraph.simulator.report_devices import PEN_DESCRIPTOR

REPORT = bytes.fromhex("02 03 e803 d007 0008 0000 0000 0000")
DESCRIPTOR = f"{len(PEN_DESCRIPTOR)} {PEN_DESCRIPTOR.hex(' ')}"
FILES = {
    "paraph": (
        header_line(PadDescription("hid-pen", descriptor=PEN_DESCRIPTOR)) + chunk_line(0.5, REPORT)
    ).decode(),
    "hid-recorder": (
        f"D: 0\nR: 2 05 0d\nN: touch\nD:1\nR: {DESCRIPTOR}\nN: pen\nI: 3 1209 0001\n"
        f"# a comment\n   that goes on\nD: 0\nE: 0.1 2 02 00\nD: 1\nE: 0.5 14 {REPORT.hex(' ')}\n"
    ),
    "usbhid-dump": (
        f"001:002:001:DESCRIPTOR   0.1\n {PEN_DESCRIPTOR.hex(' ')}\n\n"
        f"001:002:001:STREAM       0.5\n {REPORT.hex(' ')}\n"
    ),
    "evemu": (
        "N: pen\nA: 00 0 16000 0 0 100\nA: 01 0 12000 0 0 100\nA: 18 0 4095 0 0 0\n"
        "E: 0.5 0003 0000 1000\nE: 0.5 0003 0001 2000\nE: 0.5 0003 0018 2048\n"
        "E: 0.5 0001 014a 0001\t# BTN_TOUCH\nE: 0.5 0000 0000 0000\n"
    ),
}


def read(folder, text):
    path = folder / "recording"
    path.write_bytes(text.encode())
    return [sample for segment in segments(read_recording(path)) for sample in segment.samples]


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_each_kind_of_recording_gives_the_same_sample(tmp_path, kind, start, newline):
    (sample,) = read(tmp_path, start + FILES[kind].replace("\n", newline))
    assert sample[:5] == pytest.approx((0.5, 10, 100, True, 0.5), abs=0.001)


def test_a_recording_cut_off_in_its_last_line_keeps_the_rest(tmp_path):
    assert len(read(tmp_path, FILES["paraph"] + '[0.6,"020')) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"paraph_recording":2,"anything":"else"}\n', "version 2 needs a newer paraph"),
        ('{"paraph_recording":1,"pad":{"model":"quill"}}\n', "quill"),
        pytest.param('{"paraph_recording":1,"a":' + "[" * 200_000, "nested", id="nested"),
        ("t,x,y\n0,1,2\n", "no recording"),
        (FILES["hid-recorder"] + "E: nan 1 00\n", "time"),
        (FILES["hid-recorder"] + "E: 0.6 1 zz\n", "damaged"),
        (FILES["hid-recorder"].replace("1209 0001", "056a 00a9"), "STU-541"),
        ("000:STREAM 0.5\n 01 02\n", "descriptor.txt"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)


def test_an_unknown_device_without_a_standard_pen_is_named_as_unsupported(tmp_path):
    vendors_own = "05 0d 09 01 a1 01 85 02 06 00 ff 09 01 75 08 95 08 81 02 c0"
    path = tmp_path / "recording"
    path.write_text(f"R: 20 {vendors_own}\nN: Quill\nI: 3 1209 0002\nE: 0.5 9 02{' 11' * 8}\n")
    recording = read_recording(path)
    assert not list(recording.reports())
    assert "the Quill (1209:0002) is unsupported" in recording.why_no_reports()


@given(
    st.sampled_from(list(FILES.values())), st.floats(0, 1), st.text("019af:-e. \nDERI", max_size=6)
)
def test_damage_gives_samples_or_an_input_error(tmp_path_factory, text, place, damage):
    at = round(place * len(text))
    try:
        samples = read(tmp_path_factory.mktemp("damaged"), text[:at] + damage + text[at + 2 :])
    except InputError:
        return
    assert len(samples) <= 2
