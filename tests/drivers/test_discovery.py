import errno

import msgspec
import pytest

from paraph.drivers.catalogue.discovery import choose
from paraph.drivers.catalogue.profiles import Transport
from paraph.drivers.catalogue.udev import Node
from paraph.drivers.connect import explain
from paraph.drivers.reader import probe
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadError, PadFault
from paraph.simulator.report_devices import PEN_DESCRIPTOR, vendor_descriptor
from tests.deploy.test_udev import TOUCH_SCREEN

MOUSE_WITH_PRESSURE = PEN_DESCRIPTOR.replace(
    bytes.fromhex("050d 0902 a101 8502 0920 a100"),
    bytes.fromhex("0501 0902 a101 8502 0901 a100 050d"),
)


def device(usb_id, *nodes, serial=""):
    """A USB device's own node, and one more for each interface."""
    transports = {"hidraw": Transport.HIDRAW, "event": Transport.EVDEV, "tty": Transport.SERIAL}
    identity = {"usb_id": usb_id, "serial": serial, "device": usb_id + serial}
    return [Node(Transport.USB, f"usb-{usb_id}{serial}", **identity)] + [
        Node(transports[path[:-1]], path, descriptor=descriptor, interface=interface, **identity)
        for interface, (path, descriptor) in enumerate(nodes)
    ]


KEYBOARD = device("046d:c31c", ("hidraw0", b"\x05\x01\x09\x06"))
ADAPTER = device("0403:6001", ("tty0", b""), serial="A50285BI")
TOPAZ = device("0403:6001", ("tty1", b""), serial="TOPAZBSB")
STU = device("056a:00a8")
TABLET = device(
    "28bd:0906", ("hidraw1", MOUSE_WITH_PRESSURE), ("hidraw2", PEN_DESCRIPTOR), ("event3", b"")
)
DTU = device("056a:00fb", ("hidraw4", b""), ("event4", b""))
BAMBOO = device(
    "056a:00de",
    ("hidraw7", vendor_descriptor({2: 64}, {})),
    ("hidraw8", vendor_descriptor({2: 10}, {})),
)
GRAPHIRE = device("056a:0010", ("hidraw5", b""), ("event5", b""))
MTE_450 = device("056a:0065", ("hidraw6", b""), ("event6", b""))


@pytest.mark.parametrize(
    ("settings", "nodes", "model", "path"),
    [
        ({}, STU, "wacom-stu", "usb-056a:00a8"),
        ({}, TABLET, "hid-pen", "hidraw2"),
        ({}, DTU, "wacom-dtu-1031", "hidraw4"),
        ({}, BAMBOO, "wacom-bamboo", "hidraw8"),
        ({}, GRAPHIRE, "evdev", "event5"),
        ({}, TOPAZ, "topaz", "tty1"),
        ({}, MTE_450, "evdev", "event6"),
        ({}, device("06a8:0057", ("hidraw6", b"")), "topaz-hsb", "hidraw6"),
        ({}, device("04df:0012", ("hidraw6", b"")), "epad", "hidraw6"),
        ({"model": "Wacom-STU"}, STU + TABLET, "wacom-stu", "usb-056a:00a8"),
        ({}, STU + device("056a:00a9"), "wacom-stu", "usb-056a:00a8"),
        ({"model": "topaz-color"}, TOPAZ, "topaz-color", "tty1"),
        ({"model": "evdev"}, TABLET, "evdev", "event3"),
        ({"model": "wacom-stu"}, STU + TABLET, "wacom-stu", "usb-056a:00a8"),
        ({"usb_id": "056A:00FB"}, STU + DTU, "wacom-dtu-1031", "hidraw4"),
        ({"serial": "B"}, STU + device("056a:00a8", serial="B"), "wacom-stu", "usb-056a:00a8B"),
        ({"model": "wacom-v", "serial": "A50285BI"}, TOPAZ, "wacom-v", "tty0"),
        ({"model": "wacom-stu", "serial": "A50285BI"}, [], "wacom-stu", "tty0"),
        (
            {"model": "wacom-intuos", "usb_id": "056a:0010"},
            GRAPHIRE,
            "wacom-intuos",
            "usb-056a:0010",
        ),
    ],
)
def test_the_pad_is_chosen_by_identity(settings, nodes, model, path):
    found = choose(PadSettings(**settings), KEYBOARD + ADAPTER + nodes)
    assert (found.model, found.node.path) == (model, path)


@pytest.mark.parametrize(
    ("settings", "nodes", "fault", "words"),
    [
        ({}, [], PadFault.ABSENT, "plug one in"),
        ({"model": "wacom-v"}, [], PadFault.ABSENT, "path or serial"),
        ({"model": "wacom-v", "usb_id": "0403:6001"}, [], PadFault.ABSENT, "path or serial"),
        ({"model": "wacom-stu", "usb_id": "0403:6001"}, [], PadFault.ABSENT, "wacom-stu"),
        ({"model": "topaz"}, STU, PadFault.ABSENT, "topaz"),
        ({}, STU + DTU, PadFault.AMBIGUOUS, "usb_id"),
        ({}, device("056a:00a9"), PadFault.UNSUPPORTED, "STU-541"),
        (
            {"model": "wacom-stu", "usb_id": "056a:00a9"},
            device("056a:00a9"),
            PadFault.UNSUPPORTED,
            "TLS",
        ),
        ({"model": "topaz"}, device("06a8:0042", ("hidraw6", b"")), PadFault.UNSUPPORTED, "HSB"),
        ({"model": "topaz-hsb"}, TOPAZ, PadFault.ABSENT, "topaz-hsb"),
        ({"model": "wacom-bamboo"}, MTE_450, PadFault.ABSENT, "wacom-bamboo"),
        ({}, MTE_450[:2], PadFault.UNSUPPORTED, "MTE-450"),
        ({}, device("056a:00fb"), PadFault.NOT_RESPONDING, "no hidraw node"),
    ],
)
def test_each_reason_for_having_no_pad_is_named(settings, nodes, fault, words):
    with pytest.raises(PadError, match=words) as refused:
        choose(PadSettings(**settings), KEYBOARD + ADAPTER + nodes)
    assert refused.value.fault is fault


@pytest.mark.parametrize("model", [None, "evdev", "hid-pen"])
@pytest.mark.parametrize(
    "node",
    [
        Node(Transport.EVDEV, "event1", is_touch=True),
        Node(Transport.HIDRAW, "hidraw1", descriptor=TOUCH_SCREEN),
    ],
)
def test_a_touchscreen_is_refused_by_name(node, model):
    with pytest.raises(PadError, match="is a touchscreen"):
        choose(PadSettings(model=model, path=node.path), [node])


def test_a_permission_error_names_the_udev_rules():
    error = explain(OSError(errno.EACCES, "denied"), "/dev/hidraw0")
    assert error.fault is PadFault.FORBIDDEN
    assert "udev" in error.message


def test_a_path_that_is_missing_or_no_device(tmp_path):
    assert (
        probe(PadSettings(model="wacom-v", path=str(tmp_path / "gone"))).reason is PadFault.ABSENT
    )
    assert probe(PadSettings(model="wacom-v", path=str(tmp_path))).reason is PadFault.UNSUPPORTED


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"model": "wacom-6"}, "wacom-v"),
        ({"modle": "topaz"}, "modle"),
        ({"model": "recording"}, "path"),
        ({"usb_id": "56a"}, "usb_id"),
        ({"width_mm": 100}, "height_mm"),
    ],
)
def test_bad_settings_are_named(table, named):
    with pytest.raises(msgspec.ValidationError, match=named):
        msgspec.convert(table, PadSettings)
