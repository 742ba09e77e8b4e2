"""Takes an export line by line, and then says what is wrong with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import jwt
from msgspec import Struct

from paraph.daemon.maintenance.audit.chains import Chain, ChainSummary, Problem
from paraph.daemon.maintenance.audit.exports import ExportedAnswer, parse_line
from paraph.daemon.maintenance.public_keys import PinnedKey
from paraph.daemon.wire.answers import Claims, Outcome, check_proof
from paraph.daemon.wire.chain import SignedEvent, check_event
from paraph.daemon.wire.events import AdminAction
from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.requests import request_key
from paraph.errors import InputError

DECIDED = ("customer", "transaction", "policy", "outcome", "reason")  # Proof and event share these.


class AuditReport(Struct, frozen=True):
    chains: list[ChainSummary]
    proofs: int
    other_lines: int
    problems: list[Problem]


class Auditor:
    """Trusts the pinned keys, and for the same box each key that a trusted one has announced."""

    def __init__(self, pins: Iterable[PinnedKey]) -> None:
        self._keys: dict[tuple[str | None, str], PublicKey] = {
            (pin.box, pin.key.key_id): pin.key for pin in pins
        }
        self._waiting: dict[tuple[str, str], list[tuple[str, SignedEvent]]] = defaultdict(list)
        self._boxes_by_key: dict[str, set[str]] = defaultdict(set)
        self._chains: dict[tuple[str, str], Chain] = {}
        self._backups: list[tuple[tuple[str, str], int]] = []
        self._decisions: dict[tuple[str, str], list[tuple[object, ...]]] = defaultdict(list)
        self._answers: list[tuple[str, ExportedAnswer]] = []
        self._problems: list[Problem] = []
        self._other_lines = 0

    def read(self, where: str, line: bytes) -> None:
        try:
            parsed = parse_line(line)
        except InputError as error:
            self._problems.append(Problem(error.code, where, error.message))
            return
        if isinstance(parsed, SignedEvent):
            todo = [(where, parsed)]
            while todo:
                todo += self._take(*todo.pop())
        elif parsed:
            self._answers.append((where, parsed))
        else:
            self._other_lines += 1

    def report(self, *, complete: bool = False) -> AuditReport:
        for name, seq in self._backups:
            if chain := self._chains.get(name):
                chain.reaches_seq = max(chain.reaches_seq, seq)
        chains = [chain for _, chain in sorted(self._chains.items())]
        summaries = [chain.summary() for chain in chains]
        problems = [*self._problems, *self._key_problems()]
        for chain in chains:
            problems += chain.problems(complete=complete)
        problems += self._answer_problems(summaries)
        return AuditReport(summaries, len(self._answers), self._other_lines, problems)

    def _key(self, box: str, key_id: str) -> PublicKey | None:
        return self._keys.get((box, key_id)) or self._keys.get((None, key_id))

    def _take(self, where: str, event: SignedEvent) -> list[tuple[str, SignedEvent]]:
        """Check an event. Return those that were waiting for a key that this one announces."""
        link, body = event.link, event.body or {}
        box = f"{link.site}/{link.device}"
        if not (key := self._key(box, link.key_id)):
            self._waiting[box, link.key_id].append((where, event))
            return []
        try:
            check_event(event, {key.key_id: key})
            rotating = body.get("action") == AdminAction.ROTATE
            successor = PublicKey.parse(str(body.get("public_key"))) if rotating else None
        except InputError as error:
            self._problems.append(Problem(error.code, where, error.message))
            return []
        if (box, key.key_id) not in self._keys:
            self._boxes_by_key[key.key_id].add(box)
        self._chains.setdefault((box, link.epoch), Chain(box, link.epoch)).add(event)
        if body and link.type == "decision":
            decided = tuple(body.get(name) for name in DECIDED)
            self._decisions[box, request_key(str(body.get("request_id")))].append(decided)
        if isinstance(backup_seq := body.get("backup_seq"), int | float):
            self._backups.append(((box, str(body.get("backup_epoch"))), int(backup_seq)))
        if not successor:
            return []
        self._keys[box, successor.key_id] = successor
        return self._waiting.pop((box, successor.key_id), [])

    def _key_problems(self) -> Iterator[Problem]:
        for (box, key_id), events in self._waiting.items():
            message = f"{len(events)} of {box}'s events name key {key_id}, which is not pinned"
            yield Problem("unknown_key", events[0][0], f"{message} for it; check --key")
        for key_id, boxes in self._boxes_by_key.items():
            if len(boxes) > 1:
                message = f"key {key_id} signs for more than one box; pin it as SITE/DEVICE=KEY"
                yield Problem("shared_key", ", ".join(sorted(boxes)), message)

    def _answer_problems(self, chains: list[ChainSummary]) -> Iterator[Problem]:
        # Where a chain is blanked or starts late, a decision's event may rightly be missing.
        partial = {chain.box for chain in chains if chain.blanked or chain.first_seq > 1}
        whole = {chain.box for chain in chains} - partial
        for where, answer in self._answers:
            try:
                self._match(self._claims(answer), whole)
            except InputError as error:
                yield Problem(error.code, where, error.message)

    def _claims(self, answer: ExportedAnswer) -> Claims:
        try:
            unchecked = jwt.decode_complete(answer.proof, options={"verify_signature": False})
        except (jwt.PyJWTError, RecursionError):
            raise InputError("bad_proof", "the answer has no readable proof") from None
        box = "{}/{}".format(*map(unchecked["payload"].get, ("site", "device")))
        key = self._key(box, unchecked["header"].get("kid", ""))
        claims = check_proof(answer.proof, [key] if key else [])
        for name in ("request_id", "outcome", "reason"):
            if answer.fields and answer.fields.get(name) != getattr(claims, name):
                raise InputError("altered", f"the answer's {name} is not the one in its proof")
        return claims

    def _match(self, claims: Claims, whole: set[str]) -> None:
        if claims.outcome not in (Outcome.ACCEPTED, Outcome.REJECTED):
            return
        box = f"{claims.site}/{claims.device}"
        recorded = self._decisions.get((box, request_key(claims.request_id)))
        decision = f"request {claims.request_id} was {claims.outcome}"
        if recorded and tuple(getattr(claims, name) for name in DECIDED) not in recorded:
            raise InputError("contradiction", f"{decision}, but its event says otherwise")
        if not recorded and box in whole:
            raise InputError("no_event", f"{decision}, but its event is missing")
