"""The operations that change or move a customer's references."""

import numpy as np
import pytest

from paraph.daemon.config import Retention
from paraph.daemon.wire.bundle import open_bundle
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.workers.jobs import Measured
from paraph.daemon.workers.stability_queue import Measurement, StabilityQueue
from paraph.models.signature import Signature
from paraph.models.template import decode_signature
from tests.daemon.counter import Counter, ending, genuine, stranger

NOT_CONFIRMABLE = ("failed", "not_confirmable")


def measure_all(counter):
    queue = StabilityQueue(counter.store, None)
    while kept := counter.store.signatures.next_to_measure():
        queue.record(Measurement(kept, Measured(1.0, (1.0,), 30.0)))


def test_an_enrolment_reports_its_quality_and_happens_once(counter):
    answer, [event] = counter.answers[0], counter.events("admin")
    assert answer["references"] == event["references"] == 5
    assert answer["complexity"] == event["complexity"] > 0
    assert answer["consistency"] == event["consistency"] > 0
    assert ending(counter.ask("enrol", customer="alice")) == ("failed", "already_enrolled")


def test_the_gate_refuses_a_line_a_copy_and_an_outlier(tmp_path):
    counter, t_s = Counter(tmp_path), np.arange(150) / 100
    line = Signature(t_s, 30 * t_s, 0 * t_s, t_s >= 0)
    signatures = [line, genuine(0), genuine(0), stranger(), *map(genuine, (1, 2, 3, 4))]
    assert counter.ask("enrol", *signatures, customer="alice")["outcome"] == "done"
    reasons = [each["reason"] for each in counter.progress if each["step"] == "sample_refused"]
    assert reasons == ["too_simple", "replay", "outlier"]


def test_an_abandoned_enrolment_leaves_nothing(tmp_path):
    counter = Counter(tmp_path)
    request_id = counter.send("enrol", customer="alice", references=3)
    for attempt in range(3):
        counter.sign(genuine(attempt))
    counter.send("cancel", target=request_id)
    counter.finish_training()
    assert ending(counter.answers[0]) == ("failed", "cancelled")
    assert (counter.store.customers.find("alice"), counter.events()) == (None, [])


def test_replace_changes_whose_signature_passes(counter):
    earlier = counter.verify(genuine(5))["request_id"]
    assert counter.ask("replace", customer="bob")["reason"] == "not_enrolled"
    assert counter.ask("replace", *map(stranger, range(5)), customer="alice")["outcome"] == "done"
    assert counter.verify(genuine(6))["outcome"] == "rejected"
    assert counter.verify(stranger(5))["outcome"] == "accepted"
    assert counter.events("decision")[-1]["template_version"] == 2
    assert ending(counter.ask("confirm", target=earlier)) == NOT_CONFIRMABLE


def test_confirm_adds_a_signature_once_and_to_its_own_customer(counter):
    target = counter.verify(stranger())["request_id"]
    counter.start()
    assert ending(counter.ask("confirm", target=target, customer="bob")) == NOT_CONFIRMABLE
    assert counter.ask("confirm", target=target)["references"] == 6
    assert ending(counter.ask("confirm", target=target)) == NOT_CONFIRMABLE
    assert counter.events("admin")[-1]["customer"] == "alice"


def test_a_replay_cannot_be_confirmed(counter):
    target = counter.verify(genuine(0))["request_id"]
    assert ending(counter.ask("confirm", target=target)) == NOT_CONFIRMABLE


@pytest.mark.parametrize("clock", ["mono_s", "unix_s"])
def test_either_clock_ends_the_ten_minutes(counter, clock):
    target = counter.verify(genuine(5))["request_id"]
    setattr(counter.clock, clock, getattr(counter.clock, clock) + 601)
    assert ending(counter.ask("confirm", target=target)) == NOT_CONFIRMABLE


def test_an_erasure_during_training_is_not_undone(counter):
    counter.send("confirm", target=counter.verify(genuine(5))["request_id"])
    counter.send("erase", customer="alice")
    counter.finish_training()
    assert ending(counter.answers[-1]) == NOT_CONFIRMABLE
    assert counter.store.customers.find("alice") is None


def test_a_template_moves_only_between_pinned_peers(counter, tmp_path):
    other = Counter(tmp_path / "other")
    assert counter.ask("export", customer="alice", peer="other")["reason"] == "unknown_peer"
    counter.config.peers["other"] = other.keys.device.public
    counter.verify(stranger())
    bundle = counter.ask("export", customer="alice", peer="other")["bundle"]
    assert other.ask("import", customer="alice", bundle=bundle)["reason"] == "unknown_peer"
    other.config.peers["first"] = counter.keys.device.public
    assert other.ask("import", customer="bob", bundle=bundle)["reason"] == "bad_bundle"
    assert other.ask("import", customer="alice", bundle=bundle)["references"] == 5
    assert other.ask("import", customer="alice", bundle=bundle)["reason"] == "already_enrolled"
    assert other.store.customers.find("alice").rejections == 1
    assert other.verify(genuine(5))["outcome"] == "accepted"


@pytest.mark.parametrize(("days", "kept_s"), [(0, 600), (2, 2 * 86_400)])
def test_a_questioned_signature_is_kept_as_long_as_configured(tmp_path, days, kept_s):
    examiner = PrivateKey.generate()
    retention = Retention(signatures_days=days)
    counter = Counter(tmp_path, retention=retention, peers={"examiner": examiner.public})
    counter.enrol()
    ask = {
        "customer": "alice",
        "peer": "examiner",
        "target": counter.verify(genuine(5))["request_id"],
    }
    measure_all(counter)
    counter.clock.advance(kept_s - 1)
    counter.prune()
    parcel = open_bundle(
        counter.ask("export", **ask)["bundle"], examiner, [counter.keys.device.public]
    )
    assert decode_signature(parcel.data).x_mm == pytest.approx(genuine(5).x_mm, abs=0.02)
    counter.clock.advance(2)
    counter.prune()
    assert counter.ask("export", **ask)["reason"] == "not_kept"


def test_a_measurement_that_keeps_failing_still_gets_its_event(counter):
    queue = StabilityQueue(counter.store, None)
    for _ in range(3):
        assert counter.events("stability") == []
        queue.record(Measurement(counter.store.signatures.next_to_measure(), None))
    [event] = counter.events("stability")
    assert (event["reason"], event["global"]) == ("internal", None)


def test_a_measurement_that_outlives_its_customer_is_dropped(counter):
    kept = counter.store.signatures.next_to_measure()
    counter.ask("erase", customer="alice")
    counter.enrol("bob")
    StabilityQueue(counter.store, None).record(Measurement(kept, Measured(1.0, (1.0,), 30.0)))
    assert counter.events("stability") == []
