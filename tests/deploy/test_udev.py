"""The rules against the drivers' own idea of a pad. The VM runs them under real udev."""

import re
import subprocess

from paraph.drivers.catalogue.products import PRODUCTS
from paraph.drivers.protocols.hid_pen import find_pens
from paraph.drivers.recordings.files import read_recording
from paraph.simulator.report_devices import PEN_DESCRIPTOR, vendor_descriptor
from tests.deploy.installation import DEPLOY

KEYBOARD = bytes.fromhex("0501 0906 a101 0507 1900 2965 1500 2565 7508 9506 8100 c0")
TOUCH_SCREEN = bytes.fromhex("050d 0904 a101 0922 a102 0942 7501 9508 8102 c0 c0 0501 0902 a101 c0")


def has_pen(descriptor):
    command = [DEPLOY / "udev/paraph-has-pen", "/dev/stdin"]
    return subprocess.run(command, input=descriptor).returncode == 0


def test_each_product_that_only_its_id_reveals_has_a_rule():
    rules = (DEPLOY / "udev/70-paraph.rules").read_text()
    pattern = r'^ATTRS{idVendor}=="(\S+)",(?: ATTRS{idProduct}=="(\S+)",)? GOTO'
    covered = [
        f"({vendor}):({product or '.*'})" for vendor, product in re.findall(pattern, rules, re.M)
    ]
    needed = [usb_id for usb_id, one in PRODUCTS.items() if one.model not in ("", "hid-pen")]
    assert [usb_id for usb_id in needed if not re.fullmatch("|".join(covered), usb_id)] == []


def test_a_pen_is_told_from_the_tills_other_devices():
    assert has_pen(PEN_DESCRIPTOR)
    card_reader = vendor_descriptor({1: 64}, {})
    assert not any(map(has_pen, (KEYBOARD, TOUCH_SCREEN, card_reader, b"")))


def test_each_real_pen_that_the_driver_reads_is_granted(data):
    folder = data / "recordings"
    descriptors = {path.name: path.read_bytes() for path in folder.rglob("*.bin")}
    for path in folder.rglob("*.hid"):
        descriptors[path.name] = read_recording(path).description.descriptor
    pens = {name: descriptor for name, descriptor in descriptors.items() if find_pens(descriptor)}
    assert len(pens) >= 60
    assert [name for name, descriptor in pens.items() if not has_pen(descriptor)] == []
