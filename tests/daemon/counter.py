"""A real desk, store and verifier on a simulated clock, with no broker, pad or child process."""

import json
from functools import cache

import msgspec

from paraph.daemon.config import Config
from paraph.daemon.controller import Controller
from paraph.daemon.machine.events import Captured, PadChanged, Trained
from paraph.daemon.pad_input import PadInput
from paraph.daemon.store import Store
from paraph.daemon.store.keys import load_keys
from paraph.daemon.wire.requests import parse_request
from paraph.daemon.workers.jobs import Training
from paraph.daemon.workers.trainer import Trainer
from paraph.daemon.workers.training_process import train
from paraph.models.verifier import Verifier
from paraph.simulator.signers import Signer
from tests.rig import new_id


@cache
def genuine(attempt, seed=2003):
    return Signer(seed).sign(attempt)


def stranger(attempt=0):
    return genuine(attempt, seed=77)


class FakeClock:
    mono_s, unix_s, is_synced = 1000.0, 1.8e9, False

    def mono(self):
        return self.mono_s

    def unix(self):
        return self.unix_s

    def synced(self):
        return self.is_synced

    def advance(self, seconds):
        self.mono_s += seconds
        self.unix_s += seconds


class SilentReader:
    def begin_signature(self):
        pass

    def end_signature(self):
        pass


@cache
def _train_once(job):
    return train(msgspec.msgpack.decode(job, type=Training))


class InlineTrainer(Trainer):
    def _started(self):
        pass

    def _submit(self, call, job):
        self._post(Trained(call.key, _train_once(msgspec.msgpack.encode(job))))


class Counter:
    """Answers, progress and events are given as the JSON that would be published."""

    def __init__(self, state_dir, scorer=None, **settings):
        state_dir.mkdir(exist_ok=True)
        self.config = Config("shop", "till", state_dir, **settings)
        self.keys, self.clock = load_keys(state_dir), FakeClock()
        self.verifier = scorer or Verifier()
        self.answers, self.progress, self.posted, self.rewound = [], [], [], []
        self.start()

    def start(self):
        """Also stands for a restart, as it keeps nothing but the files."""
        self.store = Store(self.config, self.keys, self.clock)
        station = PadInput(SilentReader(), 1.5, self.clock)
        trainer = InlineTrainer(self.store, self.posted.append)
        parts = (self.keys.device, self.verifier, station, trainer, self)
        self.desk = Controller(self.config, self.store, *parts)
        self.store.open()
        self.desk.recover()
        self.desk.tell(PadChanged(True))

    def answer(self, _, response):
        self.answers.append(json.loads(msgspec.json.encode(response)))

    def report(self, _, progress):
        self.progress.append(msgspec.to_builtins(progress))

    def rewind(self, seq):
        self.rewound.append(seq)

    def send(self, op, **fields):
        fields = {"request_id": new_id()} | fields
        self.desk.ask(parse_request(op, json.dumps(fields).encode()))
        return fields["request_id"]

    def sign(self, signature):
        self.desk.tell(Captured(signature))

    def finish_training(self):
        while self.posted:
            self.desk.tell(self.posted.pop(0))

    def ask(self, op, *signatures, **fields):
        before = len(self.answers)
        request_id = self.send(op, **fields)
        for signature in signatures:
            self.sign(signature)
        self.finish_training()
        [answer] = [each for each in self.answers[before:] if each["request_id"] == request_id]
        return answer

    def enrol(self, customer="alice"):
        answer = self.ask("enrol", *map(genuine, range(5)), customer=customer)
        assert answer["outcome"] == "done", answer
        return answer

    def verify(self, signature, customer="alice", **fields):
        return self.ask("verify", signature, customer=customer, **{"transaction": "t"} | fields)

    def events(self, kind=None):
        events = [json.loads(event.encode()) for event in self.store.events.read(1, 10**6)]
        return [event for event in events if kind in (None, event["type"])]

    def prune(self):
        with self.store.transaction():
            self.store.prune()

    def files(self):
        return b"".join(path.read_bytes() for path in self.config.state_dir.glob("paraph.db*"))


def ending(answer):
    return answer["outcome"], answer["reason"]
