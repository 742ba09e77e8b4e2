"""What the tills do meanwhile, and the record of what they asked."""

import random
import threading
import time
from dataclasses import dataclass, field
from functools import cache
from itertools import count

from paraph.models.enrolment import enrol
from paraph.models.verifier import Verifier
from paraph.simulator.bench import through_pad
from paraph.simulator.signers import Signer
from tests.daemon.box import Box
from tests.rig import new_id

CUSTOMER, STRANGER = Signer(12), Signer(77)  # both sign in about two seconds
MARGIN = 1.0  # a signature's distance from the threshold, so that only a fault could change it
TIMEOUT_S = 30


@dataclass
class Asked:
    op: str
    fields: dict
    deserves: str | None = None  # the verdict for what was signed, if anything was
    sent_mono: float = field(default_factory=time.monotonic)


@cache
def references():
    return [through_pad("wacom-v", CUSTOMER.sign(attempt)) for attempt in range(5)]


def enrol_customer(folder):
    folder.mkdir(exist_ok=True)
    box = Box(folder / "state")
    assert box.ask("enrol", *references(), customer="alice")["outcome"] == "done"
    box.store.close()
    return box.keys.device.public


def clear_cases(signer, deserves):
    """Never the same one twice, which would be a replay."""
    template, verifier = enrol(references()), Verifier()
    for attempt in count(5):
        signature = signer.sign(attempt)
        verdict = verifier.verify(template, through_pad("wacom-v", signature))
        lead = verdict.score - verdict.threshold
        if lead > MARGIN if deserves == "accepted" else lead < -MARGIN:
            yield signature, deserves


class Traffic:
    """`sign` and `chatter` each run on a thread of their own until `stopping` is set."""

    def __init__(self, box, seed):
        self.asked = {}
        self.stopping = threading.Event()
        self._box, self._client, self._seed = box, box.client, seed

    def sign(self):
        genuine, forged = clear_cases(CUSTOMER, "accepted"), clear_cases(STRANGER, "rejected")
        for turn in count():
            signature, deserves = next(forged if turn % 3 == 1 else genuine)
            while not (request_id := self._get_pad()):
                if self.stopping.wait(0.2):
                    return
            self.asked[request_id].deserves = deserves
            since = self._client.mark()
            self._box.pad.play(signature)
            self._send("finish", target=request_id)
            self._hear(since, request_id, "response/verify")

    def chatter(self):
        """Requests that commit at once, and repeats of those that have been answered."""
        dice = random.Random(self._seed)
        while not self.stopping.wait(dice.expovariate(6)):
            verifications = self._client.bodies("response/verify", max(self._client.mark() - 99, 0))
            decided = [each["request_id"] for each in verifications if each["reason"] != "busy"]
            match dice.randrange(6):
                case 0:
                    self._send("verify", customer="nobody", transaction=new_id())
                case 1:
                    self._send("erase", customer="ghost")
                case 2 if decided:
                    self._send("result", target=dice.choice(decided))
                case 3 if decided:
                    earlier = self.asked[dice.choice(decided)]
                    if earlier.deserves:  # so it was admitted, and cannot take the pad again
                        self._client.send(earlier.op, **earlier.fields)
                case _:
                    self._send("unlock", customer="alice")

    def _get_pad(self):
        if self.stopping.is_set() or self._client.status.get("state") == "offline":
            return None
        since = self._client.mark()
        request_id = self._send("verify", customer="alice", transaction="t", timeout_s=TIMEOUT_S)
        heard = self._hear(since, request_id, "progress", "response/verify")
        if heard == "progress":
            return request_id
        if heard is None:
            self._send("cancel", target=request_id)
        elif self._client.bodies("response/verify", since)[-1]["reason"] == "busy":
            holder = self._client.bodies("progress")[-1:]  # its `finish` or `cancel` was lost
            for progress in holder:
                self._send("cancel", target=progress["request_id"])
        return None

    def _send(self, op, **fields):
        fields["request_id"] = new_id()
        self.asked[fields["request_id"]] = Asked(op, fields)
        return self._client.send(op, **fields)

    def _hear(self, since, request_id, *topics):
        """The first topic that tells of the request. A till gives up soon."""
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline:
            for topic, body, _ in self._client.heard[since:]:
                if topic in topics and body["request_id"] == request_id:
                    return topic
            time.sleep(0.02)
        return None
