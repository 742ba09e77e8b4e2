"""Real parts in separate processes: mosquitto, `paraph simulate`, `paraph run`, a paho client.

with Rig(tmp_path) as rig:
    rig.enrol("alice", Signer(1))
    assert rig.verify("alice", Signer(1).sign(9))["outcome"] == "accepted"
"""

from contextlib import ExitStack
from itertools import count

from tests.rig.client import PlainClient, new_id
from tests.rig.processes import Daemon, Mosquitto, Simulator, free_port, paraph, wait_for

__all__ = [
    "Daemon",
    "Mosquitto",
    "PlainClient",
    "Rig",
    "Simulator",
    "free_port",
    "new_id",
    "paraph",
    "wait_for",
]


class Rig:
    """One box that is `ready`, on its own broker unless it is given one."""

    def __init__(self, folder, *, broker=None, model="wacom-v", **daemon):
        folder.mkdir(exist_ok=True)
        self._own_broker = broker is None
        self.broker = broker or Mosquitto(folder)
        self.pad = Simulator(folder, model)
        self.daemon = Daemon(folder, self.broker.port, self.pad, **daemon)
        self.client = PlainClient(self.broker.port, self.daemon.prefix)

    def __enter__(self):
        with ExitStack() as stack:
            for part in [self.broker] * self._own_broker + [self.daemon, self.pad, self.client]:
                stack.enter_context(part)
            self.client.wait_status("ready")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def restart(self):
        """After a `kill -9`."""
        self.daemon.kill()
        self.client.wait_status("offline")
        self.daemon.start()
        self.client.wait_status("ready")

    def sign(self, op, signatures, *, finish=True, **fields):
        """Plays the next signature at each `waiting`, and returns the answer."""
        signatures, since = iter(signatures), self.client.mark()
        request_id = self.client.send(op, **fields)
        while True:
            since, got = self.client.next_message(
                since,
                lambda topic, body: (
                    body.get("request_id") == request_id
                    and (topic == f"response/{op}" or body.get("step") == "waiting")
                ),
            )
            if "outcome" in got:
                return got
            self.pad.play(next(signatures))
            if finish:
                self.client.send("finish", target=request_id)

    def enrol(self, customer, signer, **fields):
        signatures = map(signer.sign, count())
        answer = self.sign("enrol", signatures, customer=customer, **{"references": 3} | fields)
        assert answer["outcome"] == "done", answer
        return answer

    def verify(self, customer, signature, **fields):
        return self.sign("verify", [signature], customer=customer, **{"transaction": "t"} | fields)
