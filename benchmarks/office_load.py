"""The back office under a fleet's load: events a second, and the time of a template fetch.

    .venv/bin/python -m benchmarks.office_load [--postgresql]

mosquitto, `paraph office` and PostgreSQL are real processes. The devices are simulated here, each
with its own key, chain of events and heartbeat, and share connections as boxes share a bridge.
"""

import argparse
import os
import random
import secrets
import socket
import statistics
import tempfile
import time
import uuid
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import paho.mqtt.client as mqtt
from rich.console import Console
from rich.progress import track
from sqlalchemy import func, insert, select

from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.chain import Link, sign_event
from paraph.daemon.wire.envelope import open_envelope, seal_envelope
from paraph.daemon.wire.events import DecisionEvent, StabilityEvent
from paraph.daemon.wire.fleet import Fetch, Position, Question, Reply, Sync
from paraph.daemon.wire.health import DeviceState
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.topics import Topics
from paraph.models.enrolment import enrol
from paraph.models.policy import Policy
from paraph.models.template import encode_template
from paraph.models.verifier import Verifier
from paraph.office import customers, devices, tables
from paraph.office.config import load_office_config
from paraph.office.database import OfficeDatabase
from paraph.simulator.signers import Signer
from tests.rig import Mosquitto, wait_for
from tests.rig.office import Office
from tests.rig.postgres import running_postgres

EPOCH, TIME = "0123456789abcdef", "2030-01-01T00:00:00.000Z"
BURST_WINDOW = 900  # sent and not yet stored: mosquitto drops what queues past 1,000
STALL_S = 5
STDERR = Console(stderr=True)


@dataclass
class Device:
    topics: Topics
    key: PrivateKey
    ticket: str = ""
    position: Position = field(default_factory=Position)
    last: Link | None = None

    def event(self, body):
        seq, previous = (self.last.seq + 1, self.last.hash) if self.last else (1, "")
        kind, where = body.__struct_config__.tag, (self.topics.site, self.topics.device)
        event = sign_event(Link(kind, *where, EPOCH, seq, TIME, True, previous), body, self.key)
        self.last = event.link
        return self.topics.event(kind), event.encode()


class Boxes:
    """Sends at QoS 0, as the shipped bridge does."""

    def __init__(self, port, boxes, office_key):
        self._by_topic = {box.topics.office_reply: box for box in boxes}
        self._office_key, self._asked_s, self.fetches_ms = office_key, {}, []
        self.heartbeats = 0
        self.feed, self._post = (mqtt.Client(mqtt.CallbackAPIVersion.VERSION2) for _ in range(2))
        self._post.on_message = self._hear
        for client in (self.feed, self._post):
            client.connect("127.0.0.1", port)
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.loop_start()
        self._post.subscribe(Topics("+", "+").office_reply)

    def ask(self, box, body, due_s=None):
        question = Question(box.position, box.ticket, body)
        nonce, topic = secrets.token_urlsafe(16), box.topics.office_ask
        self._asked_s[nonce] = due_s
        self._post.publish(topic, seal_envelope(topic, nonce, question, box.key, self._office_key))

    def sync(self, box):
        ready = (DeviceState.READY, None, "wacom-v")
        self.ask(box, Sync(EPOCH, 1, 0, [], [], *ready))

    def _hear(self, _, __, message):
        box = self._by_topic[message.topic]
        reply = open_envelope(message.topic, message.payload, Reply, box.key)
        due_s = self._asked_s.pop(reply.nonce)
        box.ticket, box.position = reply.body.ticket, reply.body.position
        self.heartbeats += due_s is None and reply.body.body is not None
        if getattr(reply.body.body, "template", None):
            self.fetches_ms.append((time.monotonic() - due_s) * 1000)


def populate(database, device_count, customer_count, template):
    boxes = [
        Device(Topics(f"shop-{number // 4}", f"till-{number % 4}"), PrivateKey.generate())
        for number in range(device_count)
    ]
    with database.changing() as connection:
        for box in boxes:
            devices.announce(connection, box.key.public, box.topics, time.time())
            devices.approve(connection, box.key.public.key_id)
    for first in track(range(0, customer_count, 500), "templates", console=STDERR):
        names = [f"customer-{number}" for number in range(first, min(first + 500, customer_count))]
        rows = [
            {"name": name, **customers.template_columns(database.key, name, template, 1)}
            for name in names
        ]
        with database.changing() as connection:
            connection.execute(insert(tables.customers), rows)
    return boxes


def make_events(boxes, customer_count, count, verdict, versions):
    """As verifications give them: a decision, one in ten a rejection, and its stability."""
    for _ in track(range(count // 2), "events", console=STDERR):
        box, request_id = random.choice(boxes), str(uuid.uuid4())
        customer = f"customer-{random.randrange(customer_count)}"
        outcome = Outcome.REJECTED if random.random() < 0.1 else Outcome.ACCEPTED
        yield box.event(
            DecisionEvent(
                request_id=request_id,
                customer=customer,
                transaction="receipt-4711",
                policy=Policy.STANDARD,
                outcome=outcome,
                reason=None,
                versions=versions,
                verdict=outcome,
                score=float(verdict.score),
                threshold=float(verdict.threshold),
                scores={name: float(score) for name, score in verdict.scores.items()},
                differed_most=verdict.differed_most,
                template_version=1,
                pad="wacom-v",
                from_cache=False,
                order=1,
            )
        )
        local = tuple(round(random.random(), 2) for _ in range(30))
        measured = {"overall": 0.8, "local": local, "strokes": 30, "snr_db": 21.5, "order": 1}
        yield box.event(StabilityEvent(request_id, customer, "verify", **measured))


def cpu_s(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def burst(link, events, stored, office):
    """As fast as the office stores them."""
    began_s, began_cpu_s, sent = time.monotonic(), cpu_s(office.process), 0
    moved_s = {}
    while (done := stored()) < len(events):
        if time.monotonic() - moved_s.setdefault(done, time.monotonic()) > STALL_S:
            logs = "".join(path.read_text() for path in office.log.parent.glob("*.log"))
            raise SystemExit(f"the office stored only {done} of {sent} events\n{logs}")
        for topic, payload in events[sent : done + BURST_WINDOW]:
            link.feed.publish(topic, payload)
            sent += 1
        time.sleep(0.05)
    rate = len(events) / (time.monotonic() - began_s)
    each_ms = (cpu_s(office.process) - began_cpu_s) / len(events) * 1000
    print(f"events alone: {rate:,.0f} a second, at {each_ms:.2f} ms of the office's CPU each")


def steady(link, boxes, events, stored, office, options):
    """Events, heartbeats and fetches at fixed rates. A fetch is timed from when it was due."""
    seconds, before = options.seconds, stored()
    link.fetches_ms, link.heartbeats = [], 0
    random.shuffle(boxes)
    plan = [(index / options.rate, "event", event) for index, event in enumerate(events)]
    beats = range(seconds * len(boxes) // options.sync_interval_s)
    plan += [
        (beat * options.sync_interval_s / len(boxes), "sync", boxes[beat % len(boxes)])
        for beat in beats
    ]
    fetches = seconds * options.fetch_rate
    plan += [(random.uniform(0, seconds), "fetch", random.choice(boxes)) for _ in range(fetches)]
    began_s, began_cpu_s = time.monotonic(), cpu_s(office.process)
    for at_s, kind, subject in sorted(plan, key=lambda step: step[0]):
        if (early_s := began_s + at_s - time.monotonic()) > 0:
            time.sleep(early_s + 0.002)
        if kind == "event":
            link.feed.publish(*subject)
        elif kind == "sync":
            link.sync(subject)
        else:
            customer = f"customer-{random.randrange(options.templates)}"
            link.ask(subject, Fetch(customer, EPOCH), began_s + at_s)
    time.sleep(1)
    print(
        f"{options.rate:,} events, {len(boxes) // options.sync_interval_s} heartbeats and "
        f"{options.fetch_rate} fetches a second for {seconds} s; one second later:\n"
        f"  {stored() - before:,} of {len(events):,} events stored, "
        f"{len(link.fetches_ms):,} of {fetches:,} templates fetched, "
        f"{link.heartbeats:,} of {len(beats):,} heartbeats answered"
    )
    print(f"  the office used {(cpu_s(office.process) - began_cpu_s) / seconds:.0%} of a core")
    cuts = statistics.quantiles(link.fetches_ms, n=100, method="inclusive")
    worst_ms = max(link.fetches_ms)
    print(f"  fetch: median {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms, longest {worst_ms:.1f} ms")
    return cuts[98]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgresql", action="store_true", help="in place of SQLite")
    parser.add_argument("--devices", type=int, default=10_000)
    parser.add_argument("--sync-interval-s", type=int, default=60)
    parser.add_argument("--runs", type=int, default=3, help="of the steady load")
    parser.add_argument("--templates", type=int, default=20_000)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--rate", type=int, default=500, help="events a second")
    parser.add_argument("--fetch-rate", type=int, default=30, help="templates a second")
    options = parser.parse_args()
    random.seed(1)
    signer, verifier = Signer(2003), Verifier()
    template = enrol([signer.sign(attempt) for attempt in range(5)])
    verdict, encoded = verifier.verify(template, signer.sign(5)), encode_template(template)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = options.postgresql and stack.enter_context(running_postgres(durable=True))
        broker = stack.enter_context(Mosquitto(folder))
        url = server.new_database() if server else None
        office = Office(folder, {"mqtt.port": broker.port, "database": url})
        database = OfficeDatabase(load_office_config(office.config))
        boxes = populate(database, options.devices, options.templates, encoded)
        count = options.seconds * options.rate
        events = make_events(
            boxes, options.templates, count * (1 + options.runs), verdict, verifier.versions
        )
        events = list(events)
        os.sync()  # so that writing out the templates is not part of what is timed

        def stored():
            with database.reading() as connection:
                return int(connection.scalar(select(func.sum(tables.streams.c.signed_seq))) or 0)

        stack.enter_context(office)
        wait_for(lambda: office.log.read_text().count(": connected") == 2, "the office")
        with database.reading() as connection:  # The office has renewed them as it started.
            tickets = {device.key_id: device.ticket for device in devices.listing(connection)}
        for box in boxes:
            box.ticket = tickets[box.key.public.key_id]
        print(
            f"{'PostgreSQL' if server else 'SQLite'}, {len(boxes):,} devices, "
            f"{options.templates:,} templates of {len(encoded) / 1000:.0f} KB, "
            f"{os.cpu_count()} cores at a load of {os.getloadavg()[0]:.1f}"
        )
        link = Boxes(broker.port, boxes, database.key.public)
        burst(link, events[:count], stored, office)
        p99s_ms = [
            steady(link, boxes, events[count * run : count * (run + 1)], stored, office, options)
            for run in range(1, options.runs + 1)
        ]
        print(f"the median of {options.runs} runs' p99: {statistics.median(p99s_ms):.1f} ms")
        database.close()


if __name__ == "__main__":
    main()
