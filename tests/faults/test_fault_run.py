"""The short fault run, and proof that its checks can fail."""

import copy

import pytest

from tests.daemon.box import ending
from tests.faults.box import FaultyBox
from tests.faults.record import broken_promises
from tests.faults.run import Run
from tests.faults.traffic import CUSTOMER, enrol_customer


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("faults"), seed=1).go(kills=2)


def test_no_promise_is_broken(record):
    assert broken_promises(record) == []


def flip(answer):
    return answer | {"outcome": "rejected"}


def decision_of(record, answer):
    return next(each for each in record.stored if each["request_id"] == answer["request_id"])


SABOTAGE = {
    "two_answers": lambda record, answer: record.heard.append(("response/verify", flip(answer))),
    "answer_lost": lambda record, answer: record.repeated.pop(answer["request_id"]),
    "answer_changed": lambda record, answer: answer.update(flip(answer)),
    "wrong_verdict": lambda record, answer: setattr(
        record.asked[answer["request_id"]], "deserves", None
    ),
    "internal": lambda record, answer: answer.update(reason="internal"),
    "early_timeout": lambda record, answer: record.timeouts_mono.update(
        {answer["request_id"]: record.asked[answer["request_id"]].sent_mono + 1}
    ),
    "event_lost": lambda record, answer: record.stored.clear(),
    "wrong_events": lambda record, answer: record.stored.append(decision_of(record, answer)),
    "event_differs": lambda record, answer: decision_of(record, answer).update(outcome="rejected"),
    "gap": lambda record, answer: record.stored.pop(1),
}


@pytest.mark.parametrize("code", SABOTAGE)
def test_each_check_can_fail(record, code):
    spoilt = copy.copy(record)
    for part in ("asked", "heard", "timeouts_mono", "repeated", "stored"):
        setattr(spoilt, part, copy.deepcopy(getattr(record, part)))
    heard = (body for at, body in spoilt.heard if at == "response/verify")
    accepted = next(body for body in heard if body["outcome"] == "accepted")
    SABOTAGE[code](spoilt, spoilt.repeated[accepted["request_id"]])
    assert code in dict(broken_promises(spoilt))


@pytest.mark.parametrize("killed", [True, False])
def test_a_decision_whose_fsync_fails_gets_one_answer(tmp_path, killed):
    """SQLite reports such a commit as failed, and may find it whole when it next opens the file."""
    enrol_customer(tmp_path)
    with FaultyBox(tmp_path, settings={"metrics_interval_s": 1, "pad.pause_s": 1}) as box:
        client, ask = box.client, {"customer": "alice", "transaction": "t"}
        client.wait("event/stability")
        request_id = client.send("verify", **ask)
        client.wait("progress", request_id=request_id)
        box.pad.play(CUSTOMER.sign(5))
        box.break_disk("failing fsync")
        client.wait_status("unavailable", reason="store_unavailable")
        meanwhile = client.ask("verify", request_id=request_id, **ask)
        assert ending(meanwhile) == ("no_decision", "store_unavailable")
        since = client.mark()
        if killed:
            box.daemon.kill()
            box.start_daemon()
            assert client.ask("verify", request_id=request_id, **ask) == meanwhile
            since = client.mark()
        box.mend_disk()
        client.wait_status("ready")
        if killed:
            client.send("verify", request_id=request_id, **ask)
        answer = client.wait("response/verify", since)
        assert ending(answer) in {("accepted", None), ("no_decision", "interrupted")}
        assert all(each in (meanwhile, answer) for each in client.bodies("response/verify"))
        assert client.ask("verify", request_id=request_id, **ask) == answer
        assert ending(client.wait("event/decision")) == ending(answer)
