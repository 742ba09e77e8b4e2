"""Makes up a month of trade for the demo's office, so that every view has something to show.

The figures are drawn at random and no signature was scored for them. The boxes' keys sign the
events in an epoch of their own, and the office takes them in as it does any others.
"""

import random
import uuid
from collections.abc import Iterator, Mapping

from paraph.cli.demo.signers import SEED, synthetic_signer
from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.chain import Link, sign_event
from paraph.daemon.wire.events import DecisionEvent, EventBody, StabilityEvent
from paraph.daemon.wire.fleet import OrderKind
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.topics import Topics
from paraph.models.enrolment import enrol
from paraph.models.policy import MIN_REFERENCES, Policy
from paraph.models.template import encode_template
from paraph.office import events, orders
from paraph.office.changes import Changes
from paraph.office.database import OfficeDatabase
from paraph.office.export import rfc_3339
from paraph.office.totals import DAY_S

EPOCH = "made-up"
DAYS, SHADOW_DAYS = 30, 6  # The boxes begin in shadow mode.
SALES_A_BOX = 360
CUSTOMERS = tuple(f"regular-{number:02}" for number in range(1, 10))
FORGER_SHARE, TIMEOUT_SHARE = 0.07, 0.03
THRESHOLD = 1.0
ATTACK_AGO_S = 3600  # This long ago, a forger tried the last customer until the lock.
ATTEMPT_S = 40


def add_history(database: OfficeDatabase, *, keys: Mapping[Topics, PrivateKey]) -> None:
    """The boxes must be approved already."""
    chance, now_unix = random.Random(SEED), database.unix()
    template = encode_template(enrol(synthetic_signer(SEED - 1).genuine[:MIN_REFERENCES]))
    with database.changing() as connection:
        changes = Changes(connection, database.keys, now_unix - ATTACK_AGO_S + 5 * ATTEMPT_S)
        for name in CUSTOMERS:
            changes.issue(OrderKind.ENROL, name, origin="demo", template=template)
        order = orders.head(connection).number
        for index, (topics, key) in enumerate(keys.items()):
            attacked = index == len(keys) - 1
            sales = _sales(chance, now_unix=now_unix, order=order, attacked=attacked)
            events.store(changes, events.check(connection, _signed(sales, topics=topics, key=key)))


def _sales(
    chance: random.Random, *, now_unix: float, order: int, attacked: bool
) -> Iterator[tuple[float, EventBody]]:
    ages_s = (chance.uniform(2 * ATTACK_AGO_S, DAYS * DAY_S) for _ in range(SALES_A_BOX))
    visits = [
        (age_s, chance.choice(CUSTOMERS), chance.random() < FORGER_SHARE)
        for age_s in sorted(ages_s, reverse=True)
    ]
    visits += [
        (ATTACK_AGO_S - ATTEMPT_S * attempt, CUSTOMERS[-1], True) for attempt in range(5 * attacked)
    ]
    for number, (age_s, customer, forged) in enumerate(visits, start=1):
        for body in _sale(
            chance,
            customer=customer,
            transaction=f"{number:06}",
            forged=forged,
            shadow=age_s > (DAYS - SHADOW_DAYS) * DAY_S,
            order=order if age_s <= ATTACK_AGO_S else 0,  # Only the attack counts towards a lock.
        ):
            yield now_unix - age_s, body


def _sale(
    chance: random.Random,
    *,
    customer: str,
    transaction: str,
    forged: bool,
    shadow: bool,
    order: int,
) -> Iterator[EventBody]:
    request_id = str(uuid.uuid4())
    common = (request_id, customer, transaction, Policy.STANDARD)
    if not forged and chance.random() < TIMEOUT_SHARE:
        yield DecisionEvent(
            *common, outcome=Outcome.NO_DECISION, reason=Reason.TIMEOUT, versions={}
        )
        return
    verdict, reason = (Outcome.REJECTED, Reason.MISMATCH) if forged else (Outcome.ACCEPTED, None)
    yield DecisionEvent(
        *common,
        outcome=Outcome.NO_DECISION if shadow else verdict,
        reason=Reason.SHADOW if shadow else reason,
        versions={"figures": "made up"},
        verdict=verdict,
        verdict_reason=reason,
        score=THRESHOLD + (-1 if forged else 1) * chance.triangular(0.2, 9),
        threshold=THRESHOLD,
        differed_most=chance.choice(("shape", "rhythm", "speed", "pressure", "size")),
        template_version=1,
        from_cache=False,
        order=order,
        prompt=f"Charge {chance.uniform(4, 120):.2f} EUR to the account {customer}",
        prompt_shown=True,
        document=chance.randbytes(32).hex(),
    )
    usual = chance.gauss(0.45 if forged else 0.75, 0.05)
    local = tuple(round(min(max(chance.gauss(usual, 0.12), 0), 1), 2) for _ in range(24))
    yield StabilityEvent(
        request_id=request_id,
        customer=customer,
        op="verify",
        overall=sum(local) / len(local),
        local=local,
        strokes=len(local),
    )


def _signed(
    sales: Iterator[tuple[float, EventBody]], *, topics: Topics, key: PrivateKey
) -> Iterator[bytes]:
    previous = ""
    for seq, (at_unix, body) in enumerate(sales, start=1):
        link = Link(
            type=str(body.__struct_config__.tag),
            site=topics.site,
            device=topics.device,
            epoch=EPOCH,
            seq=seq,
            time=rfc_3339(at_unix),
            clock_synced=True,
            previous=previous,
        )
        event = sign_event(link, body, key)
        previous = event.link.hash
        yield event.encode()
