"""libusb queues nothing, so its transport must notice its own stalls."""

from types import SimpleNamespace

import pytest
import usb.core

from paraph.drivers.transports import usb_hid


@pytest.mark.parametrize(
    ("stall_s", "sent", "expected"),
    [(0.1, b"pen", [b"pen"]), (1.0, b"pen", [b"", b"pen"]), (1.0, None, [])],
    ids=["brief", "long", "long, but with nothing to lose"],
)
def test_a_report_that_waited_through_a_stall_marks_a_loss(monkeypatch, stall_s, sent, expected):
    def read(*_):
        if sent is None:
            raise usb.core.USBTimeoutError("nothing came")
        return sent

    clock = SimpleNamespace(monotonic=lambda: 10.0)
    monkeypatch.setattr(usb_hid, "time", clock)
    monkeypatch.setattr(usb.core, "find", lambda **_: object())
    monkeypatch.setattr(usb_hid.UsbHid, "_claim", lambda _: None)
    connection = usb_hid.UsbHid("/dev/bus/usb/001/002")
    connection._endpoint = SimpleNamespace(read=read, wMaxPacketSize=64)
    clock.monotonic = lambda: 10.0 + stall_s
    assert [chunk.data for chunk in connection.read(0.05)] == expected
