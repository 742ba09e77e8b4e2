"""`check`, `audit`, `backup`, `restore` and `keys`, as an operator runs them on a working box."""

import json
import subprocess

import numpy as np

from paraph.drivers.formats import read_signature
from tests.daemon.box import ending, genuine
from tests.end_to_end.conftest import with_alice
from tests.rig import Rig, paraph


def succeeds(*arguments, **options):
    done = paraph(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_box_is_checked_backed_up_restored_and_audited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recovery = succeeds("keys", "new", "recovery.pem").split()[0]
    assert paraph("keys", "new", "recovery.pem").returncode == 2

    with Rig(with_alice(tmp_path), settings={"peers.examiner": recovery}) as rig:
        client, config = rig.client, ("--config", rig.daemon.config)
        (tmp_path / "box.key").write_text(succeeds("keys", "show", *config))
        (tmp_path / "box.pem").write_text(succeeds("keys", "show", "--pem", *config))

        request_id = client.send("verify", customer="alice", transaction="t", timeout_s=200)
        client.wait("progress", request_id=request_id)
        checked = paraph("check", "--json", *config)
        succeeds("backup", "backup", "--recovery-key", recovery, *config)
        rig.pad.play(genuine(5))
        assert client.wait("response/verify", request_id=request_id)["outcome"] == "accepted"
        results = {row["check"]: row for row in map(json.loads, checked.stdout.splitlines())}
        assert [name for name, row in results.items() if row["result"] == "failed"] == ["anonymous"]
        assert (checked.returncode, results["daemon"]["message"]) == (1, "running, and busy")
        assert client.wait("event/decision")["seq"] == 3  # the probes left no event

        export = ("--customer", "alice", "--target", request_id, "--peer", "examiner")
        succeeds("request", "export", *export, "--bundle", "bundle", *config)
        opening = ("keys", "open", "bundle", "disputed.csv", "--key", "recovery.pem", "--from")
        assert paraph(*opening, recovery).returncode == 2
        assert request_id in succeeds(*opening, "box.pem")
        widths_mm = [np.ptp(each.x_mm) for each in (read_signature("disputed.csv"), genuine(5))]
        assert abs(widths_mm[0] - widths_mm[1]) < 1

        restoring = ("restore", "backup", "--recovery-key", "recovery.pem", *config)
        assert "1 customers" in succeeds(*restoring, "--dry-run")
        rig.daemon.stop()
        assert "--replace" in paraph(*restoring).stderr
        succeeds(*restoring, "--replace", "--events", "before.jsonl")
        rotated = json.loads(succeeds("keys", "rotate", "device", "--json", *config))
        rig.daemon.start()
        assert client.wait_status("unavailable", reason="restored")["public_key"] == rotated
        assert ending(rig.verify("alice", genuine(6))) == ("no_decision", "restored")
        client.ask("resume")
        client.wait_status("ready")

        exports = {}
        for number, options in enumerate([[], ["-v"], ["-F", "%j"], ["-F", "%J"]]):
            watch = ["mosquitto_sub", "-p", str(rig.broker.port), "-t", "paraph/#", "-C", "6"]
            with subprocess.Popen([*watch, *options], stdout=subprocess.PIPE, text=True) as watcher:
                status = watcher.stdout.readline()
                client.ask("events", seq=1)
                exports[f"{number}.jsonl"] = status + watcher.stdout.read()
    for name, text in exports.items():
        (tmp_path / name).write_text(text)

    found = json.loads(succeeds("audit", "before.jsonl", *exports, "--key", "box.key", "--json"))
    [restored] = [chain for chain in found["chains"] if len(chain["key_ids"]) == 2]
    assert (len(found["chains"]), restored["events"], found["proofs"]) == (2, 3, 4)
    assert restored["repeats"] >= 7  # a heartbeat may have taken an event's place
    tampered = (tmp_path / "before.jsonl").read_text().replace("alice", "bob")
    failed = paraph("audit", "-", "--key", "box.key", input=tampered)
    assert (failed.returncode, "altered" in failed.stderr) == (1, True)
    assert paraph("audit", "-", "--key", "box.key", input="").returncode == 2
