"""Events reach the office once each, whatever the broker does with them."""

import json

from msgspec.structs import replace

from paraph.daemon.config import Retention
from paraph.daemon.publisher import EVENT_BURST, EVENTS_A_SECOND
from paraph.daemon.store.keys import BoxKeys
from paraph.daemon.wire.chain import SignedEvent, sign_event
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.keys import PrivateKey
from paraph.drivers.status import PadFault, PadStatus
from paraph.office import retention, streams
from tests.office.fleet import SYNC_S


def make_events(box, count):
    with box.store.transaction():
        for _ in range(count):
            box.store.events.append(AdminEvent(AdminAction.EXPORT, customer="bob"))
    return box.store.events.read(1, 1000)


def test_a_gap_is_shown_and_asked_for_again(fleet):
    box = fleet.box("north")
    fleet.carries = lambda payload: json.loads(payload)["seq"] != 2
    make_events(box, 4)
    fleet.settle()
    assert [event["seq"] for event in fleet.events()] == [1, 3, 4]
    assert (fleet.findings(), box.store.events.signed_seq) == ([("gap", "shop/north")], 1)
    fleet.carries = lambda _: True
    fleet.settle()
    assert (fleet.events(), fleet.findings()) == (box.events(), [])
    assert box.store.events.signed_seq == 4


def test_order_and_repeats_do_not_matter(fleet):
    box = fleet.box("north")
    payloads = [event.encode() for event in make_events(box, 450)]
    for batch in (payloads[:0:-1], payloads[5:9] * 2, payloads[:1] * 2):
        fleet.handler.store_events(batch)
    assert (fleet.events(), fleet.findings()) == (box.events(), [])


def test_a_box_prunes_nothing_that_the_office_has_not_signed_for(fleet):
    box = fleet.box("north", retention=Retention(events_days=1, max_events=100))
    box.online = False
    make_events(box, 150)
    fleet.run(2 * 86_400)
    make_events(box, 1)
    box.prune()
    assert len(box.events()) == 151
    box.online = True
    fleet.settle()
    box.prune()
    assert (len(box.events()), len(fleet.events())) == (1, 151)


def test_what_a_box_did_not_sign_as_it_stands_is_not_stored(fleet):
    north, south = fleet.box("north"), fleet.box("south")
    [event] = make_events(north, 1)
    body = AdminEvent(AdminAction.EXPORT, customer="bob")
    fleet.handler.store_events(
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
    assert (fleet.events(), fleet.handler.events["invalid"]) == ([], 10)


def test_a_fork_raises_an_alert(fleet):
    box = fleet.box("north")
    [event] = make_events(box, 1)
    twin = sign_event(event.link, AdminEvent(AdminAction.RESUME), box.keys.device)
    fleet.handler.store_events([twin.encode()])
    assert fleet.findings() == []
    fleet.handler.store_events([make_events(box, 1)[1].encode()])
    assert fleet.findings() == [("chain_broken", "shop/north")]


def test_a_history_from_before_the_office_comes_as_far_as_it_was_kept(fleet):
    box = fleet.lone_box("north", retention=Retention(max_events=100))
    make_events(box, 120)
    box.take_sent()
    box.service.tick()  # This stores what the broker has acknowledged.
    make_events(box, 1)
    box.config = replace(box.config, office=fleet.settings())
    box.keys = BoxKeys(PrivateKey.generate(), box.keys.store)  # the office never saw the old one
    box.start()
    make_events(box, 1)
    fleet.approve(box)
    fleet.settle()
    assert (fleet.events(), fleet.findings()) == (box.events(), [("events_lost", "shop/north")])


def test_silence_a_missing_pad_and_a_spike_are_exceptions(fleet, shops):
    north, south = shops
    for name in ("b", "c"):
        north.enrol(name)
        for _ in range(3):
            north.forged(name)
    north.from_pad(PadStatus(PadFault.ABSENT, "unplugged"))
    south.online = False
    fleet.run(10 * SYNC_S)
    assert fleet.findings() == [
        ("silent", "shop/south"),
        ("no_pad", "shop/north"),
        ("rejection_spike", "shop/north"),
    ]


def test_a_pruned_event_is_not_taken_in_again(fleet):
    [event] = make_events(fleet.box("north"), 1)
    fleet.run(1)
    with fleet.database.changing() as connection:
        retention.prune(connection, keep_s=1, elapsed_s=2, now_unix=fleet.clock.unix() + 2)
    fleet.handler.store_events([event.encode()])
    assert fleet.events() == []


def test_a_clock_that_jumps_ahead_prunes_nothing(fleet, shops):
    fleet.order("lock")
    fleet.settle()
    before, year_s = (fleet.events(), fleet.orders()), 365 * 86_400
    for elapsed_s, jump_s in ((3, 2 * year_s), (2 * year_s, 0)):
        fleet.prune(elapsed_s=elapsed_s, now_unix=fleet.clock.unix() + jump_s)
        assert (fleet.events(), fleet.orders()) == before
    fleet.prune(elapsed_s=0, now_unix=fleet.clock.unix() + 2 * year_s)
    assert (fleet.events(), fleet.orders()) == ([], ["lock"])


def test_a_gap_that_will_never_be_filled_can_be_closed(fleet):
    box = fleet.box("north")
    fleet.carries = lambda payload: json.loads(payload)["seq"] != 2
    make_events(box, 4)
    fleet.settle()
    fleet.revoke(box)
    assert fleet.findings() == [("gap", "shop/north")]
    with fleet.database.changing() as connection:
        streams.close_gap(connection, f"shop/north/{box.store.epoch}", fleet.clock.unix())
    assert fleet.findings() == [("events_lost", "shop/north")]
    assert [event["seq"] for event in fleet.events()] == [1, 3, 4]


def test_events_are_sent_again_at_a_pace_and_after_new_ones(fleet):
    box = fleet.lone_box("north")
    make_events(box, 900)
    for _ in range(2):
        box.take_sent()
        fleet.clock.advance(60)
    box.send("events", seq=1)
    assert len(box.take_sent()[1]) == EVENT_BURST
    make_events(box, 1)
    fleet.clock.advance(1)
    numbers = [json.loads(event)["seq"] for event in box.take_sent()[1]]
    assert numbers[:2] == [901, EVENT_BURST + 1]
    assert len(numbers) in (EVENTS_A_SECOND - 1, EVENTS_A_SECOND)
