"""Answers the boxes' questions, and stores their events. It has no thread or socket of its own."""

from collections import Counter
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, update

from paraph.daemon.wire import fleet
from paraph.daemon.wire.client import Message
from paraph.daemon.wire.envelope import open_envelope, seal_envelope
from paraph.daemon.wire.fleet import Orders, Question, Receipt, Refusal, Reply, Sync
from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.topics import Topics
from paraph.errors import InputError
from paraph.office import changes, customers, devices, events, orders, streams, tables
from paraph.office.alerts import Alert, raise_alert
from paraph.office.config import OfficeConfig
from paraph.office.database import OfficeDatabase
from paraph.office.devices import Device, Trust
from paraph.settings import Name

HOUR_S = 3600

_HEARD = update(tables.devices).where(tables.devices.c.key_id == bindparam("wanted"))


class ReceivedQuestion(Struct, frozen=True):
    topics: Topics
    sender: PublicKey
    nonce: str
    question: Question


class RateLimiter:
    """A token bucket for each device, which holds an hour's worth."""

    def __init__(self, per_hour: int) -> None:
        self._per_hour = per_hour
        self._buckets: dict[str, tuple[float, float]] = {}  # Each is what was left, and when.

    def take(self, key_id: str, now_unix: float) -> bool:
        left, then_unix = self._buckets.get(key_id, (self._per_hour, now_unix))
        left = min(self._per_hour, left + max(0, now_unix - then_unix) * self._per_hour / HOUR_S)
        self._buckets[key_id] = (left - 1 if left >= 1 else left, now_unix)
        return left >= 1


class MessageHandler:
    def __init__(self, config: OfficeConfig, database: OfficeDatabase) -> None:
        self._db, self._key = database, database.key
        self._fetch_limit = RateLimiter(config.fetches_per_hour)
        self.questions: Counter[str] = Counter()  # They are counted by the kind of reply.
        self.events: Counter[str] = Counter()
        self.decisions: Counter[str] = Counter()
        with database.changing() as connection:
            # If the database is from a backup, boxes' cursors may be past its latest order.
            orders.next_number(connection, database.unix())

    def store_events(self, payloads: list[bytes]) -> None:
        with self._db.reading() as connection:
            checked = events.check(connection, payloads)
        stored = []
        if checked:
            with self._db.changing() as connection:
                stored = events.store(connection, checked, self._db.unix())
        invalid, repeated = len(payloads) - len(checked), len(checked) - len(stored)
        self.events.update(stored=len(stored), repeated=repeated, invalid=invalid)
        self.decisions.update(each.fields.outcome for each in stored if each.fields.outcome)

    def read(self, message: Message) -> ReceivedQuestion | None:
        """Open a question. Anything else is counted, and gets no reply."""
        try:
            topics = Topics(*msgspec.convert(message.topic.split("/")[2:4], tuple[Name, Name]))
            envelope = open_envelope(topics.office_ask, message.payload, Question, self._key)
        except (InputError, ValueError):
            self.questions["invalid"] += 1
            return None
        return ReceivedQuestion(topics, envelope.sender, envelope.nonce, envelope.body)

    def answer(self, batch: list[ReceivedQuestion]) -> list[Message]:
        """Answer in one transaction, which is committed before any reply is sent."""
        reading = all(isinstance(received.question, fleet.Fetch) for received in batch)
        with self._db.reading() if reading else self._db.changing() as connection:
            replies = [(received, self._reply(connection, received)) for received in batch]
        messages = []
        for received, reply in replies:
            self.questions[reply.reason if isinstance(reply, Refusal) else "answered"] += 1
            if reply == Refusal(Reason.RATE_LIMITED):
                self._alert_limited(received.topics)
            topic = received.topics.office_reply
            with suppress(ValueError):  # Nothing can be sealed to a degenerate key.
                envelope = seal_envelope(topic, received.nonce, reply, self._key, received.sender)
                messages.append(Message(topic, envelope))
        return messages

    def _alert_limited(self, topics: Topics) -> None:
        box, now_unix = f"{topics.site}/{topics.device}", self._db.unix()
        with self._db.changing() as connection:
            raise_alert(connection, Alert.RATE_LIMITED, now_unix // HOUR_S, box, None, now_unix)

    def _reply(self, connection: Connection, received: ReceivedQuestion) -> Reply:
        device = devices.find(connection, received.sender.key_id)
        if device and device.trust is Trust.REVOKED:
            return Refusal(Reason.REVOKED)
        approved = device and device.trust is Trust.APPROVED
        if device and approved and Topics(device.site, device.device) == received.topics:
            return self._serve(connection, device, received.question)
        if isinstance(received.question, Sync):
            devices.announce(connection, received.sender, received.topics, self._db.unix())
        return Refusal(Reason.NOT_APPROVED)

    def _serve(self, connection: Connection, device: Device, question: Question) -> Reply:
        key, now_unix = self._key, self._db.unix()
        match question:
            case fleet.Sync():
                return self._sync(connection, device, question, now_unix)
            case fleet.Fetch():
                return self._fetch(connection, device, question, now_unix)
            case fleet.Accepted():
                customers.add_fingerprint(connection, key, question)
                return Receipt(kept=True)
            case fleet.Change():  # Its grant shows that it was allowed.
                return changes.take_change(connection, key, device, question, now_unix)
            case fleet.Claim() if device.may_change:
                return changes.answer_claim(connection, key, device, question, now_unix)
            case fleet.Offer() if device.may_change:
                return changes.take_offer(connection, key, device, question, now_unix)
        return Refusal(Reason.NOT_PERMITTED)

    def _fetch(
        self, connection: Connection, device: Device, fetch: fleet.Fetch, now_unix: float
    ) -> Reply:
        if changes.is_changing(connection, fetch.customer, now_unix):
            return Refusal(Reason.CHANGING)
        # This is read first, so the count of rejections includes at least these events.
        name = streams.name_of(device.site, device.device, fetch.epoch)
        stream = streams.find(connection, name)
        held = fetch.version, fetch.digest
        standing = customers.standing(
            connection, self._key, fetch.customer, held, fingerprints=fetch.pen_data
        )
        costs = standing.template or standing.fingerprints
        if costs and not self._fetch_limit.take(device.key_id, now_unix):
            if standing.template:
                return Refusal(Reason.RATE_LIMITED)
            standing = replace(standing, fingerprints=())
        return replace(standing, signed_seq=stream.signed_seq)

    def _sync(self, connection: Connection, device: Device, sync: Sync, now_unix: float) -> Reply:
        """A heartbeat with an old ticket may be a recording, so it is answered but not stored."""
        name = streams.name_of(device.site, device.device, sync.epoch)
        ticket, again = device.ticket, True
        page, cursor = orders.after(connection, sync.cursor)
        if sync.ticket == ticket:
            events.store(connection, events.vouched(device, sync.epoch, sync.vouched), now_unix)
            stream = streams.open_all(connection, {name})[name]
            streams.note_range(connection, stream, sync.first_seq, sync.last_seq, now_unix)
            ticket, again = devices.new_ticket(), changes.drop_abandoned(connection, device, sync)
            reached = min(sync.cursor, cursor)
            orders.note_receipt(connection, device, reached, now_unix)
            health = {"state": sync.state.value, "reason": sync.reason, "pad": sync.pad}
            heard = {"ticket": ticket, "cursor": reached, "seen_unix": now_unix, **health}
            connection.execute(_HEARD, {"wanted": device.key_id, **heard})
        else:
            stream = streams.find(connection, name)
        complete = len(page) < orders.PAGE
        return Orders(ticket, page, cursor, complete, again, stream.signed_seq, device.may_change)
