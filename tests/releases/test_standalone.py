"""A till without an office that release 0.1.0 left, and all that it exported."""

import json
import shutil

import pytest

import paraph
from tests import rig
from tests.releases.frozen import (
    ACCEPTED,
    DONE,
    LOCKED,
    NOT_ENROLLED,
    RELEASE,
    REPLAY,
    assert_same_ink,
    clock_at,
    copy_state,
    ending,
    read_json,
    read_lines,
    refusal,
    run,
    verify,
)

FOLDER = RELEASE / "standalone"
FACTS = read_json("standalone/facts.json")
EVENTS = read_lines("standalone/events.jsonl")
EXCHANGES = read_lines("standalone/exchanges.jsonl")
KEY = FACTS["key"]["x"]


def till_in(folder, **options):
    return rig.Rig(folder, env=clock_at(FACTS["written_unix"] + 10), **options)


def audit(lines):
    text = "".join(json.dumps(line) + "\n" for line in lines)
    return json.loads(
        run("audit", "-", f"--key=shop/till={KEY}", "--complete", "--json", input=text)
    )


def open_bundle(bundle, out):
    return run("keys", "open", bundle, out, "--key", FOLDER / "peer.pem", f"--from={KEY}")


@pytest.fixture(scope="module")
def till(tmp_path_factory):
    """The tests share it, and none depends on what another changes."""
    folder = tmp_path_factory.mktemp("till")
    copy_state("standalone/till", folder)
    settings = {"peers.peer": FACTS["peer_key"], "retention.signatures_days": 30}
    with till_in(folder, settings=settings) as till:
        yield till


def test_the_till_keeps_its_identity_and_finds_its_store_sound(till):
    assert till.client.status["public_key"] == FACTS["key"]
    assert till.client.status["epoch"] == EVENTS[0]["epoch"]
    # The exit status is no guide, because the check also faults the test's open broker.
    output = rig.paraph("check", "--json", "--config", till.daemon.config).stdout
    results = {line["check"]: line["result"] for line in map(json.loads, output.splitlines())}
    assert (results["keys"], results["store"]) == ("ok", "ok")


def test_a_customer_verifies(till):
    assert verify(till, "plain", "first-unused") == ACCEPTED


@pytest.mark.parametrize("customer", ["rejected-five-times", "locked-by-admin"])
def test_a_lock_holds_until_it_is_lifted(till, customer):
    assert refusal(till, customer) == LOCKED
    assert ending(till.client.ask("unlock", customer=customer)) == DONE
    request_id = till.client.send("verify", customer=customer, transaction="t")
    till.client.wait("progress", request_id=request_id, step="waiting")
    assert ending(till.client.ask("cancel", target=request_id)) == DONE


def test_the_count_of_rejections_goes_on(till):
    assert verify(till, "rejected-four-times", "stranger") == ("rejected", "mismatch")
    assert refusal(till, "rejected-four-times") == LOCKED


def test_an_erased_customer_stays_erased(till):
    assert refusal(till, "erased") == NOT_ENROLLED


def test_a_signature_that_was_accepted_is_a_replay(till):
    assert verify(till, "plain", "first-accepted") == REPLAY


def test_every_request_gets_its_stored_answer_again(till):
    repeated = [till.client.ask(each["op"], **each["request"]) for each in EXCHANGES]
    for answer, exchange in zip(repeated, EXCHANGES, strict=True):
        assert exchange["answer"].items() <= answer.items()
    changed = EXCHANGES[0]["request"] | {"customer": "another"}
    assert till.client.ask(EXCHANGES[0]["op"], **changed)["reason"] == "conflict"


def test_the_request_that_was_running_ends_as_interrupted(till):
    answer = till.client.ask("verify", **FACTS["running"])
    assert ending(answer) == ("no_decision", "interrupted")


def test_the_kept_signature_can_be_exported_and_confirmed(till, tmp_path):
    target = FACTS["accepted"]
    answer = till.client.ask("export", customer="plain", target=target, peer="peer")
    (tmp_path / "bundle").write_text(answer["bundle"])
    open_bundle(tmp_path / "bundle", tmp_path / "kept.csv")
    assert_same_ink(paraph.read(tmp_path / "kept.csv"), "first-accepted", tolerance_mm=0.5)
    assert till.client.ask("confirm", target=target)["references"] == 4


def test_the_old_events_are_sent_again_and_new_ones_continue_their_chain(till):
    since = till.client.mark()
    last_seq = till.client.ask("events", seq=1)["last_seq"]
    events = [
        till.client.next_message(since, lambda _, body, seq=seq: body.get("seq") == seq)[1]
        for seq in range(1, last_seq + 1)
    ]
    assert events[: len(EVENTS)] == EVENTS
    [chain] = audit(events)["chains"]
    assert chain["events"] == last_seq > len(EVENTS)


def test_the_exported_events_and_proofs_pass_the_audit():
    report = audit([*EVENTS, *(each["answer"] for each in EXCHANGES)])
    [chain] = report["chains"]
    assert (chain["events"], report["proofs"]) == (len(EVENTS), len(EXCHANGES))
    assert chain["blanked"] == sum("blanked" in event for event in EVENTS) > 0


def test_the_bundle_of_a_signature_opens(tmp_path):
    printed = open_bundle(FOLDER / "signature.bundle", tmp_path / "kept.csv")
    assert FACTS["accepted"] in printed
    assert_same_ink(paraph.read(tmp_path / "kept.csv"), "first-accepted", tolerance_mm=0.5)


def test_the_bundle_of_a_template_imports_with_its_lock(tmp_path):
    (tmp_path / "state/keys").mkdir(parents=True)
    shutil.copy(FOLDER / "peer.pem", tmp_path / "state/keys/device.pem")
    customer, bundle = "locked-by-admin", (FOLDER / "locked-by-admin.bundle").read_text().strip()
    with rig.Rig(tmp_path, device="peer", settings={"peers.till": KEY}) as peer:
        assert peer.client.ask("import", customer=customer, bundle=bundle)["references"] == 3
        assert refusal(peer, customer) == LOCKED
        assert ending(peer.client.ask("unlock", customer=customer)) == DONE
        assert verify(peer, customer, "first-unused") == ACCEPTED


def test_the_backup_restores(tmp_path):
    till, events = till_in(tmp_path), tmp_path / "events.jsonl"
    options = ["--recovery-key", FOLDER / "recovery.pem", "--events", events]
    run("restore", FOLDER / "till.backup", *options, "--config", till.daemon.write_config())
    assert [json.loads(line) for line in events.read_text().splitlines()] == EVENTS

    with till.broker, till.daemon, till.pad, till.client:
        till.client.wait_status("unavailable", reason="restored", public_key=FACTS["key"])
        assert ending(till.client.ask("resume")) == DONE
        till.client.wait_status("ready")
        assert refusal(till, "rejected-five-times") == LOCKED
        assert refusal(till, "locked-by-admin") == LOCKED
        assert refusal(till, "erased") == NOT_ENROLLED
        assert verify(till, "plain", "first-unused") == ACCEPTED
