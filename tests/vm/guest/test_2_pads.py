"""Each way to a pad, through the kernel's drivers, udev's rules and the unit's sandbox."""

import base64
import csv
import os
import signal
import subprocess
import time
from pathlib import Path

import jwt
import pytest

from paraph.daemon.pad_input import PROMPT_PAUSE_S
from paraph.drivers.formats.picture import encode_png
from paraph.drivers.reader import probe
from paraph.drivers.screen.drawing import draw_screen
from paraph.drivers.settings import PadSettings
from paraph.drivers.transports import HIDRAW_QUEUE_REPORTS
from paraph.simulator.bench import through_pad
from paraph.simulator.buttons import tap
from tests.rig import wait_for
from tests.vm.guest import pads
from tests.vm.guest.box import SIGNER
from tests.vm.guest.pads import FtdiPad, SerialGadgetPad, TouchScreen, UhidPad, UsbPad
from tests.vm.guest.system import qemu, run, unit_property

AS_DAEMON = "runuser -u paraph --"

# Those that need no [pad] come first, which saves restarts.
TRANSPORTS = {
    "hidraw": (UhidPad("hid-pen"), {}),
    "pyusb": (UsbPad("wacom-stu"), {}),
    "evdev": (UhidPad("hid-pen"), {"model": "evdev"}),
    "serial": (SerialGadgetPad("wacom-v"), {"model": "wacom-v", "usb_id": SerialGadgetPad.USB_ID}),
}
# No DTU or Bamboo: the kernel's wacom driver crashes on one that lacks its real descriptor.
FURTHER_PADS = [
    FtdiPad("topaz"),
    *map(UsbPad, ("wacom-intuos", "signotec-delta", "topaz-hsb", "epad")),
]


@pytest.fixture(autouse=True)
def no_pad_left(box):
    yield
    box.client.wait_status("unavailable", reason="pad_absent")


@pytest.mark.parametrize("pad", FURTHER_PADS, ids=lambda pad: pad.model)
def test_a_known_pad_is_found_and_verifies_a_customer_from_another(box, regular, pad):
    box.configure_pad()
    with pad:
        box.wait_for_pad(pad)
        box.assert_accepts(regular)


def test_an_stu_inks_only_while_a_signature_is_wanted(box, regular):
    box.configure_pad()
    with UsbPad("wacom-stu") as pad:
        box.wait_for_pad(pad)
        assert not pad.device.inking
        request_id = box.begin_verify(regular)
        assert pad.device.inking
        pad.play(SIGNER.sign(0), share=0.3)
        assert pad.device.inked
        box.client.ask("cancel", target=request_id)
        wait_for(lambda: not (pad.device.inking or pad.device.inked), "a clear screen")


def test_an_stu_shows_the_prompt_and_obeys_its_buttons(box):
    box.configure_pad()
    client, prompt = box.client, "Total 12,50 € سلام हस्ताक्षर 合計"
    with UsbPad("wacom-stu") as pad:
        box.wait_for_pad(pad)
        wanted = draw_screen(pad.device.display, PadSettings(), prompt).bitmap

        def await_prompt(since):
            client.wait("progress", since, step="waiting")
            assert pad.device.screen.tobytes() == wanted

        since = client.mark()
        request_id = client.send("capture", transaction="t", prompt=prompt, image=True)
        await_prompt(since)
        pad.send(tap(pad.device, "ok"))
        pad.play(SIGNER.sign(0), share=0.5)
        since = client.mark()
        pad.send(tap(pad.device, "clear"))
        await_prompt(since)
        pad.play(SIGNER.sign(1))
        pad.send(tap(pad.device, "ok"))
        pressed_mono = time.monotonic()
        answer = client.wait("response/capture", request_id=request_id)
        assert time.monotonic() - pressed_mono < PROMPT_PAUSE_S / 2
        assert answer["outcome"] == "done"
        assert jwt.decode(answer["proof"], options={"verify_signature": False})["prompt_shown"]
        assert base64.b64decode(answer["image"]) == encode_png(
            through_pad("wacom-stu", SIGNER.sign(1))
        )

        since = client.mark()
        request_id = client.send("capture", transaction="t", prompt=prompt)
        await_prompt(since)
        pad.send(tap(pad.device, "cancel"))
        assert client.wait("response/capture", request_id=request_id)["reason"] == "declined"
        wait_for(lambda: pad.device.screen.getextrema() == (255, 255), "a blank screen")
        assert not pad.device.refusals


def test_a_touchscreen_is_refused_by_name(box):
    with TouchScreen("hid-pen"):
        run("udevadm wait --timeout 60 /dev/hidraw0 && udevadm settle")
        [event] = Path("/sys/class/hidraw/hidraw0/device").glob("input/*/event*")
        for path in (f"/dev/input/{event.name}", "/dev/hidraw0"):
            assert "is a touchscreen" in probe(PadSettings(path=path)).message


@pytest.mark.parametrize(
    ("pad", "node"),
    [(UsbPad("hid-pen"), "/dev/hidraw0"), (FtdiPad("topaz"), "/dev/ttyUSB0")],
    ids=["hid-pen", "topaz"],
)
def test_a_pad_is_kept_from_sleep_and_from_modem_manager(box, pad, node):
    box.configure_pad()
    rule = Path("/run/udev/rules.d/60-autosuspend-everything.rules")
    rule.parent.mkdir(exist_ok=True)
    rule.write_text('ACTION=="add", ENV{DEVTYPE}=="usb_device", ATTR{power/control}="auto"\n')
    run("udevadm control --reload")
    with pad:
        box.wait_for_pad(pad)
        rule.unlink()
        assert "ID_MM_DEVICE_IGNORE=1" in run(f"udevadm info {node}")
        folder = Path("/sys" + run(f"udevadm info --query path {node}"))
        usb = next(parent for parent in folder.parents if (parent / "idVendor").exists())
        assert (usb / "power/control").read_text() == "on\n"


def test_without_the_rules_a_pad_is_forbidden(box):
    box.configure_pad()
    mask = "/run/udev/rules.d/70-paraph.rules"
    run(f"mkdir -p /run/udev/rules.d && ln -s /dev/null {mask} && udevadm control --reload")
    with UhidPad("hid-pen") as pad:
        run("udevadm wait --timeout 60 /dev/hidraw0 && udevadm settle")
        box.client.wait_status("unavailable", reason="pad_forbidden")
        run(f"rm {mask} && udevadm control --reload && udevadm trigger --subsystem-match=hidraw")
        box.wait_for_pad(pad)


def test_a_keyboard_stays_closed_to_the_daemon():
    qemu("device_add", driver="usb-kbd", id="keyboard")
    run("udevadm wait --timeout 60 /dev/hidraw0 && udevadm settle")
    nodes = run("find /dev/hidraw* /dev/input /dev/bus/usb -type c").split()
    readable = run(f"{AS_DAEMON} find {' '.join(nodes)} -readable -writable")
    qemu("device_del", id="keyboard")
    assert readable == ""


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_it_enrols_verifies_and_survives_a_replug(box, transport, capsys):
    pad, settings = TRANSPORTS[transport]
    box.configure_pad(**settings)
    with pad:
        box.wait_for_pad(pad, settings.get("model"))
        box.enrol(transport, SIGNER)
        box.assert_rejects_forgery(transport)

        request_id = box.begin_verify(transport)
        pad.play(SIGNER.sign(9), share=0.5)
        pad.unplug()
        answer = box.client.wait("response/verify", request_id=request_id)
        assert (answer["outcome"], answer["reason"]) == ("no_decision", "pad_lost")
        box.client.wait_status("unavailable", reason="pad_absent")

        pad.plug()
        plugged_mono = time.monotonic()
        box.wait_for_pad(pad, settings.get("model"))
        with capsys.disabled():
            print(f"ready {time.monotonic() - plugged_mono:.1f} s after replugging", end=" ")
        box.assert_accepts(transport)


def test_hidraw_keeps_the_oldest_reports_and_drops_the_rest_without_a_sign(pen):
    traffic = pen.device.traffic(SIGNER.sign(0))[:100]
    with Path("/dev/hidraw0").open("rb", buffering=0) as node:
        os.set_blocking(node.fileno(), False)
        pen.send(traffic)
        kept = list(iter(lambda: node.read(4096), None))
    assert kept == [chunk.data for chunk in traffic[:HIDRAW_QUEUE_REPORTS]]


@pytest.mark.parametrize("shares", [(0, 0.4), (0.3, 0.7), (0.6, 1)], ids=str)
def test_a_daemon_that_is_stopped_while_hidraw_overflows_rejects_nobody(box, regular, pen, shares):
    traffic = pen.device.traffic(SIGNER.sign(next(box.attempts)))
    start, stop = (round(share * len(traffic)) for share in shares)
    request_id = box.begin_verify(regular)
    daemon = int(unit_property("paraph", "MainPID"))
    pen.send(traffic[: start + 1])
    os.kill(daemon, signal.SIGSTOP)
    try:
        pen.send(traffic[start + 1 : stop - 1])
    finally:
        os.kill(daemon, signal.SIGCONT)
    pen.send(traffic[stop - 1 :])
    answer = box.client.wait("response/verify", request_id=request_id)
    assert (answer["outcome"], answer["reason"]) == ("no_decision", "samples_lost")


def test_protocol_iv_against_qemus_tablet():
    """That tablet is another's reading of the protocol. It has no tip, so it cannot sign."""
    places = [(1000, 30000), (32767, 32767), (16000, 200), (12345, 23456)]
    pads.plug_adapter("tablet")
    record = (
        f"exec {AS_DAEMON} paraph record --pad wacom-iv --path /dev/ttyUSB0 --seconds 5 /tmp/iv"
    )
    with subprocess.Popen(record, shell=True, stderr=subprocess.PIPE, text=True) as recorder:
        assert "recording CT-0045R,V1.3-5" in recorder.stderr.readline()
        for place in places:
            moves = ({"axis": axis, "value": at} for axis, at in zip("xy", place, strict=True))
            qemu("input-send-event", events=[{"type": "abs", "data": move} for move in moves])
            time.sleep(0.1)
        recorder.communicate()
    pads.unplug_adapter()
    rows = csv.DictReader(run("paraph decode --raw /tmp/iv").splitlines())
    decoded = [(int(row["x"]), int(row["y"])) for row in rows]
    assert decoded[-len(places) :] == [(int(x * 0.1537), int(y * 0.1152)) for x, y in places]
