"""The operations that change or move a customer's references."""

import threading
from unittest.mock import Mock

import numpy as np
import pytest

import paraph
from paraph.daemon.config import Retention
from paraph.daemon.machine.events import InkStarted
from paraph.daemon.wire.bundle import open_bundle
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.workers import stability
from paraph.models.signature import Signature
from paraph.models.template import decode_signature
from paraph.simulator.mishaps import retimed
from tests.daemon.box import Box, ending, genuine, stranger

NOT_CONFIRMABLE = ("failed", "not_confirmable")


def test_an_enrolment_reports_its_quality_and_happens_once(box):
    answer, [event] = box.answers[0], box.events("admin")
    assert answer["references"] == event["references"] == 5
    assert answer["complexity"] == event["complexity"] > 0
    assert answer["consistency"] == event["consistency"] > 0
    assert ending(box.ask("enrol", customer="alice")) == ("failed", "already_enrolled")


def test_the_gate_refuses_a_line_a_copy_and_an_outlier(tmp_path):
    box, t_s = Box(tmp_path), np.arange(150) / 100
    line = Signature(t_s, 30 * t_s, 0 * t_s, t_s >= 0)
    signatures = [line, genuine(0), genuine(0), stranger(), *map(genuine, (1, 2, 3, 4))]
    assert box.ask("enrol", *signatures, customer="alice")["outcome"] == "done"
    reasons = [each["reason"] for each in box.progress if each["step"] == "sample_refused"]
    assert reasons == ["too_simple", "replay", "outlier"]


def test_an_abandoned_enrolment_leaves_nothing(tmp_path):
    box = Box(tmp_path)
    request_id = box.send("enrol", customer="alice", references=3)
    for attempt in range(3):
        box.sign(genuine(attempt))
    box.send("cancel", target=request_id)
    box.finish_training()
    assert ending(box.answers[0]) == ("failed", "cancelled")
    assert (box.store.customers.find("alice"), box.events()) == (None, [])


def test_replace_changes_whose_signature_passes(box):
    earlier = box.verify(genuine(5))["request_id"]
    assert box.ask("replace", customer="bob")["reason"] == "not_enrolled"
    assert box.ask("replace", *map(stranger, range(5)), customer="alice")["outcome"] == "done"
    assert box.verify(genuine(6))["outcome"] == "rejected"
    assert box.verify(stranger(5))["outcome"] == "accepted"
    assert box.events("decision")[-1]["template_version"] == 2
    assert ending(box.ask("confirm", target=earlier)) == NOT_CONFIRMABLE


def test_confirm_adds_a_signature_once_and_to_its_own_customer(box):
    rejected = box.verify(retimed(genuine(5), 2.2))
    assert rejected["reason"] == "mismatch"
    target = rejected["request_id"]
    box.start()
    assert ending(box.ask("confirm", target=target, customer="bob")) == NOT_CONFIRMABLE
    assert box.ask("confirm", target=target)["references"] == 6
    assert ending(box.ask("confirm", target=target)) == NOT_CONFIRMABLE
    assert box.events("admin")[-1]["customer"] == "alice"


def test_a_strangers_signature_cannot_be_confirmed(box):
    target = box.verify(stranger())["request_id"]
    assert ending(box.ask("confirm", target=target)) == ("failed", "outlier")
    assert box.verify(stranger(1))["outcome"] == "rejected"
    assert box.events("decision")[-1]["template_version"] == 1


def test_a_replay_cannot_be_confirmed(box):
    target = box.verify(genuine(0))["request_id"]
    assert ending(box.ask("confirm", target=target)) == NOT_CONFIRMABLE


@pytest.mark.parametrize("clock", ["mono_s", "unix_s"])
def test_either_clock_ends_the_ten_minutes(box, clock):
    target = box.verify(genuine(5))["request_id"]
    setattr(box.clock, clock, getattr(box.clock, clock) + 601)
    assert ending(box.ask("confirm", target=target)) == NOT_CONFIRMABLE


def test_an_erasure_during_training_is_not_undone(box):
    box.send("confirm", target=box.verify(genuine(5))["request_id"])
    box.send("erase", customer="alice")
    box.finish_training()
    assert ending(box.answers[-1]) == NOT_CONFIRMABLE
    assert box.store.customers.find("alice") is None


def test_a_template_moves_only_between_pinned_peers(box, tmp_path):
    other = Box(tmp_path / "other")
    assert box.ask("export", customer="alice", peer="other")["reason"] == "unknown_peer"
    box.config.peers["other"] = other.keys.device.public
    box.verify(stranger())
    bundle = box.ask("export", customer="alice", peer="other")["bundle"]
    assert other.ask("import", customer="alice", bundle=bundle)["reason"] == "unknown_peer"
    other.config.peers["first"] = box.keys.device.public
    assert other.ask("import", customer="bob", bundle=bundle)["reason"] == "bad_bundle"
    assert other.ask("import", customer="alice", bundle=bundle)["references"] == 5
    assert other.ask("import", customer="alice", bundle=bundle)["reason"] == "already_enrolled"
    assert other.store.customers.find("alice").rejections == 1
    assert other.verify(genuine(5))["outcome"] == "accepted"


def test_an_admins_lock_is_no_count_of_rejections_and_moves_with_the_template(box, tmp_path):
    other = Box(tmp_path / "other", peers={"first": box.keys.device.public})
    box.config.peers["other"] = other.keys.device.public
    box.ask("lock", customer="alice")
    bundle = box.ask("export", customer="alice", peer="other")["bundle"]
    other.ask("import", customer="alice", bundle=bundle)
    for each in (box, other):
        answer = each.verify(genuine(5))
        assert (answer["reason"], "rejections" in answer["message"]) == ("locked", False)
        assert each.store.customers.find("alice").rejections == 0
        each.ask("unlock", customer="alice")
        assert each.verify(genuine(5))["outcome"] == "accepted"


@pytest.mark.parametrize(("days", "kept_s"), [(0, 600), (2, 2 * 86_400)])
def test_a_questioned_signature_is_kept_as_long_as_configured(tmp_path, days, kept_s):
    examiner = PrivateKey.generate()
    retention = Retention(signatures_days=days)
    box = Box(tmp_path, retention=retention, peers={"examiner": examiner.public})
    box.enrol()
    ask = {
        "customer": "alice",
        "peer": "examiner",
        "target": box.verify(genuine(5))["request_id"],
    }
    box.finish_measuring()
    box.clock.advance(kept_s - 1)
    box.prune()
    content = open_bundle(box.ask("export", **ask)["bundle"], examiner, [box.keys.device.public])
    assert decode_signature(content.data).x_mm == pytest.approx(genuine(5).x_mm, abs=0.02)
    box.clock.advance(2)
    box.prune()
    assert box.ask("export", **ask)["reason"] == "not_kept"


def test_a_measurement_that_fails_still_gets_its_event(box, monkeypatch):
    monkeypatch.setattr(stability, "extract_strokes", lambda _: 1 / 0)
    box.finish_measuring()
    [event] = box.events("stability")
    assert (event["reason"], event["global"]) == ("internal", None)


def test_the_references_strokes_are_extracted_once_for_each_template(box, monkeypatch):
    extract = Mock(wraps=stability.extract_strokes)
    monkeypatch.setattr(stability, "extract_strokes", extract)
    for attempt, extracted in [(5, 5 + 1), (6, 1), (7, 1), (8, 6 + 1)]:
        if attempt == 8:
            box.ask("confirm", target=box.answers[-1]["request_id"])
        extract.reset_mock()
        box.verify(genuine(attempt))
        box.finish_measuring()
        assert extract.call_count == extracted
    expected = paraph.stability(genuine(6), [genuine(attempt) for attempt in range(5)])
    assert box.events("stability")[2]["global"] == pytest.approx(expected.overall, abs=0.02)


def test_measuring_waits_while_a_customer_signs(box):
    box.service.tick()
    box.send("capture", transaction="t")
    box.from_pad(InkStarted())
    thread = threading.Thread(target=box.measurements.pop())
    thread.start()
    thread.join(1)
    assert thread.is_alive()
    box.sign(genuine(5))
    thread.join()
    box.drain()
    assert len(box.events("stability")) == 1


def test_a_measurement_that_outlives_its_customer_is_dropped(box):
    box.service.tick()
    box.ask("erase", customer="alice")
    box.enrol("bob")
    box.measurements.pop()()
    box.drain()
    assert box.events("stability") == []
