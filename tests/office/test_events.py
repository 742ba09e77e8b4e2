"""Events reach the office once each, whatever the broker does with them."""

import json

from msgspec.structs import replace

from paraph.daemon.config import Retention
from paraph.daemon.store.keys import Keyring
from paraph.daemon.wire.chain import SignedEvent, sign_event
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.health import DeviceState
from paraph.daemon.wire.keys import PrivateKey
from paraph.office import events as intake
from tests.office.chain import SYNC_S


def make_events(till, count):
    with till.store.transaction():
        for _ in range(count):
            till.store.events.append(AdminEvent(AdminAction.EXPORT, customer="bob"))
    return till.store.events.read(1, 1000)


def test_a_gap_is_shown_and_asked_for_again(chain):
    till = chain.till("north")
    chain.carries = lambda payload: json.loads(payload)["seq"] != 2
    make_events(till, 4)
    chain.settle()
    assert [event["seq"] for event in chain.events()] == [1, 3, 4]
    assert (chain.findings(), till.store.events.signed_seq) == ([("gap", "shop/north")], 1)
    chain.carries = lambda _: True
    chain.settle()
    assert (chain.events(), chain.findings()) == (till.events(), [])
    assert till.store.events.signed_seq == 4


def test_order_and_repeats_do_not_matter(chain):
    till = chain.till("north")
    payloads = [event.encode() for event in make_events(till, 450)]
    for batch in (payloads[:0:-1], payloads[5:9] * 2, payloads[:1] * 2):
        chain.clerk.take_events(batch)
    assert (chain.events(), chain.findings()) == (till.events(), [])


def test_a_till_prunes_nothing_that_the_office_has_not_signed_for(chain):
    till = chain.till("north", retention=Retention(events_days=1, max_events=100))
    till.online = False
    make_events(till, 150)
    chain.run(2 * 86_400)
    make_events(till, 1)
    till.prune()
    assert len(till.events()) == 151
    till.online = True
    chain.settle()
    till.prune()
    assert (len(till.events()), len(chain.events())) == (1, 151)


def test_what_a_till_did_not_sign_as_it_stands_is_not_stored(chain):
    north, south = chain.till("north"), chain.till("south")
    [event] = make_events(north, 1)
    body = AdminEvent(AdminAction.EXPORT, customer="bob")
    chain.clerk.take_events(
        [
            SignedEvent(event.link, event.body | {"customer": "eve"}).encode(),
            SignedEvent(event.link, None).encode(),
            sign_event(event.link, body, PrivateKey.generate()).encode(),
            sign_event(event.link, body, south.keys.device).encode(),
            sign_event(replace(event.link, epoch="\0"), body, north.keys.device).encode(),
            *(
                b"",
                b"[]",
                b"\xff",
                b"[" * 10**5,
                event.encode()[:-1] + b',"n":1' + b"0" * 400 + b"}",
            ),
        ]
    )
    assert (chain.events(), chain.clerk.events["invalid"]) == ([], 10)


def test_a_fork_raises_an_alert(chain):
    till = chain.till("north")
    [event] = make_events(till, 1)
    twin = sign_event(event.link, AdminEvent(AdminAction.RESUME), till.keys.device)
    chain.clerk.take_events([twin.encode()])
    assert chain.findings() == []
    chain.clerk.take_events([make_events(till, 1)[1].encode()])
    assert chain.findings() == [("chain_broken", "shop/north")]


def test_a_history_from_before_the_office_comes_as_far_as_it_was_kept(chain):
    till = chain.lone_till("north", retention=Retention(max_events=100))
    make_events(till, 120)
    till.publish_events()
    make_events(till, 1)
    till.config = replace(till.config, office=chain.settings())
    till.keys = Keyring(PrivateKey.generate(), till.keys.store)  # the office never saw the old one
    till.start()
    make_events(till, 1)
    chain.approve(till)
    chain.settle()
    assert (chain.events(), chain.findings()) == (till.events(), [("events_lost", "shop/north")])


def test_silence_a_missing_pad_and_a_spike_are_exceptions(chain, shops):
    north, south = shops
    for name in ("b", "c"):
        north.enrol(name)
        for _ in range(3):
            north.forged(name)
    north.status = replace(north.status, state=DeviceState.UNAVAILABLE, reason="pad_absent")
    south.online = False
    chain.run(10 * SYNC_S)
    assert chain.findings() == [
        *(("silent", "shop/south"), ("no_pad", "shop/north")),
        ("rejection_spike", "shop/north"),
    ]


def test_a_pruned_event_is_not_taken_in_again(chain):
    [event] = make_events(chain.till("north"), 1)
    chain.run(1)
    with chain.database.changing() as connection:
        intake.prune(connection, chain.clock.unix() + 1)
    chain.clerk.take_events([event.encode()])
    assert chain.events() == []
