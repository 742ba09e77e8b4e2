"""Checks what the power cuts so far have left, then keeps the store busy until the next one.

All that is asked and heard is noted on the host, where a cut cannot reach it.
"""

import argparse
import json
from collections import Counter
from itertools import pairwise
from pathlib import Path

from paraph.daemon.wire.chain import check_event, decode_event
from paraph.daemon.wire.keys import PublicKey
from tests.rig import new_id
from tests.vm.guest.box import SIGNER, Box
from tests.vm.guest.pads import UhidPad
from tests.vm.guest.system import qemu, run

NOTES = Path("notes.jsonl")
CUSTOMER = "survivor"
WRITES_A_SECOND = 4  # a slow card, on which the daemon spends its time in commits
POSSIBLE = {
    "genuine": {"accepted", "rejected", "no_decision"},
    "forged": {"rejected", "no_decision"},
    "nothing": {"no_decision"},
}


def note(**entry):
    with NOTES.open("a") as notes:
        notes.write(json.dumps(entry) + "\n")


def noted(key):
    lines = NOTES.read_text().split("\n")[:-1] if NOTES.exists() else []
    return [entry[key] for entry in map(json.loads, lines) if key in entry]


class Traffic:
    def __init__(self, box):
        self._box, self._client, self._noted_until = box, box.client, box.client.mark()

    def verify(self, ink, before_finish=lambda: None):
        request = self._note("verify", ink, customer=CUSTOMER, transaction="t")
        request_id = self._box.begin_verify(**request)
        if ink != "nothing":
            write = SIGNER.sign if ink == "genuine" else SIGNER.forge
            self._box.pad.play(write(next(self._box.attempts)))
        before_finish()
        self._client.send("cancel" if ink == "nothing" else "finish", target=request_id)
        self._await("verify", request_id)

    def unlock(self):
        request = self._note("unlock", None, customer=CUSTOMER)
        self._await("unlock", self._client.send("unlock", **request))

    def _note(self, op, ink, **request):
        request["request_id"] = new_id()
        note(asked=[op, ink, request])
        return request

    def _await(self, op, request_id):
        note(answer=self._client.wait(f"response/{op}", request_id=request_id))
        since, self._noted_until = self._noted_until, self._client.mark()
        for event in self._client.bodies("event/", since):
            note(event=event)


def work_until_cut(box, cut):
    def arm():
        limits = dict.fromkeys(["bps", "bps_rd", "bps_wr", "iops", "iops_rd"], 0)
        qemu("block_set_io_throttle", device="disk", iops_wr=WRITES_A_SECOND, **limits)
        Path("armed").touch()

    traffic = Traffic(box)
    traffic.verify("genuine")
    traffic.unlock()
    # The cut falls on an acceptance, on a rejection, or among quick requests.
    traffic.verify(["nothing", "genuine", "forged"][cut % 3], before_finish=arm)
    while True:
        traffic.unlock()
        traffic.verify("nothing")


def check_answers(client):
    """Gives the outcome of each verification that the box admitted."""
    earlier = {answer["request_id"]: answer for answer in noted("answer")}
    outcomes = {}
    asked = noted("asked")
    print(f"the cut came in {asked[-1][0]} (ink: {asked[-1][1]})")
    for op, ink, request in asked:
        request_id = request["request_id"]
        if request_id in earlier:
            answer = client.ask(op, **request)
            assert answer == earlier[request_id], (answer, earlier[request_id])
        elif op == "verify" and (answer := client.ask("result", target=request_id).get("result")):
            print(f"unanswered until now: {answer['outcome']} ({answer['reason']})")
            note(answer=answer)
        else:
            continue
        if op == "verify":
            assert answer["outcome"] in POSSIBLE[ink], (ink, answer)
            outcomes[request_id] = answer["outcome"]
    return outcomes


def check_events(client):
    """Gives all that the box has stored."""
    since = client.mark()
    last_seq = client.ask("events", seq=1)["last_seq"]
    stored = [
        client.next_message(since, lambda _, body, seq=seq: body.get("seq") == seq)[1]
        for seq in range(1, last_seq + 1)
    ]
    key = PublicKey.parse(client.status["public_key"]["x"])
    chain = [decode_event(json.dumps(event).encode()) for event in stored]
    for event in chain:
        check_event(event, {key.key_id: key})
    assert all(later.link.follows(former.link) for former, later in pairwise(chain))
    lost = [event for event in noted("event") if event not in stored]
    assert not lost, lost
    return stored


def check(client):
    outcomes, events = check_answers(client), check_events(client)
    decisions = [(e["request_id"], e["outcome"]) for e in events if e["type"] == "decision"]
    assert sorted(decisions) == sorted(outcomes.items()), (decisions, outcomes)
    assert "accepted" in outcomes.values()
    print(f"intact: {len(events)} events, and the decisions {dict(Counter(outcomes.values()))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cut", type=int, default=0, help="the number of the coming cut")
    cut = parser.parse_args().cut
    with Box(first_attempt=100 * cut) as box, UhidPad("hid-pen") as pad:
        if cut == 1:
            box.configure_pad()
            run("sync")  # the installation is not what is tested
        box.wait_for_pad(pad)
        if cut == 1:
            box.enrol(CUSTOMER, SIGNER, references=5)
        else:
            check(box.client)
        if cut:
            work_until_cut(box, cut)


if __name__ == "__main__":
    main()
