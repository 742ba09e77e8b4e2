"""An honest customer's mishaps, from the pad's bytes to the answer."""

import numpy as np
import pytest

from paraph.daemon.operations.incomplete import MAX_INCOMPLETES
from paraph.daemon.wire.client import Connected
from paraph.drivers.capture.earlier_ink import QUIET_S
from paraph.drivers.settings import PadSettings
from paraph.models.signature import Signature
from paraph.models.template import decode_template
from paraph.simulator.bench import through_pad
from paraph.simulator.faults import Faults
from tests.daemon.box import Box, ending, genuine, stranger
from tests.daemon.counter import Counter
from tests.office.fleet import Fleet

ACCEPTED, INCOMPLETE = ("accepted", None), ("no_decision", "incomplete")
HALF = Faults(stop_share=0.5)


def through_the_pad(writer):
    return [through_pad("hid-pen", writer(attempt)) for attempt in range(5)]


def open_counter(folder, **pad):
    box = Box(folder, pad=PadSettings(**pad))
    box.ask("enrol", *through_the_pad(genuine), customer="alice")
    return Counter(box)


@pytest.fixture
def counter(tmp_path):
    return open_counter(tmp_path)


def waited_s(counter):
    return counter.box.clock.mono() - counter.last_contact_mono


def references(box, customer):
    customers = box.store.customers
    return decode_template(customers.template(customers.require(customer))).references


def with_a_last_stroke(signature, after_s):
    """Add a short dash, as one who remembers to cross a t."""
    last = np.flatnonzero(signature.down)[-1]
    dash = {name: np.full(21, values[last]) for name, values in signature.columns().items()}
    dash["t_s"] = signature.t_s[-1] + after_s + np.arange(21) / 100
    dash["x_mm"], dash["down"] = dash["x_mm"] - np.arange(21) / 4, np.arange(21) > 0
    columns = signature.columns().items()
    return Signature(**{name: np.append(values, dash[name]) for name, values in columns})


def test_a_whole_signature_is_answered_within_a_second(counter):
    assert ending(counter.verify(genuine(5))) == ACCEPTED
    assert waited_s(counter) < 1


@pytest.mark.parametrize("at_share", [0, 1])
def test_a_pause_at_a_lift_leaves_one_whole_signature(counter, at_share):
    assert ending(counter.verify(genuine(5), Faults(pause_s=4, at_share=at_share))) == ACCEPTED
    assert not counter.writing


def test_an_enrolment_with_pauses_gets_whole_references(counter):
    answer = counter.enrol(map(genuine, range(5)), Faults(pause_s=4), customer="bob")
    assert answer["outcome"] == "done"
    paused, whole = ([one.ink_mm for one in references(counter.box, c)] for c in ("bob", "alice"))
    assert paused == pytest.approx(whole)


def test_a_set_pause_ends_every_signature_and_the_rest_reaches_no_request(tmp_path):
    counter = open_counter(tmp_path, pause_s=1.5)
    assert ending(counter.verify(genuine(5))) == ACCEPTED
    assert waited_s(counter) == pytest.approx(1.55, abs=0.06)
    assert ending(counter.verify(genuine(6), Faults(pause_s=2, at_share=0))) == INCOMPLETE
    assert counter.writing
    assert ending(counter.verify(genuine(7))) == ACCEPTED


def test_a_stroke_after_the_answer_reaches_no_request(counter):
    assert ending(counter.verify(with_a_last_stroke(genuine(5), after_s=4))) == ACCEPTED
    later = counter.ask()
    counter.wait(until=lambda: not counter.writing)
    counter.wait(QUIET_S - 0.5)
    assert counter.steps(later) == []
    assert ending(counter.sign(later, [genuine(6)])) == ACCEPTED


@pytest.mark.parametrize("op", ["cancel", "finish"])
def test_the_rest_of_a_signature_that_the_till_cut_off_reaches_no_request(counter, op):
    first = counter.ask()
    counter.begin(genuine(5), Faults(pause_s=3, at_share=0))
    counter.wait(2.5)
    counter.box.send(op, target=first)
    later = counter.ask(timeout_s=10)
    counter.wait(until=lambda: counter.answer(later))
    assert counter.steps(later) == ["waiting"]
    assert counter.answer(later)["reason"] == "timeout"


def test_the_rest_after_a_very_long_pause_rejects_no_other_customer(counter):
    counter.box.ask("enrol", *through_the_pad(stranger), customer="bob")
    assert ending(counter.verify(genuine(5), Faults(pause_s=10, at_share=0))) == INCOMPLETE
    later = counter.ask("bob")
    counter.wait(until=lambda: counter.answer(later))
    assert ending(counter.answer(later)) == INCOMPLETE


@pytest.mark.parametrize("after_s", [0, 2], ids=["in time", "late"])
def test_after_finish_the_next_request_does_not_wait(counter, after_s):
    first = counter.ask()
    counter.begin(genuine(5))
    counter.wait(until=lambda: not counter.writing)
    counter.wait(after_s)
    counter.box.send("finish", target=first)
    assert ending(counter.answer(first)) == ACCEPTED
    assert counter.steps(counter.ask()) == ["waiting"]


def test_finish_ends_a_request_that_still_waits_for_the_pad(counter):
    counter.verify(genuine(5))
    counter.box.send("finish", target=(later := counter.ask()))
    assert counter.answer(later)["reason"] == "too_little_ink"


def test_a_pad_that_never_comes_to_rest_ends_in_a_timeout(counter):
    counter.verify(genuine(5))
    later = counter.ask(timeout_s=3)
    for _ in range(5):
        counter.begin(stranger())
        counter.wait(3)
    assert (counter.steps(later), counter.answer(later)["reason"]) == ([], "timeout")


def test_the_long_pause_turns_no_signature_into_a_timeout(counter):
    timeout_s = genuine(0).duration_s + 2.5
    request_id = counter.box.send("enrol", customer="bob", references=3, timeout_s=timeout_s)
    assert counter.sign(request_id, map(genuine, range(3)))["outcome"] == "done"


def test_clear_throws_a_slip_away_and_costs_nothing(counter):
    request_id = counter.ask()
    counter.begin(stranger(), HALF)
    counter.wait(until=lambda: not counter.writing)
    assert ending(counter.box.ask("clear", target=request_id)) == ("done", None)
    assert counter.steps(request_id) == ["waiting", "signing", "waiting"]
    counter.begin(genuine(5))
    counter.wait(until=lambda: counter.answer(request_id))
    assert ending(counter.answer(request_id)) == ACCEPTED
    assert waited_s(counter) < 1
    assert len(counter.box.events("decision")) == 1
    assert counter.box.ask("clear", target=request_id)["reason"] == "unknown_request"


@pytest.mark.parametrize("faults", [HALF, Faults(stop_after_mm=4)], ids=["half", "scratch"])
def test_parts_are_never_scored_and_lock_nobody(counter, faults):
    answers = [counter.verify(genuine(5), faults) for _ in range(7)]
    assert {answer["outcome"] for answer in answers} == {"no_decision"}
    assert {event["score"] for event in counter.box.events("decision")} == {None}
    assert ending(counter.verify(genuine(6))) == ACCEPTED


def test_past_the_bound_an_incomplete_says_nothing_of_the_shape(counter):
    box = counter.box
    own, others = (through_pad("hid-pen", one, HALF) for one in (genuine(5), stranger()))
    assert ending(box.verify(others)) == ("rejected", "mismatch")
    assert [box.verify(own)["next"] for _ in range(MAX_INCOMPLETES)] == ["retry"] * MAX_INCOMPLETES
    box.store.close()
    box.start()
    for ink in (own, others):
        answer = box.verify(ink)
        assert (*ending(answer), answer["next"]) == (*INCOMPLETE, "refer")
    assert ending(box.verify(stranger())) == ("rejected", "mismatch")
    assert ending(box.verify(through_pad("hid-pen", genuine(6)))) == ACCEPTED
    assert box.verify(own)["next"] == "retry"


def test_an_overflow_is_no_rejection_and_the_rest_reaches_no_request(counter):
    answer = counter.verify(genuine(5), Faults(stall_s=1, at_share=0.1))
    assert ending(answer) == ("no_decision", "samples_lost")
    later = counter.ask()
    counter.wait(until=lambda: not counter.writing)
    assert ending(counter.sign(later, [genuine(6)])) == ACCEPTED


def test_a_faulty_pen_shows_in_the_status_until_a_sound_signature(counter):
    box = counter.box
    box.from_broker(Connected())
    assert ending(counter.verify(genuine(5), Faults(stuck_tip=0.004))) == ACCEPTED
    answer = counter.verify(genuine(6), Faults(stuck_tip=0.6))
    assert (answer["reason"], answer["next"]) == ("pen_faulty", "fallback")
    assert (box.status["state"], box.status["reason"]) == ("ready", "pen_faulty")
    assert ending(counter.verify(genuine(7))) == ACCEPTED
    assert box.status["reason"] is None


def test_a_turned_pad_gives_upright_references(tmp_path):
    counter = open_counter(tmp_path, rotation=180)
    counter.enrol(map(genuine, range(5)), customer="bob")
    turned, plain = (references(counter.box, customer)[0] for customer in ("bob", "alice"))
    assert turned.x_mm == pytest.approx(-plain.x_mm)


def test_a_template_that_arrives_in_mid_signature_still_tells_when_it_is_over(tmp_path):
    fleet = Fleet(tmp_path)
    fleet.box("desk").ask("enrol", *through_the_pad(genuine), customer="alice")
    counter = Counter(fleet.box("till"))
    for faults, expected in [(Faults(pause_s=4), ACCEPTED), (HALF, INCOMPLETE)]:
        counter.wait(QUIET_S)
        request_id = counter.ask()
        counter.begin(genuine(next(fleet.attempts)), faults)
        counter.wait(0.5)
        fleet.run()
        counter.wait(until=lambda: not counter.box.controller.state.session)
        assert (waited_s(counter) < 1) == (expected == ACCEPTED)
        assert ending(counter.box.complete(request_id)) == expected
    fleet.settle()
    assert fleet.master().rejections == 0
