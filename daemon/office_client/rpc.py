"""Sends questions to the office until they are answered, and follows the orders in the replies."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from paraph.daemon.config import OfficeSettings
from paraph.daemon.machine.events import Event
from paraph.daemon.office_client import cache
from paraph.daemon.publisher import Publisher
from paraph.daemon.store import Store
from paraph.daemon.wire import fleet
from paraph.daemon.wire.client import Message
from paraph.daemon.wire.envelope import OpenedEnvelope, open_envelope, seal_envelope
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.topics import Topics
from paraph.errors import InputError

FIRST_REPEAT_S = 1.0
SLOWEST_REPEAT_S = 8.0
RENEW_S = 30  # A question gets a new nonce this often, so no reply can be older than this.
NOTE_SYNC_EVERY_S = 600  # Storing the time of each reply would wear the card.

OnReply = Callable[[fleet.ReplyBody], Event | None]


@dataclass
class _OpenQuestion:
    body: fleet.QuestionBody
    on_reply: OnReply
    asked_mono: float
    sent: int = 0
    nonce: str = ""
    position: fleet.Position = field(default_factory=fleet.Position)
    nonce_mono: float = math.inf  # The nonce was drawn, and the position read, at this time.
    due_mono: float = -math.inf


class RpcClient:
    def __init__(
        self,
        settings: OfficeSettings,
        topics: Topics,
        store: Store,
        key: PrivateKey,
        publisher: Publisher,
    ) -> None:
        self._settings, self._topics, self._store, self.key = settings, topics, store, key
        self.publisher = publisher
        self._open: dict[str, _OpenQuestion] = {}
        self._ticket, self._synced_mono = "", -math.inf
        self.problem: Reason | None = Reason.OFFICE_UNREACHABLE
        self.has_news = False  # The office should soon hear the box's new position.
        # A box that is refused gets no orders, so it notes here which lost ones it has returned.
        self.returned: set[bytes] = set()
        self.acknowledged = fleet.Position()

    @property
    def since_sync_s(self) -> float:
        """How long ago the box last knew that it had every order."""
        return min(self._store.clock.mono() - self._synced_mono, self._store.office.since_sync_s)

    def ask(self, key: str, body: fleet.QuestionBody, on_reply: OnReply) -> None:
        """Replace any question with this key. `on_reply` runs inside a transaction."""
        self._open[key] = _OpenQuestion(body, on_reply, self._store.clock.mono())
        self.send_due()

    def withdraw(self, key: str) -> None:
        self._open.pop(key, None)

    def is_open(self, key: str) -> bool:
        return key in self._open

    def changes_sent(self, key: str) -> int:
        """Count how often this question has gone out, if the office would commit it."""
        question = self._open.get(key)
        if question and isinstance(question.body, fleet.Change) and not question.body.dry_run:
            return question.sent
        return 0

    def send_due(self) -> None:
        now_mono = self._store.clock.mono()
        for key, question in list(self._open.items()):
            if question.sent and now_mono > question.asked_mono + self._settings.timeout_s:
                self.problem = self.problem or Reason.OFFICE_UNREACHABLE
            if now_mono > question.nonce_mono + RENEW_S:
                self._renew(key)
        for question in self._open.values():
            # Until a restored office has its lost orders back, its answers may be wrong.
            trusted = isinstance(question.body, fleet.Sync) or not self._store.office.lost_orders(1)
            if trusted and now_mono >= question.due_mono:
                self._send(question, now_mono)

    def open_reply(self, payload: bytes) -> OpenedEnvelope | None:
        """Open a reply that the office has signed. This is safe on any thread."""
        try:
            reply = open_envelope(self._topics.office_reply, payload, fleet.Reply, self.key)
        except InputError:
            return None
        awaited = any(question.nonce == reply.nonce for question in list(self._open.values()))
        return reply if awaited and reply.sender.raw == self._settings.public_key.raw else None

    def deliver(self, envelope: OpenedEnvelope) -> Event | None:
        for key, question in list(self._open.items()):
            if question.nonce == envelope.nonce:
                with self._store.transaction():
                    body = self._follow(question, envelope.body)
                    event = question.on_reply(body) if body else None
                if self._open.get(key) is question or not body:  # `on_reply` may have asked anew.
                    (self.withdraw if body else self._renew)(key)
                return event
        return None

    def _send(self, question: _OpenQuestion, now_mono: float) -> None:
        if not question.nonce:
            question.nonce, question.nonce_mono = secrets.token_urlsafe(16), now_mono
            question.position = self._store.office.position
        content = fleet.Question(question.position, self._ticket, question.body)
        topic, office = self._topics.office_ask, self._settings.public_key
        envelope = seal_envelope(topic, question.nonce, content, self.key, office)
        if self.publisher.ask_office(Message(topic, envelope)):
            waited_s, question.sent = now_mono - question.nonce_mono, question.sent + 1
            question.due_mono = now_mono + min(max(waited_s, FIRST_REPEAT_S), SLOWEST_REPEAT_S)

    def _renew(self, key: str) -> None:
        """Ask again under a new nonce. A heartbeat is dropped instead, and is written anew."""
        if (old := self._open.pop(key, None)) and not isinstance(old.body, fleet.Sync):
            self._open[key] = _OpenQuestion(old.body, old.on_reply, old.asked_mono, old.sent)

    def _follow(self, question: _OpenQuestion, reply: fleet.Reply) -> fleet.ReplyBody | None:
        """Bring the store up to the reply. Return its body, unless the box must ask again."""
        store, office, body = self._store, self._store.office, reply.body
        if reply.office_id != office.id or isinstance(body, fleet.Behind):
            self._start_over(question, reply)
            return None
        if reply.position:
            # Another reply may have moved the box to where these orders do not continue.
            passed = (order.signed.position for order in reply.orders)
            if office.position not in (question.position, reply.position, *passed):
                return None
            self._carry_out(reply, reply.position)
        elif isinstance(body, fleet.Refusal):
            self.problem = body.reason
            office.set_revoked(office.revoked or body.reason is Reason.REVOKED)
            if office.revoked and store.cache.evict(keep=0):
                store.scrub_after_commit()
        for order in reply.kept:
            office.keep(order)
        if body and reply.position and not office.lost_orders(1):
            self._synced_mono = max(self._synced_mono, question.nonce_mono)
            if office.since_sync_s > NOTE_SYNC_EVERY_S:
                office.mark_synced(ago_s=store.clock.mono() - self._synced_mono)
        return body

    def _start_over(self, question: _OpenQuestion, reply: fleet.Reply) -> None:
        """Ask every open question again, because the office is a new one or was restored."""
        office = self._store.office
        if reply.office_id != office.id:
            office.join(reply.office_id)
        elif isinstance(reply.body, fleet.Behind) and question.position == office.position:
            office.rewind(reply.body)
        self.has_news, self.returned, self.acknowledged = True, set(), fleet.Position()
        for key in list(self._open):
            self._renew(key)

    def _carry_out(self, reply: fleet.Reply, position: fleet.Position) -> None:
        store, cursor = self._store, self._store.office.position.number
        if cursor < reply.pruned:  # The box has missed orders that are pruned, such as erasures.
            store.cache.clear()
        for order in reply.orders:
            if order.signed.position.number > cursor:
                store.office.move_to(order.signed.position)
                cache.apply_order(store, order)
                store.office.keep(order.signed)
                self.has_news |= order.kind is fleet.OrderKind.ERASE
        store.office.move_to(position)
        store.office.drop_orders(below=reply.pruned, returned=[])
        store.office.set_revoked(False)
        self._ticket, self.problem, self.returned = reply.ticket, None, set()
