"""The STU's screen and buttons, through mosquitto, the daemon and a pseudo-terminal."""

import base64
import io
import json
import shutil
from contextlib import contextmanager

import jwt
import numpy as np
from PIL import Image

from paraph.daemon.wire.keys import PrivateKey
from paraph.drivers.formats.picture import encode_png
from paraph.drivers.protocols.wacom_stu import State
from paraph.drivers.screen.drawing import draw_screen
from paraph.drivers.settings import PadSettings
from paraph.simulator.bench import through_pad
from paraph.simulator.virtual_pad import VirtualPad
from tests.daemon.box import genuine, stranger
from tests.rig import Daemon, Mosquitto, PlainClient, paraph, wait_for

PROMPT = "Total 1 250,00 € <b>Zoë</b>"


@contextmanager
def till(folder, settings=None, **pad_options):
    pad = VirtualPad("wacom-stu", folder / "pad", **pad_options)
    with Mosquitto(folder) as broker, pad:
        daemon = Daemon(folder, broker.port, pad, settings=settings)
        with daemon, PlainClient(broker.port, daemon.prefix) as client:
            client.wait_status("ready")
            yield pad, daemon, client


def shows(pad, prompt):
    display = pad.device.display
    bitmap = draw_screen(display, PadSettings(), prompt).bitmap
    return pad.screen() == Image.frombytes("1", display.size_px, bitmap)


def is_blank(pad):
    return pad.screen().getextrema() == (255, 255)


def pixels(png):
    return np.array(Image.open(io.BytesIO(png)).convert("L"))


def test_a_stranger_clears_signs_again_and_the_evidence_outlives_the_box(tmp_path):
    key = PrivateKey.generate()
    with till(tmp_path, {"evidence.public_key": str(key.public)}) as (pad, daemon, client):
        request_id = client.send("capture", transaction="17", prompt=PROMPT, image=True)
        client.wait("progress", request_id=request_id, step="waiting")
        assert shows(pad, PROMPT)
        pad.play(genuine(0))
        assert not shows(pad, PROMPT)

        since = client.mark()
        pad.press("clear")
        client.wait("progress", since, step="waiting")
        assert shows(pad, PROMPT)
        pad.play(stranger())
        pad.press("ok")
        answer = client.wait("response/capture", request_id=request_id)
        wait_for(lambda: is_blank(pad), "a blank screen")
        box = paraph("keys", "show", "--config", daemon.config).stdout.strip()
    assert not pad.device.refusals

    assert answer["outcome"] == "done"
    assert jwt.decode(answer["proof"], options={"verify_signature": False})["prompt_shown"]
    second = encode_png(through_pad("wacom-stu", stranger()))
    assert np.array_equal(pixels(base64.b64decode(answer["image"])), pixels(second))

    shutil.rmtree(daemon.state_dir)
    (tmp_path / "answer.json").write_text(json.dumps(answer))
    (tmp_path / "key.pem").write_bytes(key.to_pem())
    options = "--key", "key.pem", "--from", box, "--output", "report.html"
    result = paraph("dispute", "answer.json", *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    report = (tmp_path / "report.html").read_text()
    assert "The pad showed this text" in report
    assert "Total 1 250,00 € &lt;b&gt;Zoë&lt;/b&gt;" in report


def test_a_slow_upload_can_be_cancelled_or_killed_and_waiting_comes_only_after_it(tmp_path):
    with till(tmp_path, stu="500", baud=230_400) as (pad, daemon, client):

        def begin_upload(prompt):
            request_id = client.send("capture", transaction="17", prompt=prompt)
            wait_for(lambda: len(pad.device._image) in range(1, 9000), "the upload")
            return request_id

        cancelled = begin_upload("Total 1 €")
        assert client.ask("cancel", target=cancelled)["outcome"] == "done"
        wait_for(lambda: pad.device.state is State.READY, "the upload's end")
        assert is_blank(pad)

        pad.device._image.clear()
        begin_upload("Total 2 €")
        daemon.kill()
        client.wait_status("offline")
        assert pad.device.state is State.RECEIVING_IMAGE
        daemon.start()
        client.wait_status("ready")
        assert client.bodies("progress") == []

        request_id = client.send("capture", transaction="17", prompt=PROMPT)
        client.wait("progress", request_id=request_id, step="waiting")
        assert shows(pad, PROMPT)
        pad.press("cancel")
        assert client.wait("response/capture", request_id=request_id)["reason"] == "declined"
