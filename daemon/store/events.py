"""The stored chain of events. An event stays until it is safely in other hands."""

import msgspec

from paraph.daemon.clock import rfc3339
from paraph.daemon.config import Config
from paraph.daemon.store.database import PRUNE_BATCH, Database, new_epoch
from paraph.daemon.wire.chain import Link, SignedEvent, sign_event
from paraph.daemon.wire.events import EventBody
from paraph.daemon.wire.keys import PrivateKey


class Events:
    def __init__(self, database: Database, config: Config, key: PrivateKey) -> None:
        self._db, self._config, self._key = database, config, key

    def append(self, body: EventBody) -> None:
        sql = "SELECT epoch, seq + 1, hash, office, cursor FROM store"
        [(epoch, seq, previous, office, cursor)] = self._db.query(sql)
        if office and body.customer:  # The office sees from this whether an erasure came later.
            body = msgspec.structs.replace(body, order=cursor)
        link = Link(
            type=str(body.__struct_config__.tag),
            site=self._config.site,
            device=self._config.device,
            epoch=epoch,
            seq=seq,
            time=rfc3339(self._db.clock.unix()),
            clock_synced=self._db.clock.synced(),
            previous=previous,
        )
        event = sign_event(link, body, self._key)
        tag = self._db.tag(body.customer) if body.customer and not event.records_erasure else None
        self._db.query(
            "INSERT INTO events VALUES (:seq, :age_s, :tag, :link, :body)",
            seq=seq,
            age_s=self._db.age_s,
            tag=tag,
            link=msgspec.json.encode(event.link),
            body=self._db.secret.encrypt(f"event {seq}", msgspec.json.encode(event.body)),
        )
        self._db.query("UPDATE store SET seq = ?, hash = ?", seq, event.link.hash)
        oldest = min(self._safe_seq, seq - self._config.retention.max_events)
        self._db.query("DELETE FROM events WHERE seq <= ?", oldest)

    def begin_epoch(self) -> None:
        """Start a new chain after a restore, as the old chain's next numbers have been used."""
        self._db.query("DELETE FROM events")
        sql = "UPDATE store SET epoch = ?, seq = 0, hash = '', sent = 0, signed = 0"
        self._db.query(sql, new_epoch())

    def read(self, first_seq: int, limit: int) -> list[SignedEvent]:
        sql = "SELECT seq, link, body FROM events WHERE seq >= ? ORDER BY seq LIMIT ?"
        return [self._event(*row) for row in self._db.query(sql, first_seq, limit)]

    def first_seq(self, at_least: int = 1) -> int:
        """Find the oldest event that is still stored. Without one, give the next number."""
        [(seq,)] = self._db.query("SELECT min(seq) FROM events WHERE seq >= ?", at_least)
        return int(seq or self.last_seq + 1)

    @property
    def last_seq(self) -> int:
        return int(self._db.header("seq"))

    @property
    def sent_seq(self) -> int:
        return int(self._db.header("sent"))

    def mark_sent(self, seq: int) -> None:
        self._db.query("UPDATE store SET sent = ? WHERE sent < ?", seq, seq)

    @property
    def signed_seq(self) -> int:
        return int(self._db.header("signed"))

    def mark_signed(self, seq: int) -> None:
        """The number may go down, because a restored office has fewer events than it had."""
        self._db.query("UPDATE store SET signed = ? WHERE signed != ?", seq, seq)

    @property
    def _safe_seq(self) -> int:
        """The office, or without one the broker, has confirmed the events up to this."""
        return self.signed_seq if self._config.office else self.sent_seq

    def blank(self, customer: str) -> None:
        sql = "UPDATE events SET tag = NULL, body = NULL WHERE tag = ?"
        self._db.query(sql, self._db.tag(customer))

    def erased_customers(self, after_seq: int = 0) -> set[str]:
        """Name those whose erasure is recorded in an event that is still stored."""
        sql = "SELECT seq, link, body FROM events WHERE seq > ? AND tag IS NULL AND body NOT NULL"
        events = (self._event(*row) for row in self._db.query(sql, after_seq))
        return {event.body["customer"] for event in events if event.body and event.records_erasure}

    def prune(self) -> None:
        """An event stays, however old, until it is sent and any office has signed for it."""
        self._db.query(
            """DELETE FROM events WHERE seq IN (SELECT seq FROM events ORDER BY seq LIMIT :batch)
            AND seq <= :safe_seq AND age_s < :before_s""",
            batch=PRUNE_BATCH,
            safe_seq=self._safe_seq,
            before_s=self._db.age_s - self._config.retention.events_days * 86_400,
        )

    def _event(self, seq: int, link: bytes, body: bytes | None) -> SignedEvent:
        try:
            fields = body and self._db.decrypt(self._db.secret, f"event {seq}", body)
            return SignedEvent(
                msgspec.json.decode(link, type=Link), msgspec.json.decode(fields or b"null")
            )
        except ValueError:
            raise self._db.damage(f"event {seq} is unreadable") from None
