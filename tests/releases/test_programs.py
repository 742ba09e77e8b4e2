"""What a user wrote from release 0.1.0's manual still works: programs, commands and messages."""

import inspect
import json
import re
import runpy
import subprocess
import sys
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import pytest

import paraph
from paraph.simulator.catalogue import make_device
from tests.releases.frozen import (
    RELEASE,
    copy_state,
    read_json,
    run,
    signature,
)
from tests.rig import Rig, new_id

MANUAL = read_json("interface/manual.json")
KEY = read_json("standalone/facts.json")["key"]

PARAMETERS = {
    "read": "path format",
    "write": "path signature format",
    "enrol": "references force format",
    "save_template": "path template",
    "load_template": "path",
    "verify": "template signature engine policy cohort calibration",
    "stability": "signature against",
}


def run_examples(page, folder):
    """Gives the names that the page's Python examples define."""
    names = {}
    for code in MANUAL["python"][page]:
        exec(code.replace("/tmp/pad", str(folder / "pad")), names)
    return names


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_examples_of_the_python_api_and_of_stability_run(folder):
    signer = run_examples("stability", folder)["signer"]
    paraph.write("today.csv", signer.sign(6))
    names = run_examples("python", folder)
    template, verdict, steadiness = names["template"], names["verdict"], names["steadiness"]

    assert isinstance(template, paraph.Template)
    assert isinstance(names["signature"], paraph.Signature)
    assert isinstance(verdict, paraph.Verdict)
    assert (verdict.accepted, verdict.reason) == (True, None)
    assert verdict.score >= verdict.threshold
    assert isinstance(steadiness, paraph.Stability)
    assert steadiness.overall == pytest.approx(sum(steadiness.local) / len(steadiness.local))
    refused = paraph.verify(template, signature("stranger"))
    assert refused.differed_most in ("shape", "rhythm", "speed", "pressure", "size")
    assert {"hmm_raw", "hmm_cohort_best", "hmm_normalised"} <= set(refused.scores)


def test_the_simulators_example_runs(folder):
    names = run_examples("simulator", folder)
    assert names["captured"].pad.startswith("wacom-stu")


@pytest.mark.parametrize("model", MANUAL["pads"])
def test_each_pad_model_is_simulated(model):
    assert make_device(model).scale.max_x > 0


@pytest.mark.parametrize("function", PARAMETERS)
def test_a_function_keeps_its_parameters(function):
    old, present = PARAMETERS[function].split(), inspect.signature(getattr(paraph, function))
    assert list(present.parameters)[:1] == old[:1]
    present.bind(**dict.fromkeys(old))


def test_the_values_and_errors_keep_their_names():
    assert {"fused", "hmm"} <= set(paraph.Engine)
    assert {"standard", "strict"} <= set(paraph.Policy)
    channels = ("t_s", "x_mm", "y_mm", "down", "pressure", "azimuth_deg", "altitude_deg")
    original = paraph.read(signature("stranger"))
    made = paraph.Signature(**{name: list(getattr(original, name)) for name in channels}, pad="x")
    assert (made.pad, list(made.pressure)) == ("x", list(original.pressure))
    with pytest.raises(paraph.InputError) as raised:
        paraph.enrol([made])
    assert isinstance(raised.value, paraph.ParaphError)
    assert raised.value.code == "reference_count"
    assert raised.value.message


def test_the_chain_module_checks_events():
    chain = import_module("paraph.daemon.wire.chain")
    trusted = {KEY["kid"]: import_module("paraph.daemon.wire.keys").PublicKey.parse(KEY["x"])}
    lines = (RELEASE / "standalone/events.jsonl").read_bytes().splitlines()
    events = [chain.decode_event(line) for line in lines]
    for event in events:
        chain.check_event(event, trusted)
    assert all(later.link.follows(former.link) for former, later in pairwise(events))
    altered = chain.decode_event(lines[-1].replace(b'"plain"', b'"other"'))
    with pytest.raises(paraph.InputError, match="altered"):
        chain.check_event(altered, trusted)


def test_the_fleet_module_defines_the_bodies():
    """`Claim`, `GoAhead` and `Orders` went with the protocol that used them."""
    questions = {"Sync", "Fetch", "Change", "Offer", "Accepted"}
    replies = {"Standing", "Receipt", "Refusal"}
    assert (questions | replies) - set(dir(import_module("paraph.daemon.wire.fleet"))) == set()


@pytest.mark.parametrize("command", MANUAL["commands"], ids=lambda command: command or "paraph")
def test_a_command_keeps_its_options_and_their_values(command, monkeypatch, capsys):
    """It runs in this process, as starting Python for each command would take too long."""
    monkeypatch.setattr(sys, "argv", ["paraph", *command.split(), "--help"])
    monkeypatch.setenv("COLUMNS", "1000")  # A narrow terminal would break words in two.
    with pytest.raises(SystemExit) as exited:
        runpy.run_module("paraph.cli", run_name="__main__")
    assert exited.value.code == 0
    shown = re.findall(r"[\w-]+", re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out))
    assert set(MANUAL["commands"][command].split()) - set(shown) == set()


def test_a_till_takes_every_configuration_key(folder):
    copy_state("standalone/till", folder)
    text = (RELEASE / "interface/till-keys.toml").read_text()
    (folder / "secret").write_text("secret")
    for variant in (text, text.replace("password_file", "password")):
        (folder / "paraph.toml").write_text(variant)
        assert run("keys", "show", "--config", "paraph.toml").startswith(f"shop/till {KEY['x']}")


def test_an_office_takes_every_configuration_key(folder):
    """The key `database` is left to the tests on PostgreSQL, as it needs a server."""
    copy_state("chain/office", folder)
    (folder / "office.toml").write_text((RELEASE / "interface/office-keys.toml").read_text())
    key = run("office", "key", "--config", "office.toml").strip()
    assert key == read_json("chain/facts.json")["office_key"]


def vocabulary(document):
    """Lists each topic of an AsyncAPI file with its fields, their types and their fixed values."""

    def walk(schema, path):
        if "$ref" in schema:
            yield from walk(document["components"]["schemas"][schema["$ref"].split("/")[-1]], path)
        for part in (*schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from walk(part, path)
        for name, field in schema.get("properties", {}).items():
            # A schema of `false` forbids the field. A `result` holds an answer, without end.
            if field and name not in path:
                yield from walk(field, (*path, name))
        if "type" in schema:
            yield (*path, f"of type {schema['type']}")
        yield from ((*path, f"= {value}") for value in schema.get("enum", ()))

    return {
        entry
        for channel in document["channels"].values()
        for message in channel["messages"].values()
        for entry in walk(message["payload"], (channel["address"],))
    }


def is_in_the_manual(entry):
    """The release's AsyncAPI file gave every request the fields of all the others too."""
    topic, field, *rest = entry
    if not rest or "/request/" not in topic:
        return True
    row = MANUAL["operations"][topic.split("/")[-1]]
    return field in ("request_id", "expires_at", *row["needs"], *row["may_have"])


def test_every_topic_field_and_code_is_still_described():
    described = subprocess.check_output([sys.executable, "-m", "paraph.daemon.asyncapi"])
    old = set(filter(is_in_the_manual, vocabulary(read_json("interface/asyncapi.json"))))
    assert ("paraph/v1/{site}/{device}/response/verify", "reason", "= mismatch") in old
    assert old - vocabulary(json.loads(described)) == set()


def test_every_reason_keeps_its_advice():
    """Another test holds the present manual's table to the code."""
    text = (Path(__file__).parents[2] / "docs/mqtt.md").read_text()
    present = re.findall(r"^\| `(\w+)` \| `(retry|fallback|refer)` \|", text, re.MULTILINE)
    assert set(MANUAL["reasons"].items()) - set(present) == set()


@pytest.fixture(scope="module")
def till(tmp_path_factory):
    folder = tmp_path_factory.mktemp("till")
    copy_state("standalone/till", folder)
    with Rig(folder) as till:
        yield till


@pytest.mark.parametrize("op", MANUAL["operations"])
def test_an_operation_takes_the_fields_that_it_took(till, op):
    values = {
        "expires_at": "9000-01-01T00:00:00Z",
        "customer": "plain" if op == "enrol" else "nobody",  # Either way, nobody has to sign.
        "transaction": "t",
        "target": new_id(),
        "timeout_s": 1,
        "policy": "strict",
        "references": 3,
        "peer": "peer",
        "bundle": "bundle",
        "seq": 1,
    }
    needs, may_have = (MANUAL["operations"][op][column] for column in ("needs", "may_have"))
    for names in (needs, [*needs, *may_have, "expires_at"]):
        answer = till.client.ask(op, **{name: values[name] for name in names})
        assert answer["reason"] not in ("invalid", "internal"), answer


def test_a_tills_own_check_of_the_proof_takes_a_new_answer(till, folder):
    is_accepted = run_examples("integrating", folder)["is_accepted"]
    pem = run("keys", "show", "--pem", "--config", till.daemon.config)
    request = {"request_id": new_id(), "customer": "plain", "transaction": "t", "policy": "strict"}
    answer = till.sign("verify", [signature("first-unused")], **request)
    assert is_accepted(answer, request, pem, "shop", "till")
    assert not is_accepted(answer, request | {"transaction": "another"}, pem, "shop", "till")
