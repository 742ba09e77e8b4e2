"""What one box was asked and what it said, and the promises that this must keep."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

from paraph.daemon.maintenance.audit.auditor import Auditor
from paraph.daemon.maintenance.public_keys import PinnedKey
from paraph.daemon.wire.keys import PublicKey
from tests.faults.traffic import TIMEOUT_S, Asked

# Not final answers: the request was not admitted, and may be sent again.
REFUSALS = {"busy", "pending", "unknown_request", "store_unavailable"}
NEVER_DUE = {"internal", "store_damaged", "conflict", "replay"}


@dataclass
class Record:
    key: PublicKey
    asked: dict[str, Asked]
    heard: list[tuple[str, dict]]  # during the faults
    timeouts_mono: dict[str, float]  # when each `timeout` was first heard
    repeated: dict[str, dict]  # afterwards: the answer to each admitted request, sent again
    stored: list[dict]  # afterwards: every event in the store


def final_answers(heard):
    answers = defaultdict(list)
    for topic, body in heard:
        for answer in (body, body.get("result")) if topic.startswith("response/") else ():
            if answer and answer["reason"] not in REFUSALS:
                answers[answer["request_id"]].append(answer)
    return answers


def admitted(heard):
    return {*final_answers(heard), *(body["request_id"] for at, body in heard if at == "progress")}


def broken_promises(record):
    """Each as a code and what it is about."""
    return [*_of_answers(record), *_of_verdicts(record), *_of_events(record), *_of_audit(record)]


def _of_answers(record):
    answers = final_answers(record.heard)
    for request_id in admitted(record.heard):
        heard, repeated = answers[request_id], record.repeated.get(request_id)
        if any(answer != heard[0] for answer in heard):
            yield "two_answers", request_id
        if not repeated or repeated["reason"] in REFUSALS:
            yield "answer_lost", request_id
        elif heard and repeated != heard[0]:
            yield "answer_changed", request_id


def _of_verdicts(record):
    for request_id, answer in record.repeated.items():
        asked = record.asked[request_id]
        if answer["outcome"] in ("accepted", "rejected") and answer["outcome"] != asked.deserves:
            yield "wrong_verdict", request_id
        if answer["reason"] in NEVER_DUE:
            yield answer["reason"], request_id
    for request_id, heard_mono in record.timeouts_mono.items():
        if heard_mono - record.asked[request_id].sent_mono < TIMEOUT_S:
            yield "early_timeout", request_id


def _of_events(record):
    stored = {event["seq"]: event for event in record.stored}
    for topic, event in record.heard:
        if topic.startswith("event/") and stored.get(event["seq"]) != event:
            yield "event_lost", event["seq"]
    by_request = defaultdict(list)
    for event in record.stored:
        by_request[event["request_id"]].append(event)
    for request_id, answer in record.repeated.items():
        events, op = by_request[request_id], record.asked[request_id].op
        due = Counter(
            decision=int(op == "verify"),
            stability=int(answer["outcome"] in ("accepted", "rejected")),
            unlock=int(op == "unlock"),
        )
        found = Counter(event.get("action", event["type"]) for event in events)
        del found["lock"]
        if +due != found:
            yield "wrong_events", request_id
        for event in events:
            if event["type"] == "decision" and _ending(event) != _ending(answer):
                yield "event_differs", request_id


def _of_audit(record):
    auditor = Auditor([PinnedKey(record.key)])
    for body in [*record.stored, *record.repeated.values()]:
        auditor.read(body["request_id"], json.dumps(body).encode())
    report = auditor.report(complete=True)
    yield from ((problem.code, problem.message) for problem in report.problems)
    if len(report.chains) != 1:
        yield "store_replaced", len(report.chains)


def _ending(body):
    return body["outcome"], body["reason"]
