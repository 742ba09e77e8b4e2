"""Real desks, stores and an office on one simulated clock, with a broker that tests control."""

import json
from itertools import count

from paraph.daemon.config import Config, OfficeSettings, Retention
from paraph.daemon.controller import Controller
from paraph.daemon.machine.events import PadChanged
from paraph.daemon.office_client import OfficeClient
from paraph.daemon.pad_input import PadInput
from paraph.daemon.store import Store
from paraph.daemon.store.keys import load_keys
from paraph.daemon.wire.envelope import open_envelope
from paraph.daemon.wire.fleet import OrderKind, Question
from paraph.daemon.wire.health import DeviceState, PadState, Status
from paraph.models.verifier import Verifier
from paraph.office import customers, devices, orders
from paraph.office.config import OfficeConfig
from paraph.office.database import Database
from paraph.office.export import ExportFormat, export
from paraph.office.message_handler import MessageHandler
from paraph.office.web.findings import findings
from tests.daemon.counter import (
    Counter,
    FakeClock,
    InlineTrainer,
    SilentReader,
    ending,
    genuine,
    stranger,
)

READY = Status(DeviceState.READY, None, None, PadState(True, "wacom-v"), {}, {}, None)
SYNC_S = 15


class Till(Counter):
    def __init__(self, chain, name, **settings):
        self.chain, self.name, self.status = chain, name, READY
        state_dir = chain.folder / f"{name}-{len(chain.tills)}"
        state_dir.mkdir()
        self.config = Config("shop", name, state_dir, **settings)
        self.keys, self.clock, self.verifier = load_keys(state_dir), chain.clock, Verifier()
        self.answers, self.progress, self.posted = [], [], []
        self.online = True
        self.start()

    def start(self):
        self.store, self.letters, self.next_seq = (
            Store(self.config, self.keys, self.clock),
            [],
            None,
        )
        config, key = self.config, self.keys.device
        self.liaison = config.office and OfficeClient(
            config.office, config.topics, self.store, key, self
        )
        station = PadInput(SilentReader(), 1.5, self.clock)
        trainer = InlineTrainer(self.store, self.posted.append)
        self.desk = Controller(
            config, self.store, key, self.verifier, station, trainer, self, self.liaison
        )
        self.store.open()
        self.desk.recover()
        self.desk.tell(PadChanged(True))

    @property
    def fingerprint(self):
        return self.keys.device.public.key_id

    def ask_office(self, message):
        self.letters.append(message)

    def rewind(self, seq):
        self.next_seq = seq

    def hear(self, payload):
        if reply := self.liaison.line.read(payload):
            self.desk.attend_office(self.status, reply)

    def publish_events(self):
        """The shop's broker takes them even while its bridge is cut."""
        events = self.store.events.read(self.next_seq or self.store.events.sent_seq + 1, 10**6)
        self.next_seq = None
        with self.store.transaction():
            self.store.events.mark_sent(self.store.events.last_seq)
        return [event.encode() for event in events]

    def ask(self, op, *signatures, **fields):
        request_id = self.send(op, **fields)
        self.chain.run()
        return self.complete(request_id, *signatures)

    def complete(self, request_id, *signatures):
        for signature in signatures:
            self.sign(signature)
        self.finish_training()
        for _ in range(20):
            self.chain.run()
            if found := [each for each in self.answers if each["request_id"] == request_id]:
                [answer] = found
                return answer
            self.clock.advance(0.5)
        raise AssertionError("no answer")

    def enrolment(self, op="enrol", customer="alice", writer=genuine):
        return ending(self.ask(op, *map(writer, range(5)), customer=customer))

    def genuine(self, customer="alice"):
        return ending(self.verify(genuine(next(self.chain.attempts)), customer))

    def forged(self, customer="alice"):
        return ending(self.verify(stranger(9), customer))

    def holds(self, customer="alice"):
        return self.store.customers.find(customer) is not None


class Chain:
    """`passes(body)` says which letters arrive, and `returns(body)` whose replies do."""

    def __init__(self, folder, url=None):
        self.folder, self.clock, self.tills = folder, FakeClock(), []
        self.config = OfficeConfig(folder / "office", url)
        self.database = Database(self.config, self.clock.unix)
        self.clerk = MessageHandler(self.config, self.database)
        self.asked, self.replied = [], []  # all that the broker has seen
        self.passes = self.returns = self.carries = lambda _: True
        self.attempts = count(5)

    def settings(self, **options):
        return OfficeSettings(self.database.key.public, **options)

    def till(self, name, *, may_change=True, retention=None, **options):
        till = self.lone_till(
            name, office=self.settings(**options), retention=retention or Retention()
        )
        self.approve(till, may_change=may_change)
        return till

    def lone_till(self, name, **settings):
        self.tills.append(Till(self, name, **settings))
        return self.tills[-1]

    def approve(self, till, *, may_change=True):
        self.run()
        with self.database.changing() as connection:
            devices.approve(connection, till.fingerprint, may_change=may_change)
        self.run(SYNC_S)

    def revoke(self, till):
        with self.database.changing() as connection:
            devices.revoke(connection, till.fingerprint)

    def run(self, seconds=0):
        """Lets the time pass, and then everything be said that is due."""
        self.clock.advance(seconds)
        while sum(self._carry(till) for till in self.tills if till.liaison):
            pass

    def settle(self):
        for _ in range(3):
            self.run(2 * SYNC_S)

    def _carry(self, till):
        till.desk.attend_office(till.status)
        letters, till.letters = till.letters, []
        events = list(filter(self.carries, till.publish_events()))
        if not till.online:
            return 0
        if events:
            self.clerk.take_events(events)
        for letter in letters:
            self.asked.append(letter)
            body = open_envelope(letter.topic, letter.payload, Question, self.database.key).body
            if self.passes(body):
                self.replied.append(self.answer(letter))
                if self.returns(body):
                    till.hear(self.replied[-1])
        return len(letters) + len(events)

    def answer(self, letter):
        [reply] = self.clerk.answer([self.clerk.read(letter)])
        return reply.payload

    def order(self, decree, customer="alice"):
        with self.database.changing() as connection:
            orders.issue(connection, OrderKind(decree), customer, "operator", self.clock.unix())

    def master(self, customer="alice"):
        with self.database.reading() as connection:
            return customers.find(connection, customer)

    def erasure(self, customer="alice"):
        with self.database.reading() as connection:
            return orders.erasures(connection, customer)[0]

    def findings(self):
        with self.database.reading() as connection:
            found = findings(connection, self.config.silent_after_s, self.clock.unix())
        return [(finding.kind, finding.till) for finding in found]

    def events(self, till=None):
        lines = b"".join(export(self.database, ExportFormat.JSONL, device=till and till.name))
        return [json.loads(line) for line in lines.splitlines()]


def but(*kinds):
    return lambda body: not isinstance(body, kinds)
