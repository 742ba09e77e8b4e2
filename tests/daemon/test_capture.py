"""`capture`, the pictures, and what an answer's proof binds."""

import base64
import hashlib
import io
import json

import jwt
import numpy as np
import pytest
from PIL import Image

from paraph.daemon.config import EvidenceSettings, VerifierSettings
from paraph.daemon.machine.events import Captured
from paraph.daemon.wire.client import Connected
from paraph.daemon.wire.evidence import open_evidence
from paraph.daemon.wire.keys import PrivateKey
from paraph.drivers.formats.picture import encode_png
from paraph.drivers.settings import PadSettings
from paraph.models.template import encode_signature
from tests.daemon.box import Box, ending, genuine, stranger
from tests.daemon.counter import Counter

DONE = ("done", None)
KEY = PrivateKey.generate()
EVIDENCE = EvidenceSettings(KEY.public)
DOCUMENT = hashlib.sha256(b"receipt 17").hexdigest()
SALE = {"transaction": "t", "prompt": "Pay 12,50 €\nMerci", "document": DOCUMENT, "image": True}


def claims_of(answer, box):
    return jwt.decode(answer["proof"], box.keys.device.public.ed25519, ["EdDSA"])


def ink_pixels(message):
    return int((np.asarray(Image.open(io.BytesIO(base64.b64decode(message["image"])))) < 128).sum())


def test_anyone_can_sign_and_nothing_is_sent_unasked(tmp_path):
    box = Box(tmp_path)
    answer = box.ask("capture", stranger(), transaction="t")
    assert ending(answer) == DONE
    assert not {"image", "evidence"} & answer.keys()
    assert not any("image" in progress for progress in box.progress)
    [event] = box.events()
    assert (event["type"], event["outcome"], event["customer"]) == ("capture", "done", None)


def test_a_capture_judges_nothing_and_costs_no_attempt(box):
    for attempt in range(6):
        assert ending(box.ask("capture", stranger(attempt), customer="alice", **SALE)) == DONE
    assert box.verify(genuine(5))["outcome"] == "accepted"


@pytest.mark.parametrize("op", ["capture", "verify"])
@pytest.mark.parametrize("shown", [True, False])
def test_the_proof_binds_what_was_signed(tmp_path, op, shown):
    box = Box(tmp_path, evidence=EVIDENCE)
    box.enrol()
    box.send(op, customer="alice", **SALE)
    box.from_pad(Captured(genuine(5), prompt_shown=shown))
    answer, event = box.answers[-1], box.events()[-1]
    claims, png = claims_of(answer, box), base64.b64decode(answer["image"])
    evidence = open_evidence(answer["evidence"], KEY)
    signed = {"prompt": SALE["prompt"], "prompt_shown": shown, "document": DOCUMENT}
    assert signed.items() <= claims.items()
    assert signed.items() <= event.items()
    assert (png, evidence.pen_data) == (encode_png(genuine(5)), encode_signature(genuine(5)))
    assert claims["image"] == hashlib.sha256(png).hexdigest()
    assert claims["ink"] == hashlib.sha256(evidence.salt + evidence.pen_data).hexdigest()
    assert claims["time"] == "2027-01-15T08:00:00.000Z"
    assert not {"image", "evidence"} & event.keys()


def test_the_same_ink_gets_another_digest(tmp_path):
    box = Box(tmp_path)
    answers = [box.ask("capture", genuine(0), transaction="t") for _ in range(2)]
    assert len({claims_of(answer, box)["ink"] for answer in answers}) == 2


def test_a_repeat_and_result_give_the_whole_answer_after_a_restart(tmp_path):
    box = Box(tmp_path, evidence=EVIDENCE)
    answer = box.ask("capture", genuine(0), **SALE)
    box.start()
    assert box.ask("capture", request_id=answer["request_id"], **SALE) == answer
    assert box.ask("result", target=answer["request_id"])["result"] == answer


def test_a_capture_that_is_cut_off_ends_with_an_event(tmp_path):
    box = Box(tmp_path)
    box.send("capture", **SALE)
    box.start()
    assert ending(box.answers[-1]) == ending(box.events("capture")[0]) == ("failed", "interrupted")
    assert not {"ink", "image", "time", "prompt_shown"} & claims_of(box.answers[-1], box).keys()


def test_a_till_that_must_fall_back_still_gets_the_signature(tmp_path):
    box = Box(tmp_path, verifier=VerifierSettings(shadow=True), evidence=EVIDENCE)
    box.enrol()
    shadow = box.verify(genuine(5), **SALE)
    box.send("verify", customer="alice", **SALE)
    box.ask("lock", customer="alice")
    box.sign(genuine(6))
    assert [shadow["reason"], box.answers[-1]["reason"]] == ["shadow", "locked"]
    assert {"image", "evidence"} <= shadow.keys() & box.answers[-1].keys()


@pytest.mark.parametrize("enrolled", [True, False])
def test_erase_reaches_the_stored_pictures(tmp_path, enrolled):
    box = Box(tmp_path, evidence=EVIDENCE)
    if enrolled:
        box.enrol()
    hers = box.ask("capture", genuine(5), customer="alice", **SALE)["request_id"]
    his = box.ask("capture", stranger(), customer="bob", **SALE)
    fetched = box.ask("result", target=hers)["request_id"]
    running = box.send("capture", customer="alice", **SALE)
    box.ask("erase", customer="alice")

    [cancelled] = [answer for answer in box.answers if answer["request_id"] == running]
    assert ending(cancelled) == ("failed", "cancelled")
    again = box.ask("capture", request_id=hers, customer="alice", **SALE)
    assert again == box.ask("result", request_id=fetched, target=hers)["result"]
    assert not {"image", "evidence"} & again.keys()
    assert box.ask("result", target=his["request_id"])["result"] == his
    assert [event.get("customer") for event in box.events("capture")] == [None, "bob", None]


@pytest.mark.parametrize("field", ["image", "live"])
def test_a_box_can_refuse_pictures(tmp_path, field):
    box = Box(tmp_path, pad=PadSettings(images=False))
    answer = box.ask("capture", transaction="t", **{field: True})
    assert ending(answer) == ("failed", "not_permitted")
    assert "[pad] images" in answer["message"]
    assert ending(box.ask("capture", genuine(0), transaction="t", **{field: False})) == DONE


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"prompt": "x" * 501}, "500"),
        ({"prompt": "\x1b[2J"}, "control characters"),
        ({"document": DOCUMENT[1:]}, "64 hexadecimal"),
        ({"policy": "strict"}, "takes no policy"),
    ],
)
def test_bad_fields_are_named(tmp_path, fields, cause):
    answer = Box(tmp_path).ask("capture", transaction="t", **fields)
    assert answer["reason"] == "invalid"
    assert cause in answer["message"]


def test_the_longest_texts_fit_a_request_even_if_escaped(tmp_path):
    texts = {"transaction": "𠀀" * 128, "customer": "𠀀" * 128, "prompt": "𠀀" * 500}
    assert len(json.dumps(texts)) > 9000
    assert ending(Box(tmp_path).ask("capture", genuine(0), **texts)) == DONE


def test_live_pictures_grow_at_most_four_times_a_second(tmp_path):
    counter = Counter(Box(tmp_path))
    counter.box.from_broker(Connected())
    request_id = counter.box.send("capture", transaction="t", live=True)
    assert "image" not in counter.sign(request_id, [genuine(0)])
    pictures = [progress for progress in counter.box.progress if "image" in progress]
    assert 2 * genuine(0).duration_s <= len(pictures) <= 4 * genuine(0).duration_s + 1
    assert {progress["step"] for progress in pictures} == {"signing"}
    assert ink_pixels(pictures[0]) < ink_pixels(pictures[-1]) / 2


def test_after_clear_the_picture_has_only_the_second_signature(tmp_path):
    counter = Counter(Box(tmp_path))
    alone = counter.sign(counter.box.send("capture", **SALE), [genuine(0)])
    request_id = counter.box.send("capture", **SALE)
    assert counter.wait(until=lambda: counter.steps(request_id))
    counter.begin(stranger())
    counter.wait(until=lambda: not counter.writing)
    counter.box.ask("clear", target=request_id)
    counter.wait(1)
    counter.begin(genuine(0))
    counter.wait(until=lambda: counter.answer(request_id))
    assert counter.answer(request_id)["image"] == alone["image"]
