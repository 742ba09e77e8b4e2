"""The web demo in its own process, and a person who signs on its pad in Chromium."""

import base64
import io
import json
import os
import re
import signal
import subprocess
import time
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from paraph.drivers.screen.geometry import Button, ScreenLayout
from paraph.drivers.screen.taps import DOT_S
from paraph.simulator.stu import Stu
from tests.rig.processes import PARAPH, PATIENCE_S, Process

DISPLAY = Stu().display
BUTTONS = ScreenLayout(DISPLAY, 0).buttons
CORNER_MM = 15 + 12j  # Signatures begin here, from the pad's lower left corner.
EVENTS = {
    "mouse": ("mousePressed", "mouseMoved", "mouseReleased"),
    "pen": ("mousePressed", "mouseMoved", "mouseReleased"),
    "touch": ("touchStart", "touchMove", "touchEnd"),
}


class WebDemo(Process):
    def __init__(self, paraph=PARAPH):
        self._paraph = paraph

    def start(self):
        self.process = subprocess.Popen(
            [*self._paraph, "demo", "--web"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.printed = ""
        while "Ctrl-C" not in self.printed:
            self.printed += (line := self.process.stdout.readline())
            assert line, self.process.stderr.read()
        self.url = re.search(r"http://\S+", self.printed)[0]
        self.folder = Path(re.search(r"state +(\S+),", self.printed)[1])

    def interrupt(self):
        """A terminal sends Ctrl-C to the whole group."""
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.communicate(timeout=PATIENCE_S)[1], self.process.returncode


class PageSigner:
    """Writes through Chromium's own input, with the uneven timing of a real pointer."""

    def __init__(self, page, pointer):
        self.page, self.pointer = page, pointer
        target = page.context.new_cdp_session(page).send("Target.getTargetInfo")["targetInfo"]
        self._browser = page.context.browser.new_browser_cdp_session()
        self._session = self._browser.send(
            "Target.attachToTarget", {"targetId": target["targetId"]}
        )
        self._chance, self._ids = np.random.default_rng(7), count(1)

    def start(self, button, instruction):
        self.page.get_by_role("button", name=button, exact=True).click()
        self.await_instruction(instruction)

    def await_instruction(self, text):
        expect(self.page.locator("#instruction")).to_contain_text(text)

    def sign(self, signature):
        """Return how many positions were written: some 40 a second, each with its own time."""
        at_mm = signature.x_mm + 1j * signature.y_mm + CORNER_MM
        x, y = at_mm.real / DISPLAY.size_mm[0], 1 - at_mm.imag / DISPLAY.size_mm[1]
        self._box, start_s = self.page.locator("#pad").bounding_box(), time.time()
        written = 0
        for stroke in signature.strokes():
            inner = range(stroke.start + 1, stroke.stop - 1)
            kept = [
                stroke.start,
                *(i for i in inner if self._chance.random() < 0.4),
                stroke.stop - 1,
            ]
            written += len(kept)
            stages = [0] + [1] * (len(kept) - 1) + [2]
            for stage, i in zip(stages, [*kept, kept[-1]], strict=True):
                time.sleep(max(start_s + signature.t_s[i] - time.time(), 0))
                self._send(stage, x[i], y[i], start_s + signature.t_s[i], signature.pressure[i])
        return written

    def press(self, button):
        time.sleep(DOT_S)
        x, y = np.divide(BUTTONS[Button(button)].centre, DISPLAY.size_px)
        self.touch(x, y)
        self._send(2, x, y, time.time() + 0.03)

    def swipe_up(self):
        self.touch(0.5, 0.7)
        for y in np.linspace(0.7, 0.3, 10):
            time.sleep(0.02)
            self._send(1, 0.5, y, time.time())
        self._send(2, 0.5, 0.3, time.time())

    def touch(self, x, y):
        self._box = self.page.locator("#pad").bounding_box()
        self._send(0, x, y, time.time())

    def screen(self):
        """The picture that the page shows as the pad's screen."""
        address = self.page.evaluate(
            """() => {
              const canvas = document.createElement("canvas");
              [canvas.width, canvas.height] = [800, 480];
              canvas.getContext("2d").drawImage(document.getElementById("screen"), 0, 0);
              return canvas.toDataURL();
            }"""
        )
        return picture(address).convert("1")

    def _send(self, stage, x, y, at_s, pressure=0.5):
        box, event = self._box, {"type": EVENTS[self.pointer][stage], "timestamp": at_s}
        point = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
        if self.pointer == "touch":
            method, event = (
                "Input.dispatchTouchEvent",
                event | {"touchPoints": [point][: stage < 2]},
            )
        else:
            method = "Input.dispatchMouseEvent"
            event |= point | {"button": "left", "buttons": int(stage < 2), "clickCount": 1}
            event |= {"pointerType": "pen", "force": pressure} if self.pointer == "pen" else {}
        # Sent this way, an event does not wait for a frame, so Chromium coalesces as with a device.
        message = json.dumps({"id": next(self._ids), "method": method, "params": event})
        self._browser.send("Target.sendMessageToTarget", self._session | {"message": message})


def picture(data_address):
    return Image.open(io.BytesIO(base64.b64decode(data_address.partition(",")[2])))
