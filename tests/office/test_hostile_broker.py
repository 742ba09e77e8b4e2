"""The broker has recorded everything, and may send any of it again."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.daemon.wire.envelope import Envelope, open_envelope, seal_envelope
from paraph.daemon.wire.fleet import Change, Fetch, Position, Question, Reply, Standing
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError
from tests.daemon.box import ending, genuine, stranger
from tests.office.fleet import SYNC_S, but

TILL, OFFICE, OTHER = (PrivateKey.generate() for _ in range(3))
FETCH = Question(Position(), "", Fetch("alice", "epoch"))
ENVELOPE = seal_envelope("topic", "n" * 16, FETCH, TILL, OFFICE.public)


def replay_questions(fleet):
    for question in fleet.asked * 2:
        fleet.answer(question)


def test_an_envelope_opens_only_on_its_topic_and_for_its_recipient():
    assert open_envelope("topic", ENVELOPE, Question, OFFICE).body == FETCH
    assert b"alice" not in ENVELOPE
    for topic, reader in (("other", OFFICE), ("topic", OTHER)):
        with pytest.raises(InputError):
            open_envelope(topic, ENVELOPE, Question, reader)


@given(st.sampled_from(Envelope.__struct_fields__), st.text() | st.just(str(OTHER.public)))
def test_no_field_of_an_envelope_can_be_changed(field, value):
    changed = msgspec.json.encode(msgspec.json.decode(ENVELOPE) | {field: value})
    with pytest.raises(InputError):
        open_envelope("topic", changed, Question, OFFICE)


@given(st.binary())
def test_garbage_is_one_error(payload):
    with pytest.raises(InputError):
        open_envelope("topic", payload, Question, OFFICE)


def test_old_replies_give_no_template_no_unlock_and_no_done(fleet, shops):
    north, south = shops
    south.enrolment("replace", writer=stranger)
    fleet.order("lock")
    fleet.run(SYNC_S)
    north.online = south.online = False
    for box, op, expected in (
        (north, "verify", "office_unreachable"),
        (south, "verify", "locked"),
    ):
        request_id = box.send(op, customer="alice", transaction="t")
        for reply in fleet.replied:
            box.hear(reply)
        assert box.complete(request_id, genuine(20))["reason"] == expected
    request_id = south.send("unlock", customer="alice")
    for reply in fleet.replied:
        south.hear(reply)
    assert south.complete(request_id)["reason"] == "unconfirmed"


def test_a_box_obeys_only_the_pinned_key(fleet, shops):
    _, south = shops
    fleet.run(SYNC_S)
    request_id = south.send("verify", customer="alice", transaction="t")
    nonce = msgspec.json.decode(south.questions[-1].payload)["nonce"]
    erased = Reply(fleet.database.id, Standing(erased=True), south.store.office.position)
    topic = south.config.topics.office_reply
    south.hear(seal_envelope(topic, nonce, erased, OTHER, south.keys.device.public))
    assert ending(south.complete(request_id, genuine(20))) == ("accepted", None)


def test_a_template_that_was_held_back_cannot_undo_an_erasure(fleet, shops):
    east = fleet.box("east")
    fleet.returns = but(Fetch)
    request_id = east.send("verify", customer="alice", transaction="t")
    fleet.run()
    held_back = fleet.replied[-1]
    fleet.order("erase")
    east.service.office.rpc.has_news = True
    fleet.run()
    east.hear(held_back)
    assert not east.holds()
    fleet.returns = but()
    assert ending(east.complete(request_id, genuine(20))) == ("no_decision", "not_enrolled")


def test_old_questions_bring_back_no_erased_customer(fleet, shops):
    fleet.order("erase")
    replay_questions(fleet)
    fleet.settle()
    assert shops[1].genuine() == ("no_decision", "not_enrolled")


def test_old_questions_undo_no_replacement_and_no_lock(fleet, shops):
    north, south = shops
    north.enrolment("replace")
    north.ask("unlock", customer="alice")
    south.enrolment("replace", writer=stranger)
    fleet.order("lock")
    before = fleet.master()
    replay_questions(fleet)
    fleet.settle()
    assert (fleet.master().digest, fleet.master().locked) == (before.digest, True)
    assert north.genuine() == ("no_decision", "locked")


@pytest.mark.parametrize("meanwhile", ["a lock", "a heartbeat"])
def test_an_unlock_that_was_held_back_lifts_nothing_later(fleet, shops, meanwhile):
    fleet.order("lock")
    fleet.run(SYNC_S)
    fleet.passes = but(Change)
    assert ending(shops[0].ask("unlock", customer="alice")) == ("failed", "unconfirmed")
    held_back = fleet.asked[-1]
    assert isinstance(fleet.handler.read(held_back).question.body, Change)
    fleet.order("lock") if meanwhile == "a lock" else fleet.run(SYNC_S)
    fleet.answer(held_back)
    assert shops[0].genuine() == ("no_decision", "locked")


def test_old_heartbeats_do_not_hide_a_silent_box(fleet, shops):
    shops[1].online = False
    fleet.run(3600)
    replay_questions(fleet)
    assert ("silent", "shop/south") in fleet.findings()


def test_withholding_events_does_not_give_a_forger_more_tries(fleet, shops):
    fleet.carries = lambda _: False
    assert [shops[1].forged()[1] for _ in range(6)] == ["mismatch"] * 5 + ["locked"]
