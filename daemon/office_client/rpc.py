"""Sends questions to the office, and repeats each until it is answered or withdrawn."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

from paraph.daemon.clock import Clock
from paraph.daemon.publisher import Publisher
from paraph.daemon.wire.client import Message
from paraph.daemon.wire.envelope import OpenedEnvelope, open_envelope, seal_envelope
from paraph.daemon.wire.fleet import Question, Reply
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.daemon.wire.topics import Topics
from paraph.errors import InputError

FIRST_REPEAT_S = 1.0
SLOWEST_REPEAT_S = 8.0


@dataclass
class _OpenQuestion:
    message: Message
    on_reply: Callable[[Reply], None]
    due_mono: float
    pause_s: float = FIRST_REPEAT_S


class RpcClient:
    def __init__(
        self, topics: Topics, key: PrivateKey, office: PublicKey, clock: Clock, publisher: Publisher
    ) -> None:
        self._topics, self._key, self._office = topics, key, office
        self._clock, self._publisher = clock, publisher
        self._open: dict[str, _OpenQuestion] = {}

    def ask(self, question: Question, on_reply: Callable[[Reply], None]) -> str:
        """Send a question, and return the nonce by which it can be withdrawn."""
        nonce, topic = secrets.token_urlsafe(16), self._topics.office_ask
        message = Message(topic, seal_envelope(topic, nonce, question, self._key, self._office))
        self._open[nonce] = _OpenQuestion(message, on_reply, self._clock.mono() + FIRST_REPEAT_S)
        self._publisher.ask_office(message)
        return nonce

    def withdraw(self, nonce: str | None) -> None:
        self._open.pop(nonce or "", None)

    def is_open(self, nonce: str | None) -> bool:
        return nonce in self._open

    def repeat(self) -> None:
        now_mono = self._clock.mono()
        for question in self._open.values():
            if now_mono >= question.due_mono:
                question.pause_s = min(2 * question.pause_s, SLOWEST_REPEAT_S)
                question.due_mono = now_mono + question.pause_s
                self._publisher.ask_office(question.message)

    def hurry(self) -> None:
        """Repeat the open questions soon, because the office has just come back."""
        for question in self._open.values():
            question.due_mono = min(question.due_mono, self._clock.mono() + FIRST_REPEAT_S)

    def open_reply(self, payload: bytes) -> OpenedEnvelope | None:
        """Open a reply that the office signed for an open question. This is safe on any thread."""
        try:
            reply = open_envelope(self._topics.office_reply, payload, Reply, self._key)
        except InputError:
            return None
        return reply if reply.sender.raw == self._office.raw and self.is_open(reply.nonce) else None

    def deliver(self, reply: OpenedEnvelope) -> None:
        if question := self._open.pop(reply.nonce, None):
            question.on_reply(reply.body)
