"""The real daemon on a simulated clock, with stand-ins for its broker, pad and workers."""

import json
from functools import cache
from itertools import count

import msgspec

from paraph.daemon.config import Config
from paraph.daemon.machine.events import Captured
from paraph.daemon.service import Service
from paraph.daemon.store.keys import load_keys
from paraph.daemon.wire.client import Delivered, Message
from paraph.daemon.workers.jobs import JobError, TrainingJob
from paraph.daemon.workers.training_process import train
from paraph.drivers.status import PadStatus
from paraph.errors import ParaphError
from paraph.models.verifier import Verifier
from paraph.simulator.signers import Signer
from tests.rig import new_id

PAD_READY = PadStatus(None, "ready", "wacom-v")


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


class FakeClient:
    """A broker that acknowledges everything. It reports no connection until a test says so."""

    alive = True

    def __init__(self, post, on_publish):
        self.post, self._on_publish, self._mids = post, on_publish, count(1)

    def start(self):
        pass

    def stop(self, last):
        self._on_publish(last)

    def publish(self, message):
        self._on_publish(message)
        self.post(Delivered(mid := next(self._mids), denied=False))
        return mid


class FakeReader:
    heartbeat_mono = 0.0
    screen = None  # This one is wanted on the pad.

    def __init__(self, post):
        self.post = post

    def start(self):
        self.post(PAD_READY)

    def stop(self):
        pass

    def is_alive(self):
        return True

    def begin_signature(self):
        pass

    def show(self, screen):
        self.screen = screen

    def end_signature(self):
        self.screen = None


class FakeWorker:
    """It only queues its job. `Box.finish_training` does the training jobs."""

    def __init__(self, jobs):
        self._jobs = jobs

    def submit(self, job, done):
        self._jobs.append((job, done))

    def stop(self):
        pass


@cache
def _train_once(job):
    try:
        return train(msgspec.msgpack.decode(job, type=TrainingJob))
    except ParaphError as error:
        return JobError(error.code)


class Box:
    """Answers, progress and events are given as the JSON that is published."""

    def __init__(self, state_dir, scorer=None, *, name="till", clock=None, **settings):
        state_dir.mkdir(exist_ok=True)
        self.config = Config("shop", name, state_dir, **settings)
        self.keys, self.clock = load_keys(state_dir), clock or FakeClock()
        self.verifier = scorer or Verifier()
        self.answers, self.progress = [], []
        self.start()

    def start(self):
        """This also stands for a restart, as it keeps nothing but the files."""
        self.jobs, self.measurements, self.questions, self.sent_events = [], [], [], []
        self.service = Service(
            self.config,
            self.keys,
            self.verifier,
            self.clock,
            make_client=self._make_client,
            make_reader=self._make_reader,
            make_worker=lambda: FakeWorker(self.jobs),
            run_in_background=self.measurements.append,
        )
        self.store, self.controller = self.service.store, self.service.controller
        self.service.start()
        self.drain()

    def _make_client(self, settings, client_id, subscriptions, post, will):
        self.client = FakeClient(post, self._published)
        return self.client

    def _make_reader(self, settings, post):
        self.reader = FakeReader(post)
        return self.reader

    def _published(self, message):
        match message.topic.split("/")[4]:
            case "response":
                self.answers.append(json.loads(message.payload))
            case "progress":
                self.progress.append(json.loads(message.payload))
            case "status":
                self.status = json.loads(message.payload)
            case "metrics":
                self.metrics = json.loads(message.payload)
            case "event":
                self.sent_events.append(message.payload)
            case "office":
                self.questions.append(message)

    def drain(self):
        while self.service.step(0):
            pass

    def from_broker(self, event):
        self.client.post(event)
        self.drain()

    def from_pad(self, event):
        self.reader.post(event)
        self.drain()

    def send(self, op, **fields):
        fields = {"request_id": new_id()} | fields
        self.from_broker(Message(self.config.topics.request(op), json.dumps(fields).encode()))
        return fields["request_id"]

    def sign(self, signature):
        self.from_pad(Captured(signature))

    def finish_training(self):
        while self.jobs:
            job, done = self.jobs.pop(0)
            done(_train_once(msgspec.msgpack.encode(job)))
            self.drain()

    def finish_measuring(self):
        self.service.tick()
        while self.measurements:
            self.measurements.pop(0)()
            self.drain()
            self.service.tick()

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
