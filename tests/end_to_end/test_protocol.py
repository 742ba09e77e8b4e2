"""What a client sees of MQTT itself, with good requests and bad."""

import json
import random
import threading

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from paraph.simulator.virtual_pad import VirtualPad
from tests.daemon.box import ending, genuine
from tests.end_to_end.conftest import with_alice
from tests.rig import Daemon, Mosquitto, PlainClient, Rig, new_id, wait_for

ASK = {"customer": "alice", "transaction": "t"}
BAD = [
    (b"", "invalid"),
    (b"\xff{", "invalid"),
    (b"[1]", "invalid"),
    (json.dumps({"request_id": new_id(), **ASK, "timeout_s": float("nan")}), "invalid"),
    (json.dumps({"request_id": new_id(), **ASK, "customer": {"id": 1}}), "invalid"),
    (json.dumps({"request_id": new_id(), **ASK, "customer": "x" * 2_000_000}), "too_large"),
]


def test_bad_payloads_get_a_code_and_the_next_request_works(rig):
    for payload, reason in BAD:
        since = rig.client.mark()
        rig.client.publish("verify", payload)
        assert ending(rig.client.wait("response/verify", since)) == ("no_decision", reason)
    assert ending(rig.client.ask("dance")) == ("failed", "invalid")
    assert rig.verify("alice", genuine(5))["outcome"] == "accepted"

    _, metrics = rig.client.next_message(0, lambda _, body: body.get("accepted_total") == 1)
    assert metrics["refused_total"] == len(BAD) + 1
    assert metrics["seq"] >= 2
    assert all(type(value) in (int, float) for value in metrics.values())
    till_sees = rig.client.bodies("response/") + rig.client.bodies("progress")
    assert "score" not in {name for body in till_sees for name in body}


def test_correlation_is_echoed_retained_requests_are_ignored_and_events_come_again(rig):
    client = rig.client
    client.publish("erase", json.dumps({"request_id": new_id(), "customer": "alice"}), retain=True)
    properties = Properties(PacketTypes.PUBLISH)
    properties.CorrelationData, properties.ResponseTopic = b"\x00sale", f"{client.prefix}elsewhere"
    request = {"request_id": new_id(), "timeout_s": 0.1, **ASK}
    client.publish("verify", json.dumps(request), properties=properties)
    assert client.wait("response/verify")["reason"] == "timeout"
    echoes = [
        (topic, got.properties.CorrelationData)
        for topic, body, got in client.heard
        if body.get("request_id") and "event/" not in topic
    ]
    assert echoes == [("progress", b"\x00sale"), ("response/verify", b"\x00sale")]

    first, since = client.wait("event/decision"), client.mark()
    assert client.ask("events", seq=first["seq"])["first_seq"] == first["seq"]
    assert client.wait("event/decision", since) == first


def test_mqtt_3_1_1_works_and_ignores_a_request_that_the_broker_kept(tmp_path):
    with Mosquitto(tmp_path) as broker:
        rig = Rig(with_alice(tmp_path), broker=broker, settings={"mqtt.version": "3.1.1"})
        with PlainClient(broker.port, rig.daemon.prefix, protocol=mqtt.MQTTv311) as old:
            stale = json.dumps({"request_id": new_id(), "customer": "alice"})
            old.publish("erase", stale, retain=True).wait_for_publish()
            with rig:
                assert old.ask("unlock", customer="alice")["outcome"] == "done"


def test_events_wait_while_the_broker_denies_them(tmp_path):
    acl = tmp_path / "acl"
    acl.write_text("topic readwrite #\ntopic deny paraph/v1/shop/till/event/#\n")
    with (
        Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {acl}") as broker,
        Rig(with_alice(tmp_path), broker=broker, settings={"metrics_interval_s": 1}) as rig,
    ):
        _, metrics = rig.client.next_message(0, lambda _, body: body.get("publish_denied_total"))
        assert metrics["backlog"] == metrics["seq"] > 0
        assert "check its ACL" in rig.daemon.log.read_text()


def test_ten_thousand_requests_leave_it_answering_and_bounded(tmp_path):
    limits = {"retention.max_answers": 100, "retention.max_events": 100}
    chance = random.Random(1)

    def flood(count):
        for _ in range(count // 20):
            for _ in range(15):
                rig.client.publish("verify", chance.randbytes(chance.randrange(200)))
            for op in ("result", "cancel", "finish"):
                rig.client.send(op, target=new_id())
            rig.client.send("verify", customer=new_id(), transaction="t")
            rig.client.publish("enrol", b"x" * 5000).wait_for_publish()
        wait_for(answers, "the flood to drain")

    def answers():  # the broker drops what overflows its queue, so this may take a few tries
        since, request_id = rig.client.mark(), rig.client.send("unlock", customer="alice")
        threading.Event().wait(0.2)
        return request_id in [body["request_id"] for body in rig.client.bodies("response/", since)]

    with Rig(with_alice(tmp_path), settings=limits) as rig:
        flood(3000)
        warm_mb = rig.daemon.resident_mb()
        flood(7000)
        assert rig.daemon.resident_mb() < warm_mb + 8
        assert rig.verify("alice", genuine(5))["outcome"] == "accepted"
    assert rig.daemon.log.stat().st_size < 30_000
    assert sum(path.stat().st_size for path in rig.daemon.state_dir.iterdir()) < 1_000_000


def test_a_pad_that_never_stops_sending_gets_no_decision(tmp_path):
    stop = threading.Event()

    def babble():
        traffic = b"".join(chunk.data for chunk in pad.device.traffic(genuine(5)))
        while not stop.wait(0.002):
            pad.send(traffic[900:3600])

    with (
        Mosquitto(tmp_path) as broker,
        VirtualPad("wacom-v", tmp_path / "pad") as pad,
        Daemon(with_alice(tmp_path), broker.port, pad) as daemon,
        PlainClient(broker.port, daemon.prefix) as client,
    ):
        client.wait_status("ready")
        threading.Thread(target=babble, daemon=True).start()
        try:
            answer = client.ask("verify", timeout_s=3, **ASK)
            assert client.ask("unlock", customer="alice")["outcome"] == "done"
        finally:
            stop.set()
        assert answer["outcome"] == "no_decision"
        assert daemon.resident_mb() < 150
