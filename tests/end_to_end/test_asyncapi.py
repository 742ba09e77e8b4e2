"""docs/asyncapi.json, held to the types and to a real daemon's messages."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, ValidationError

from paraph.daemon.asyncapi import describe
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.operations import Op, Request
from paraph.daemon.wire.requests import Call, parse_request
from tests.daemon.box import genuine
from tests.end_to_end.conftest import with_alice
from tests.rig import Rig, new_id

SHIPPED = json.loads((Path(__file__).parents[2] / "docs/asyncapi.json").read_text())
ROOT = "paraph/v1/{site}/{device}/"
PAYLOADS = {
    channel["address"].removeprefix(ROOT): message["payload"]
    for channel in SHIPPED["channels"].values()
    for message in channel["messages"].values()
}
VALUES = dict.fromkeys(Request.__struct_fields__, "alice") | {
    "request_id": new_id(),
    "target": new_id(),
    "timeout_s": 5,
    "expires_at": 2e9,
    "policy": "strict",
    "references": 3,
    "seq": 1,
    "document": "0a" * 32,
    "image": True,
    "live": True,
}


def validator(topic):
    """Stricter than a client should be: a field that the file does not know is an error."""
    closed = {"components": SHIPPED["components"], "unevaluatedProperties": False}
    return Draft202012Validator(PAYLOADS[topic] | closed)


def fields_for(op):
    return {name: VALUES[name] for name in Op(op).spec.required}


def test_the_file_is_current():
    current = json.loads(json.dumps(describe()))
    assert current == SHIPPED, "run: python -m paraph.daemon.asyncapi > docs/asyncapi.json"


@pytest.mark.parametrize("op", list(Op))
def test_the_file_and_the_daemon_admit_the_same_requests(op):
    whole = {"request_id": new_id(), **fields_for(op)}
    lacking = [{name: whole[name] for name in whole.keys() - {left}} for left in whole]
    spoilt = [whole | {name: value} for name in [*whole, "polcy"] for value in (None, "a\nb", -1)]
    extended = [whole | {name: value} for name, value in VALUES.items()]
    assert validator(f"request/{op}").is_valid(whole)
    for request in [whole, *lacking, *spoilt, *extended]:
        admitted = isinstance(parse_request(op, json.dumps(request).encode()), Call)
        assert validator(f"request/{op}").is_valid(request) == admitted, request


def test_real_messages_fit_the_file(tmp_path):
    peer = {"peers.alice": str(PrivateKey.generate().public)}
    with Rig(with_alice(tmp_path), settings=peer | {"metrics_interval_s": 1}) as rig:
        client = rig.client
        verified = rig.verify("alice", genuine(5))["request_id"]
        client.wait("event/stability", request_id=verified)
        client.ask("result", target=verified)
        rig.sign("capture", [genuine(6)], transaction="t", prompt="Pay", image=True, live=True)
        for op in ["export", "lock", "verify", "unlock", "erase", "replace"]:
            client.ask(op, **fields_for(op))
        client.ask("enrol", customer=7)
        for op in ["finish", "clear", "cancel", "confirm", "import", "resume", "events"]:
            client.ask(op, **fields_for(op))
        client.wait("event/decision", blanked=True)
        client.wait("metrics")
        rig.daemon.kill()
        client.wait_status("offline")

    for topic, body, _ in client.heard:
        validator(topic).validate(body)
    unheard = PAYLOADS.keys() - {topic for topic, _, _ in client.heard}
    assert {topic.partition("/")[0] for topic in unheard} == {"request", "check", "office"}
    decision = client.wait("event/decision", request_id=verified)
    for change in ({"score": "high"}, {"outcome": "maybe"}, {"unheard_of": 1}):
        with pytest.raises(ValidationError):
            validator("event/decision").validate(decision | change)
