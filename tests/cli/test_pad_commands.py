"""`simulate`, `record`, `decode` and `pads`."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from paraph.drivers.connect import open_pad
from paraph.drivers.formats import read_signature, write_signature
from paraph.drivers.screen.drawing import draw_screen
from paraph.drivers.settings import PadSettings
from tests.drivers.ink import error_mm, scribble
from tests.rig import wait_for

INK = scribble(0.6)


@pytest.fixture
def start():
    started = []

    def run(*arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [sys.executable, "-m", "paraph.cli", *map(str, arguments)]
        started.append(subprocess.Popen(command, text=True, bufsize=1, **pipes))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        with process:
            pass


def tell(simulator, line):
    print(line, file=simulator.stdin)
    return simulator.stdout.readline().strip()


def test_a_file_is_played_recorded_decoded_and_played_again(start, invoke, tmp_path):
    link, recording, signature = tmp_path / "pad", tmp_path / "pad.jsonl", tmp_path / "a b.csv"
    write_signature(signature, INK)
    simulator = start("simulate", "--pad", "wacom-stu", "--link", link, "--clump-ms", 16)
    assert simulator.stdout.readline() == "ready\n"
    recorder = start("record", recording, "--pad", "wacom-stu", "--path", link)
    assert "recording STU-540" in recorder.stderr.readline()

    assert tell(simulator, signature) == "played"
    recorder.terminate()

    assert recorder.wait(30) == 0
    assert recording.stat().st_mode & 0o777 == 0o600
    (tmp_path / "decoded.csv").write_text(invoke("decode", recording).out)
    decoded = read_signature(tmp_path / "decoded.csv")
    assert decoded.ink_mm == pytest.approx(INK.ink_mm, rel=0.02)
    assert error_mm(decoded, INK) < 3
    header, *rows = invoke("decode", "--raw", recording).out.splitlines()
    assert header == "t,x,y,pressure"
    assert np.loadtxt(rows, delimiter=",", usecols=3, dtype=int).max() == pytest.approx(820, abs=5)

    refused = invoke("record", recording, "--pad", "wacom-stu", "--path", link)
    assert (refused.code, "exists" in refused.err) == (2, True)
    assert tell(simulator, recording) == "played"


def test_a_simulated_stu_keeps_its_screen_in_a_file_and_taps_its_buttons(start, tmp_path):
    link, png = tmp_path / "pad", tmp_path / "screen.png"
    options = "--pad", "wacom-stu", "--stu", 430, "--rotation", 90, "--screen", png
    simulator = start("simulate", *options, "--link", link)
    assert simulator.stdout.readline() == "ready\n"
    settings = PadSettings(model="wacom-stu", path=str(link), rotation=90)
    pad = open_pad(settings)
    with closing(pad.connection):
        screen = draw_screen(pad.display, settings, "Total 12.50")
        pad.show(screen, lambda: True)
        upright = Image.frombytes("1", (320, 200), screen.bitmap).rotate(-90, expand=True)
        wait_for(lambda: Image.open(png).tobytes() == upright.tobytes(), "the picture")

        assert tell(simulator, ":clear") == "pressed"
        contact = next(sample for sample in pad.decode(pad.connection.read(1)) if sample.down)
        assert screen.layout.button_at(contact.x_mm, contact.y_mm) == "clear"


def test_the_simulator_outlives_a_bad_file_and_cleans_up(start, tmp_path):
    link = tmp_path / "pad"
    simulator = start("simulate", "--pad", "topaz", "--link", link)
    assert simulator.stdout.readline() == "ready\n"
    assert tell(simulator, tmp_path / "missing.csv") == "failed"
    assert (tell(simulator, ":unplug"), link.is_symlink()) == ("unplugged", False)
    assert (tell(simulator, ":plug"), link.is_char_device()) == ("ready", True)
    assert (tell(simulator, ":off"), tell(simulator, ":on")) == ("off", "on")
    simulator.stdin.close()
    assert simulator.wait(30) == 2
    assert "missing.csv" in simulator.stderr.read()
    assert not link.is_symlink()


def test_the_simulator_never_replaces_a_file(start, tmp_path):
    (precious := tmp_path / "notes").write_text("keep")
    assert start("simulate", "--pad", "topaz", "--link", precious).wait(30) == 2
    assert precious.read_text() == "keep"


def test_an_unknown_model_lists_the_known_ones(invoke, tmp_path):
    result = invoke("decode", "--pad", "quill", tmp_path / "any")
    assert (result.code, "wacom-stu" in result.err) == (2, True)


def test_recording_without_a_pad_fails_and_writes_nothing(invoke, tmp_path):
    result = invoke("record", tmp_path / "out", "--pad", "topaz", "--path", tmp_path / "gone")
    assert (result.code, "plug the pad in" in result.err) == (1, True)
    assert not (tmp_path / "out").exists()


def test_a_mouse_mode_recording_gives_no_rows_and_says_why(invoke, data):
    result = invoke("decode", "--raw", *data.glob("recordings/hid-devices/wacom/*Intuos2*"))
    assert (result.code, result.out, "mode" in result.err) == (0, "t,x,y,pressure\n", True)


def test_pads_lists_what_is_there_or_says_that_nothing_is(invoke):
    result = invoke("pads", "--json")
    assert result.code == 0
    assert all("usb_id" in row for row in result.objects)
    assert bool(result.objects) != ("no pad" in result.err)
