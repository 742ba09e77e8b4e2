"""Runs what the manual tells an integrator to paste, and holds its tables to the code."""

import re
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import fields

from paraph.daemon import config
from paraph.daemon.wire import answers, chain, events, health
from paraph.daemon.wire.client import MqttSettings
from paraph.daemon.wire.operations import Op, Request, Role
from paraph.daemon.wire.reasons import Reason
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadFault
from tests.daemon.box import ending, genuine
from tests.end_to_end.conftest import with_alice
from tests.rig import Rig, Simulator, new_id

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_first_conversation_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    snippets = {}
    for code in blocks("integrating.md", "python"):
        exec(code, snippets)
    files = iter(sorted(tmp_path.glob("genuine-*.csv")))
    setup, watch, enrol, verify, clear, finish, result, erase = blocks("integrating.md", "sh")

    with (
        Rig(tmp_path, site="shop-12", device="till-3") as rig,
        subprocess.Popen(["sh", "-e"], stdin=subprocess.PIPE, text=True, bufsize=1) as shell,
    ):
        client, setup = rig.client, setup.replace("1883", str(rig.broker.port))
        watched = subprocess.check_output(["sh", "-c", f"{setup}{watch.strip()} -C 1"], timeout=60)
        assert b'"state":"ready"' in watched
        shell.stdin.write(setup + enrol)
        for sample in (1, 2, 3):
            waiting = client.wait("progress", step="waiting", sample=sample)
            rig.pad.play(next(files))
            client.send("finish", target=waiting["request_id"])
        assert client.wait("response/enrol")["outcome"] == "done"
        shell.stdin.write(verify)
        client.wait("progress", step="waiting", of=1)
        shell.stdin.write(clear)
        assert client.wait("response/clear")["outcome"] == "done"
        rig.pad.play(next(files))
        shell.stdin.write(finish)
        answer = client.wait("response/verify")
        shell.stdin.write(result + erase)
        assert client.wait("response/result")["result"] == answer
        assert client.wait("response/erase")["outcome"] == "done"

    [export_key] = blocks("integrating.md", "console")
    export_key = export_key.removeprefix("$ sudo ").replace("/var/lib/paraph", "state")
    subprocess.run(["sh", "-c", export_key], check=True)
    asked = {
        "request_id": answer["request_id"],
        "customer": "c-1001",
        "transaction": "receipt-4711",
    }

    def holds(request):
        key = Path("till-3.pem").read_bytes()
        return snippets["is_accepted"](answer, request, key, "shop-12", "till-3")

    assert holds(asked)
    assert not holds(asked | {"request_id": new_id()})
    assert not holds(asked | {"policy": "strict"})


@pytest.mark.parametrize(
    ("reasons", "advice"),
    [
        (["timeout"], "stop"),
        (["mismatch", "cancelled"], "stop"),
        (["mismatch", "incomplete"], "retry"),
        (["mismatch", "incomplete", "incomplete"], "refer"),
        (["samples_lost"] * 3, "fallback"),
        (["pen_faulty"], "fallback"),
    ],
)
def test_the_rule_for_asking_again_ends(reasons, advice):
    [code] = (each for each in blocks("integrating.md", "python") if "def what_next" in each)
    exec(code, names := {})
    outcomes = {"mismatch": "rejected"}
    sale = [
        {
            "outcome": outcomes.get(one, "no_decision"),
            "reason": one,
            "next": Reason.from_code(one).next,
        }
        for one in reasons
    ]
    assert names["what_next"](sale) == advice


def test_the_reference_has_every_reason_with_its_advice():
    rows = re.findall(
        r"^\| `(\w+)` \| `(retry|fallback|refer)` \|", (DOCS / "mqtt.md").read_text(), re.M
    )
    assert dict(rows) == {reason.value: reason.next.value for reason in Reason}


def test_the_reference_has_the_table_of_operations():
    rows = re.findall(
        rf"^\| `(\w+)` \| ({'|'.join(Role)}) \|(.*?)\|(.*?)\|", (DOCS / "mqtt.md").read_text(), re.M
    )
    names = re.compile(r"`(\w+)`").findall
    assert [(op, role, names(needs), names(may_have)) for op, role, needs, may_have in rows] == [
        (op, op.spec.role, list(op.spec.required), list(op.spec.optional)) for op in Op
    ]


PAYLOADS = [
    Request, answers.Response, answers.Claims, health.Status, health.Metrics, chain.Link,
    events.DecisionEvent, events.CaptureEvent, events.StabilityEvent, events.AdminEvent,
]  # fmt: skip
TABLES = [MqttSettings, PadSettings, config.VerifierSettings, config.Retention]


@pytest.mark.parametrize(
    ("page", "structs", "names"),
    [
        ("mqtt.md", PAYLOADS, [*Op, *answers.Step, *events.AdminAction, *PadFault]),
        ("configuration.md", TABLES, ["site", "device", "state_dir", "metrics_interval_s"]),
    ],
)
def test_every_field_is_documented(page, structs, names):
    wanted = {field.encode_name for struct in structs for field in fields(struct)} | set(names)
    assert wanted - set(re.findall(r"`(\w+)`", (DOCS / page).read_text())) == set()


def test_the_example_configurations_load(tmp_path):
    for text in blocks("configuration.md", "toml") + blocks("integrating.md", "toml"):
        (tmp_path / "paraph.toml").write_text(text)
        assert config.load_config(tmp_path / "paraph.toml").device == "till-3"


def test_a_poor_capture_can_be_forced_as_described(tmp_path):
    rig = Rig(with_alice(tmp_path))
    rig.pad = Simulator(tmp_path, "wacom-v", "--loss", "0.3")
    with rig:
        request_id = rig.client.send("verify", customer="alice", transaction="t")
        rig.client.send("finish", target=request_id)
        assert ending(rig.client.wait("response/verify")) == ("no_decision", "too_little_ink")
        assert ending(rig.verify("alice", genuine(5))) == ("no_decision", "samples_lost")
