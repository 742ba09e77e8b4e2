"""Answers the boxes' questions, and stores their events. It has no thread or socket of its own."""

from collections import Counter
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, select, update

from paraph.daemon.wire import fleet
from paraph.daemon.wire.client import Message
from paraph.daemon.wire.envelope import open_envelope, seal_envelope
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.topics import Topics
from paraph.errors import InputError
from paraph.office import customers, devices, erasures, events, orders, streams, tables
from paraph.office.alerts import Alert, raise_alert
from paraph.office.changes import Changes
from paraph.office.config import OfficeConfig
from paraph.office.database import OfficeDatabase
from paraph.office.devices import Device, Trust
from paraph.settings import Name

HOUR_S = 3600

_PRUNED = select(tables.office.c.pruned)
_HEARD = update(tables.devices).where(tables.devices.c.key_id == bindparam("wanted"))


class ReceivedQuestion(Struct, frozen=True):
    topics: Topics
    sender: PublicKey
    nonce: str
    question: fleet.Question
    office_key: PrivateKey  # The box pins this key, which may be a former one.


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
        self._db = database
        self._fetch_limit = RateLimiter(config.fetches_per_hour)
        self.questions: Counter[str] = Counter()  # They are counted by the kind of reply.
        self.events: Counter[str] = Counter()
        self.decisions: Counter[str] = Counter()

    def store_events(self, payloads: list[bytes]) -> None:
        with self._db.reading() as connection:
            checked = events.check(connection, payloads)
        stored = []
        if checked:
            with self._db.changing() as connection:
                stored = events.store(self._changes(connection), checked)
        invalid, repeated = len(payloads) - len(checked), len(checked) - len(stored)
        self.events.update(stored=len(stored), repeated=repeated, invalid=invalid)
        self.decisions.update(each.fields.outcome for each in stored if each.fields.outcome)

    def read(self, message: Message) -> ReceivedQuestion | None:
        """Open a question. Anything else is counted, and gets no reply."""
        for key in self._db.keys.all:
            with suppress(InputError, ValueError):
                topics = Topics(*msgspec.convert(message.topic.split("/")[2:4], tuple[Name, Name]))
                opened = open_envelope(topics.office_ask, message.payload, fleet.Question, key)
                return ReceivedQuestion(topics, opened.sender, opened.nonce, opened.body, key)
        self.questions["invalid"] += 1
        return None

    def answer(self, batch: list[ReceivedQuestion]) -> list[Message]:
        """Answer in one transaction, which is committed before any reply is sent."""
        reading = all(isinstance(each.question.body, fleet.Fetch) for each in batch)
        with self._db.reading() if reading else self._db.changing() as connection:
            pruned = connection.execute(_PRUNED).scalar_one()
            replies = [(each, self._reply(connection, each, pruned)) for each in batch]
        messages = []
        for received, reply in replies:
            reason = reply.body.reason if isinstance(reply.body, fleet.Refusal) else None
            self.questions[reason or "answered"] += 1
            if reason is Reason.RATE_LIMITED:
                self._alert_limited(received.topics)
            topic, key = received.topics.office_reply, received.office_key
            with suppress(ValueError):  # Nothing can be sealed to a degenerate key.
                envelope = seal_envelope(topic, received.nonce, reply, key, received.sender)
                messages.append(Message(topic, envelope))
        return messages

    def _changes(self, connection: Connection) -> Changes:
        return Changes(connection, self._db.keys, self._db.unix())

    def _alert_limited(self, topics: Topics) -> None:
        box, now_unix = f"{topics.site}/{topics.device}", self._db.unix()
        with self._db.changing() as connection:
            raise_alert(connection, Alert.RATE_LIMITED, now_unix // HOUR_S, box, None, now_unix)

    def _reply(
        self, connection: Connection, received: ReceivedQuestion, pruned: int
    ) -> fleet.Reply:
        """Orders are taken back from any box, as a restore may have lost its approval too."""
        key, topics, question = received.sender, received.topics, received.question
        sync = question.body if isinstance(question.body, fleet.Sync) else None
        device, kept = devices.find(connection, key.key_id), []
        for position in {question.position, sync.acknowledged if sync else question.position}:
            if position.number >= pruned and not orders.contains(connection, position):
                behind = orders.behind(connection, device.cursor if device else 0, pruned)
                return fleet.Reply(self._db.id, behind)
        if sync and sync.returned:
            box = f"{topics.site}/{topics.device}"
            kept = self._changes(connection).take_back(sync.returned, box, pruned)
            device = devices.find(connection, key.key_id)
        if sync and (not device or device.trust is Trust.PENDING):
            devices.announce(connection, key, topics, self._db.unix())
            device = devices.find(connection, key.key_id)
        trust = device and device.trust
        if device and trust is Trust.APPROVED and Topics(device.site, device.device) == topics:
            return self._serve(connection, device, received, pruned, kept)
        reason = Reason.REVOKED if trust is Trust.REVOKED else Reason.NOT_APPROVED
        refusal = fleet.Refusal(reason, orders.head(connection))
        # A revoked box keeps its own revocation, in case it is the only box that hears of it.
        revocation = orders.latest(connection, key.key_id) if trust is Trust.REVOKED else None
        return fleet.Reply(
            self._db.id, refusal, kept=[orders.signed(revocation)] if revocation else []
        )

    def _serve(
        self,
        connection: Connection,
        device: Device,
        received: ReceivedQuestion,
        pruned: int,
        kept: list[fleet.SignedOrder],
    ) -> fleet.Reply:
        """Give the orders that the box lacks, and an answer if they are the last."""
        question, ticket = received.question, device.ticket
        body: fleet.ReplyBody | None = None
        match question.body:
            case fleet.Sync() as sync if question.ticket == ticket:
                ticket = devices.new_ticket()
                body = self._sync(connection, device, received, sync, ticket)
            case fleet.Change() as change:
                latest = orders.latest(connection, change.customer)
                seen = max(latest.number if latest else 0, pruned) <= question.position.number
                fresh = seen and question.ticket == ticket
                body = self._changes(connection).commit(device, change, fresh=fresh)
            case fleet.Offer() as offer:
                body = self._changes(connection).take_offer(device, offer)
            case fleet.Accepted() as accepted:
                customers.add_fingerprint(connection, self._db.key, accepted, self._db.unix())
                body = fleet.Receipt()
            case fleet.Fetch() as fetch:
                body = self._fetch(connection, device, fetch)
                if isinstance(body, fleet.Standing) and body.template:
                    order = orders.latest(connection, fetch.customer, body.digest)
                    kept = [orders.signed(order)] if order else []
        end = orders.head(connection)
        is_current = question.position == end
        page = [] if is_current else orders.after(connection, question.position, device.name)
        if len(page) == orders.PAGE:
            body, end, kept = None, page[-1].signed.position, []
        return fleet.Reply(self._db.id, body, end, page, kept, pruned, ticket)

    def _fetch(self, connection: Connection, device: Device, fetch: fleet.Fetch) -> fleet.ReplyBody:
        if fetch.for_change and not device.may(fetch.for_change):
            return fleet.Refusal(Reason.NOT_PERMITTED)
        stream = streams.find(connection, streams.name_of(device.site, device.device, fetch.epoch))
        standing = customers.standing(connection, self._db.key, fetch.customer, fetch)
        costs = standing.template or standing.fingerprints
        if costs and not self._fetch_limit.take(device.key_id, self._db.unix()):
            if standing.template:
                return fleet.Refusal(Reason.RATE_LIMITED)
            standing = replace(standing, fingerprints=())
        return replace(standing, signed_seq=stream.signed_seq)

    def _sync(
        self,
        connection: Connection,
        device: Device,
        received: ReceivedQuestion,
        sync: fleet.Sync,
        ticket: str,
    ) -> fleet.Synced:
        now_unix, cursor = self._db.unix(), received.question.position.number
        name = streams.name_of(device.site, device.device, sync.epoch)
        events.store(self._changes(connection), events.vouched(device, sync.epoch, sync.vouched))
        stream = streams.open_all(connection, {name})[name]
        streams.note_range(connection, stream, sync.first_seq, sync.last_seq, now_unix)
        erasures.note_receipt(connection, device, cursor, now_unix)
        heard = {"ticket": ticket, "cursor": cursor, "seen_unix": now_unix}
        heard |= {"state": sync.state.value, "reason": sync.reason, "pad": sync.pad}
        heard |= {"office_key_id": received.office_key.public.key_id}
        connection.execute(_HEARD, {"wanted": device.key_id, **heard})
        return fleet.Synced(stream.signed_seq, device.may_enrol)
