"""Real daemons and a real office, under any mix of faults.

`make protocol-test` runs this module, for 100,000 steps. The templates are random bytes, because
nothing here is scored.
"""

import io
import itertools
import logging
import os
import sqlite3
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from msgspec import msgpack
from msgspec.structs import replace
from sqlalchemy import select

from paraph.daemon.maintenance.backup import back_up
from paraph.daemon.maintenance.restore import restore
from paraph.daemon.store.keys import read_keys
from paraph.daemon.wire import fleet as wire
from paraph.daemon.wire.fleet import OrderKind, digest_of
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.operations import Op, Request
from paraph.daemon.wire.requests import Call
from paraph.daemon.wire.signers import DEFAULT_SIGNER
from paraph.daemon.workers.jobs import TrainingResult
from paraph.office import devices, tables
from paraph.office.changes import Changes, OrderRecord
from paraph.office.database import SQLITE_FILE
from tests.daemon.box import genuine
from tests.office.fleet import SYNC_S, Fleet
from tests.rig import new_id

BOXES = st.integers(0, 2)
NAMES = st.sampled_from(["alice", "bob"])
OPS = st.sampled_from([*["enrol", "replace"] * 2, "confirm", "erase", "lock", "unlock", "verify"])
RECOVERY = PrivateKey.generate()
ALL = 400  # No conversation has this many messages.
YEAR_S = 365 * 86_400
MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


@dataclass
class Commit:
    """An order when the office first gave it, whatever has become of it since."""

    order: OrderRecord
    request_id: str | None
    saw_all: bool  # The office had every earlier order about this subject.


@dataclass
class Card:
    """What a box has been told. It lives and dies with the box's store."""

    heard: set[str] = field(default_factory=set)
    templates: set[bytes] = field(default_factory=set)

    def copy(self):
        return Card(set(self.heard), set(self.templates))


class Protocol(RuleBasedStateMachine):
    steps = 0

    @initialize(page=st.sampled_from([2, 2, 2, wire.MAX_RETURNED]))
    def start(self, page):
        """Most runs return lost orders in small pages, so that faults fall between two pages."""
        self.folder = tempfile.TemporaryDirectory(dir=MEMORY)
        self.fleet = Fleet(Path(self.folder.name))
        self.commits, self.approvals, self.in_flight = [], {}, []
        self.sent_to_all = {}  # By a position's hash, these are the orders that lead up to it.
        self.office_backups, self.box_backups, self.numbers = [], [], itertools.count()
        issue = Changes.issue

        def watched(changes, kind, subject, origin, **options):
            chain = set(changes.connection.scalars(select(tables.orders.c.id)))
            saw_all = all(each.order.id in chain for each in self.about(subject))
            order = issue(changes, kind, subject, origin, **options)
            self.commits.append(Commit(order, options.get("request_id"), saw_all))
            return order

        self.patches = ExitStack()
        self.patches.enter_context(patch.object(Changes, "issue", watched))
        self.patches.enter_context(patch.object(wire, "MAX_RETURNED", page))
        self.boxes = [self.new_box(name) for name in ("north", "south", "east")]
        for box in self.boxes:
            self.approve_box(box)
        self.fleet.boxes = []

    def new_box(self, name):
        self.fleet.boxes = [None] * next(self.numbers)  # Its length names the box's folder.
        box = self.fleet.lone_box(name, office=self.fleet.settings())
        box.card, box.asked, box.answered = Card(), [], set()
        return box

    def about(self, subject):
        return [each for each in self.commits if each.order.subject == subject]

    # The broker.

    def collect(self, box):
        questions, events = box.take_sent()
        self.in_flight += [("question", box, each) for each in questions]
        return events

    def deliver(self, message):
        kind, box, content = message
        if kind == "question":
            self.in_flight.append(("reply", box, self.fleet.answer(content)))
            self.note_chain()
        elif box in self.boxes:
            box.hear(content)
            self.note_heard(box)

    def exchange(self, box, most=ALL):
        """Carry the box's new messages in order, and leave those that were late before."""
        late, self.in_flight = self.in_flight, []
        for _ in range(most):
            if not self.in_flight:
                if events := self.collect(box):
                    self.fleet.handler.store_events(events)
                if not self.in_flight:
                    break
            self.deliver(self.in_flight.pop(0))
        else:
            assert most < ALL, "the box and the office never stop talking"
        self.in_flight = [*late, *self.in_flight][-30:]

    def note_chain(self):
        with self.fleet.database.reading() as connection:
            rows = connection.execute(select(tables.orders).order_by("number")).all()
        ids = set()
        for row in rows:
            ids = (
                ids | {row.id}
                if row.kind in ("erase", "replace", "lock", "unlock", "revoke")
                else ids
            )
            self.sent_to_all[row.hash or b""] = ids
        self.chain = {row.id: row for row in rows}

    def note_heard(self, box):
        box.card.heard |= self.sent_to_all.get(box.store.office.position.hash, set())
        done = {each["request_id"] for each in box.answers if each["outcome"] == "done"}
        for commit in self.commits:
            if commit.request_id in done & set(box.asked) and commit.order.id not in box.answered:
                box.answered.add(commit.order.id)
                box.card.heard.add(commit.order.id)
                box.card.templates.add(commit.order.digest)
        if box.store.office.revoked:  # A revoked box gives up its templates, as it must.
            box.card.templates.clear()

    @precondition(lambda self: self.in_flight)
    @rule(which=st.integers(0, 29), fate=st.sampled_from(["lost", "late", "repeated"]))
    def a_message(self, which, fate):
        index = which % len(self.in_flight)
        message = self.in_flight[index] if fate == "repeated" else self.in_flight.pop(index)
        if fate != "lost":
            self.deliver(message)

    @rule(
        box=BOXES,
        seconds=st.sampled_from([1, 4, SYNC_S, SYNC_S]),
        most=st.sampled_from([1, 2, 3, ALL, ALL, ALL]),
    )
    def time_passes(self, box, seconds, most):
        self.fleet.clock.advance(seconds)
        self.exchange(self.boxes[box], most)

    # The tills and the operator.

    @rule(box=BOXES, op=OPS, name=NAMES, most=st.sampled_from([0, 1, 2, 3, ALL, ALL, ALL, ALL]))
    def a_request(self, box, op, name, most):
        box, fields = self.boxes[box], {"customer": name}
        rules = box.controller.rules
        box.controller.rules = replace(
            rules, check_sample=lambda *_: None, find_outlier=lambda _: None
        )
        if op == "confirm":
            fields["target"] = self.stored_signature(box, name)
        extra = {"verify": {"transaction": "t", "timeout_s": 1}}.get(op, {})
        box.asked.append(box.send(op, **fields | extra))
        self.exchange(box, ALL if op in ("enrol", "replace", "confirm") else most)
        if (session := box.controller.state.session) and session.enrolling:
            for attempt in range(session.wanted):
                box.sign(genuine(attempt))
        while box.jobs:
            job, done = box.jobs.pop()
            done(TrainingResult(DEFAULT_SIGNER, os.urandom(16), job.version, 3, 1.0, 1.0))
            box.drain()
        self.exchange(box, most)

    def stored_signature(self, box, name):
        call = Call(Op.VERIFY, Request(new_id()))
        if customer := box.store.customers.find(name):
            with box.store.transaction():
                box.store.signatures.add(call, customer, DEFAULT_SIGNER, b"ink", confirmable=True)
        return call.request.request_id

    @rule(kind=st.sampled_from(["erase", "lock", "unlock"]), name=NAMES)
    def an_operators_order(self, kind, name):
        if kind == "erase" or self.fleet.master(name).enrolled:
            self.fleet.order(kind, name)

    @rule(box=BOXES)
    def a_revocation(self, box):
        if self.trust(self.boxes[box].key_id):
            self.fleet.revoke(self.boxes[box])

    @rule()
    def approvals_of_all(self):
        for box in self.boxes:
            if self.trust(box.key_id) != "approved":
                self.approve_box(box)

    def approve_box(self, box):
        for _ in range(3):
            if self.trust(box.key_id):
                break
            self.fleet.clock.advance(2 * SYNC_S + 1)
            self.exchange(box)
        with self.fleet.database.changing() as connection:
            devices.approve(connection, box.key_id, devices.Rights.CHANGE)
        self.approvals[box.key_id] = len(self.commits)
        self.fleet.clock.advance(SYNC_S)
        self.exchange(box)

    def trust(self, key_id):
        with self.fleet.database.reading() as connection:
            device = devices.find(connection, key_id)
        return device and device.trust

    # The faults.

    @rule(box=BOXES)
    def a_kill(self, box):
        self.boxes[box].store.close()
        self.boxes[box].start()

    @rule(box=BOXES)
    def a_dead_card(self, box):
        self.boxes[box].store.close()
        self.boxes[box] = self.new_box(self.boxes[box].name)
        self.approve_box(self.boxes[box])

    @rule(years=st.sampled_from([-2, 2]))
    def a_clock_jump(self, years):
        self.fleet.clock.unix_s = 1.8e9 + years * YEAR_S
        self.fleet.prune(elapsed_s=3, now_unix=self.fleet.clock.unix())

    @rule()
    def an_office_backup(self):
        self.office_backups.append(sqlite3.connect(":memory:"))
        with closing(sqlite3.connect(self.fleet.config.state_dir / SQLITE_FILE)) as database:
            database.backup(self.office_backups[-1])

    @precondition(lambda self: self.office_backups)
    @rule(which=st.integers(0, 9))
    def an_office_restore(self, which):
        with closing(sqlite3.connect(self.fleet.config.state_dir / SQLITE_FILE)) as database:
            self.office_backups[which % len(self.office_backups)].backup(database)

    @rule(
        lost=st.lists(st.tuples(BOXES, OPS), min_size=1, max_size=4),
        since=st.lists(st.tuples(st.none() | BOXES, OPS), max_size=2),
        name=NAMES,
    )
    def a_restore_between_changes_to_one_customer(self, lost, since, name):
        """Single steps would seldom make a returned order meet a newer one."""
        self.an_office_backup()
        for box, op in lost:
            self.a_request(box=box, op=op, name=name, most=ALL)
        self.an_office_restore(which=-1)
        for box, op in since:
            if box is None:
                self.an_operators_order(
                    kind="erase" if op in ("erase", "enrol") else "lock", name=name
                )
            else:
                self.a_request(box=box, op=op, name=name, most=ALL)

    @precondition(lambda self: len(self.commits) < wire.MAX_RETURNED + 20)
    @rule(box=BOXES, name=NAMES, refused=st.booleans())
    def a_restore_that_loses_more_than_a_page(self, box, name, refused):
        """Only one box has heard of the orders, and the office may since have shut it out."""
        self.an_office_backup()
        for _ in range(wire.MAX_RETURNED + 1):
            self.fleet.order("erase", f"other-{next(self.numbers)}")
        self.a_request(box=box, op="erase", name=name, most=ALL)
        self.an_office_restore(which=-1)
        if refused:
            self.a_revocation(box=box)

    @rule(box=BOXES)
    def an_eviction(self, box):
        box = self.boxes[box]
        with box.store.transaction():
            box.store.query("DELETE FROM signatures")
            box.store.cache.evict(keep=0)
        held = {self.held(box, name) for name in ("alice", "bob")}
        box.card.templates &= held  # A box cannot offer a template that it has evicted.

    @rule(box=BOXES)
    def a_box_backup(self, box):
        box, path = self.boxes[box], self.fleet.folder / f"box-{next(self.numbers)}.backup"
        back_up(box.config, path, RECOVERY.public, box.clock)
        self.box_backups.append((box, path.read_bytes(), box.card.copy()))

    @precondition(lambda self: any(box in self.boxes for box, _, _ in self.box_backups))
    @rule(which=st.integers(0, 9))
    def a_box_restore(self, which):
        usable = [each for each in self.box_backups if each[0] in self.boxes]
        box, backup, card = usable[which % len(usable)]
        box.store.close()
        box.config = replace(box.config, state_dir=self.fleet.folder / f"card-{next(self.numbers)}")
        restore(box.config, io.BytesIO(backup), RECOVERY, None, over=False)
        box.keys, box.card, box.asked = read_keys(box.config.state_dir), card.copy(), []
        box.start()

    # What must hold.

    def held(self, box, name):
        """The digest of the template that the box would verify with, if it had no office."""
        customer = box.store.customers.find(name)
        usable = customer and not customer.stale
        return digest_of(box.store.customers.template(customer)) if usable else None

    def templates_before(self, commit):
        earlier = self.about(commit.order.subject)
        return {each.order.digest for each in earlier[: earlier.index(commit)]} - {b""}

    @invariant()
    def no_receipt_is_false(self):
        Protocol.steps += 1
        self.note_chain()
        with self.fleet.database.reading() as connection:
            receipts = connection.execute(select(tables.receipts)).all()
        for box in self.boxes:
            # A restored box is out of service until it has given its receipts again.
            cursors = [each.cursor for each in receipts if each.key_id == box.key_id]
            for commit in self.commits if cursors and not box.store.restored else ():
                row, name = self.chain.get(commit.order.id), commit.order.subject
                if row and row.kind == "erase" and row.number <= max(cursors):
                    customer = box.store.customers.find(name)
                    held = customer and digest_of(box.store.customers.template(customer))
                    assert held not in self.templates_before(commit), (box.name, commit)

    def heal(self):
        self.in_flight = []
        for _ in range(3):
            self.fleet.clock.advance(2 * SYNC_S + 1)
            for box in self.boxes:
                self.exchange(box)

    @rule()
    def the_network_heals_and_nothing_is_undone(self):
        self.note_chain()
        surviving = set(self.chain).union(*(box.card.heard for box in self.boxes))
        self.heal()
        for index, commit in enumerate(self.commits):
            order = commit.order
            assert order.id in self.chain or order.id not in surviving, commit
            undone_by_operator = self.approvals.get(order.subject, 0) > index
            if order.kind == "revoke" and order.id in surviving and not undone_by_operator:
                assert self.trust(order.subject) != "approved", commit
        while any(self.trust(box.key_id) != "approved" for box in self.boxes):
            self.approvals_of_all()
            self.heal()
        for commit in self.commits:
            if commit.order.id in surviving and commit.order.kind != "revoke":
                self.check_still_done(commit)
        for box in self.boxes:
            self.check_every_request_ended(box)

    def check_still_done(self, commit):
        order, master = commit.order, self.fleet.master(commit.order.subject)
        history = self.about(order.subject)
        later = {each.order.kind for each in history[history.index(commit) + 1 :]}
        in_use = {master.digest, *(self.held(box, order.subject) for box in self.boxes)}
        copies = filter(None, (box.store.customers.find(order.subject) for box in self.boxes))
        if order.kind is OrderKind.ERASE:
            assert not in_use & self.templates_before(commit), commit
        if order.kind is OrderKind.REPLACE:
            of_signer = {
                each.order.digest
                for each in history
                if order.enrolment_id
                == (each.order.enrolment_id if each.order.kind == "confirm" else each.order.id)
            }
            assert not in_use & of_signer, commit
        if order.kind is OrderKind.LOCK and not later & {"unlock", "enrol"}:
            assert master.locked, commit
            assert all(copy.locked for copy in copies), commit
        # An order that gives something may be overruled by one that takes it away, if a restored
        # office did not have that one at the time.
        if commit.saw_all and not later:
            if order.kind is OrderKind.UNLOCK:
                assert not master.locked, commit
            if order.digest and any(order.digest in box.card.templates for box in self.boxes):
                assert master.digest == order.digest, commit

    def check_every_request_ended(self, box):
        assert box.controller.state.calls == []
        for request_id in box.asked:
            answers = [each for each in box.answers if each["request_id"] == request_id]
            assert answers, request_id
            assert all(each == answers[0] for each in answers)
            changed = any(each.request_id == request_id for each in self.commits)
            if answers[0]["outcome"] == "done":
                assert changed, answers[0]
            # An erasure is ordered even for a customer whom the office does not have.
            elif answers[0]["reason"] not in ("unconfirmed", "not_enrolled"):
                assert not changed, answers[0]

    def teardown(self):
        if hasattr(self, "boxes"):
            try:
                if sys.exception() is None:
                    self.the_network_heals_and_nothing_is_undone()
            finally:
                self.patches.close()
                for box in self.boxes:
                    box.store.close()
                self.fleet.database.close()
                self.folder.cleanup()


def run(steps, *, derandomize):
    options = {"stateful_step_count": 100, "suppress_health_check": list(HealthCheck)}
    options |= {"deadline": None, "database": None, "derandomize": derandomize}
    options |= {"phases": [Phase.generate]}  # Keys are random, so a failure cannot be shrunk.
    goal = Protocol.steps + steps
    while Protocol.steps < goal:
        examples = min(20, 1 + (goal - Protocol.steps) // 100)
        run_state_machine_as_test(Protocol, settings=settings(max_examples=examples, **options))
        print(f"{Protocol.steps:,} steps", flush=True)


def test_no_change_is_undone_no_receipt_is_false_and_every_request_ends():
    run(600, derandomize=True)


def test_each_change_that_the_steps_can_ask_for_is_carried_out():
    """A brief run may miss one, and then not show that the steps no longer fit the daemon."""
    protocol, ops = Protocol(), ["enrol", "confirm", "replace", "lock", "unlock", "erase"]
    protocol.start(page=2)
    for op in ops:
        protocol.a_request(box=0, op=op, name="alice", most=ALL)
    protocol.teardown()
    assert [commit.order.kind for commit in protocol.commits] == ops


def test_a_change_that_knew_two_erasures_holds_in_whichever_sequence_they_return():
    protocol = Protocol()
    protocol.start(page=wire.MAX_RETURNED)
    protocol.an_office_backup()
    protocol.a_request(box=0, op="erase", name="alice", most=ALL)
    protocol.an_office_restore(which=0)
    protocol.an_operators_order(kind="erase", name="alice")
    protocol.heal()
    protocol.a_request(box=1, op="enrol", name="alice", most=ALL)
    enrolled = protocol.fleet.master().digest
    protocol.an_office_restore(which=0)
    # The office gets the erasures in the other sequence this time.
    first = protocol.commits[0].order
    with protocol.fleet.database.changing() as connection:
        keys = protocol.fleet.database.keys
        Changes(connection, keys, 0).take_back([keys.make_token(msgpack.encode(first))], "box", 0)
    protocol.heal()
    assert protocol.fleet.master().digest == enrolled
    protocol.teardown()


if __name__ == "__main__":
    logging.disable()
    run(int(sys.argv[1]), derandomize=False)
