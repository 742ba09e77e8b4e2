"""Real daemons and a real office on one simulated clock, with a broker that tests control."""

import json
from itertools import count

from sqlalchemy import select

from paraph.daemon.config import OfficeSettings, Retention
from paraph.daemon.wire.client import Connected, Message
from paraph.daemon.wire.fleet import OrderKind
from paraph.office import backup, customers, devices, erasures, retention, tables
from paraph.office.changes import Changes
from paraph.office.config import OfficeConfig
from paraph.office.database import OfficeDatabase
from paraph.office.devices import Rights
from paraph.office.export import ExportFormat, export
from paraph.office.message_handler import MessageHandler
from paraph.office.web.findings import findings
from tests.daemon.box import Box, FakeClock, ending, genuine, stranger

SYNC_S = 15


class FleetBox(Box):
    """It stays connected to its shop's broker. `online` says whether that reaches the office."""

    def __init__(self, fleet, name, **settings):
        self.fleet, self.name, self.online = fleet, name, True
        state_dir = fleet.folder / f"{name}-{len(fleet.boxes)}"
        super().__init__(state_dir, name=name, clock=fleet.clock, **settings)

    def _make_client(self, *arguments, **options):
        super()._make_client(*arguments, **options).post(Connected())
        return self.client

    @property
    def key_id(self):
        return self.keys.device.public.key_id

    def hear(self, payload):
        self.from_broker(Message(self.config.topics.office_reply, payload))

    def take_sent(self):
        """Let the daemon do what is due, and take the questions and events that it has sent."""
        self.drain()
        self.service.tick()
        self.drain()
        sent = self.questions[:], self.sent_events[:]
        self.questions.clear()
        self.sent_events.clear()
        return sent

    def ask(self, op, *signatures, **fields):
        request_id = self.send(op, **fields)
        self.fleet.run()
        return self.complete(request_id, *signatures)

    def complete(self, request_id, *signatures):
        for signature in signatures:
            self.sign(signature)
        self.finish_training()
        for _ in range(20):
            self.fleet.run()
            if found := [each for each in self.answers if each["request_id"] == request_id]:
                [answer] = found
                return answer
            self.clock.advance(0.5)
        raise AssertionError("no answer")

    def enrolment(self, op="enrol", customer="alice", writer=genuine):
        return ending(self.ask(op, *map(writer, range(5)), customer=customer))

    def genuine(self, customer="alice"):
        return ending(self.verify(genuine(next(self.fleet.attempts)), customer))

    def forged(self, customer="alice"):
        return ending(self.verify(stranger(9), customer))

    def holds(self, customer="alice"):
        return self.store.customers.find(customer) is not None


class Fleet:
    """`passes(body)` says which questions arrive, and `returns(body)` whose replies do."""

    def __init__(self, folder, url=None):
        self.folder, self.clock, self.boxes = folder, FakeClock(), []
        self.config = OfficeConfig(folder / "office", url)
        self.start_office()
        self.asked, self.replied = [], []  # all that the broker has seen
        self.passes = self.returns = self.carries = lambda _: True
        self.attempts = count(5)

    def start_office(self):
        self.database = OfficeDatabase(self.config, self.clock.unix)
        self.handler = MessageHandler(self.config, self.database)

    def settings(self, **options):
        return OfficeSettings(self.database.key.public, **options)

    def box(self, name, *, rights=Rights.CHANGE, retention=None, **options):
        box = self.lone_box(
            name, office=self.settings(**options), retention=retention or Retention()
        )
        self.approve(box, rights=rights)
        return box

    def lone_box(self, name, **settings):
        self.boxes.append(FleetBox(self, name, **settings))
        return self.boxes[-1]

    def approve(self, box, *, rights=Rights.CHANGE):
        self.run()
        with self.database.changing() as connection:
            devices.approve(connection, box.key_id, rights=rights)
        self.run(SYNC_S)

    def revoke(self, box):
        self.order("revoke", box.key_id)

    def run(self, seconds=0):
        """Lets the time pass, and then everything be said that is due."""
        self.clock.advance(seconds)
        while sum(self._carry(box) for box in self.boxes if box.config.office):
            pass

    def settle(self):
        for _ in range(3):
            self.run(2 * SYNC_S)

    def _carry(self, box):
        questions, events = box.take_sent()
        events = list(filter(self.carries, events))
        if not box.online:
            return 0
        if events:
            self.handler.store_events(events)
        for question in questions:
            self.asked.append(question)
            body = self.handler.read(question).question.body
            if self.passes(body):
                self.replied.append(self.answer(question))
                if self.returns(body):
                    box.hear(self.replied[-1])
        return len(questions) + len(events)

    def answer(self, question):
        [reply] = self.handler.answer([self.handler.read(question)])
        return reply.payload

    def order(self, kind, customer="alice"):
        with self.database.changing() as connection:
            changes = Changes(connection, self.database.keys, self.clock.unix())
            changes.issue(OrderKind(kind), customer, "operator")

    def master(self, customer="alice"):
        with self.database.reading() as connection:
            return customers.find(connection, customer)

    def erasure(self, customer="alice"):
        with self.database.reading() as connection:
            return erasures.listing(connection, customer)[0]

    def orders(self):
        with self.database.reading() as connection:
            return list(connection.scalars(select(tables.orders.c.kind).order_by("number")))

    def prune(self, **times):
        with self.database.changing() as connection:
            retention.prune(connection, keep_s=self.config.events_days * 86_400, **times)

    def back_up(self):
        path = self.folder / f"office-{next(self.attempts)}.backup"
        backup.back_up(self.database, path)
        return path

    def restore(self, path):
        backup.restore(self.config, path)

    def findings(self):
        with self.database.reading() as connection:
            found = findings(connection, self.config.silent_after_s, self.clock.unix())
        return [(finding.kind, finding.box) for finding in found]

    def events(self, box=None):
        lines = b"".join(export(self.database, ExportFormat.JSONL, device=box and box.name))
        return [json.loads(line) for line in lines.splitlines()]


def but(*kinds):
    return lambda body: not isinstance(body, kinds)
