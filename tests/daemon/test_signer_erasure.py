"""An erasure of a signer or a customer holds, whatever else is going on."""

from paraph.daemon.config import Retention
from paraph.daemon.wire.fleet import Change
from paraph.daemon.wire.requests import request_key
from paraph.daemon.wire.signers import decode_signers
from tests.daemon.box import Box, ending, genuine
from tests.daemon.test_signers import DONE, bob, enrol, sell, stored
from tests.office.fleet import Fleet, but


def enrol_firm(box):
    assert ending(enrol(box, genuine, signer="Ann")) == DONE
    assert ending(enrol(box, bob, signer="Bob")) == DONE


def picture(box, answer):
    return box.store.answers.find(request_key(answer["request_id"])).content.image


def test_an_erased_signer_does_not_live_on_in_another(tmp_path):
    box = Box(tmp_path)
    sell(box, genuine(0))
    enrol(box, bob, signer="Bob")
    for k in (5, 6, 7):
        sale = box.verify(bob(k))
        assert sale["signer"] == "Bob"
        assert box.ask("confirm", target=sale["request_id"])["signer"] == "Bob"
    assert ending(box.ask("erase", customer="alice", signer="Bob")) == DONE
    assert box.verify(bob(9))["outcome"] != "accepted"


def test_an_unconfirmed_erasure_leaves_no_ink_of_the_signer(tmp_path):
    fleet = Fleet(tmp_path)
    box = fleet.box("north", retention=Retention(signatures_days=90))
    enrol_firm(box)
    sale = box.verify(bob(5), image=True)
    fleet.returns = but(Change)
    assert box.ask("erase", customer="alice", signer="Bob")["reason"] == "unconfirmed"
    fleet.returns = lambda _: True
    fleet.settle()
    assert box.store.signatures.find(request_key(sale["request_id"])) is None
    assert picture(box, sale) is None


def test_an_erased_signer_is_not_kept_for_anothers_stability(tmp_path):
    box = Box(tmp_path)
    enrol_firm(box)
    box.verify(genuine(5))
    assert ending(box.ask("erase", customer="alice", signer="Bob")) == DONE
    key = box.store.customers.require("alice").key
    rows = box.store.query("SELECT template FROM signatures WHERE template NOT NULL")
    kept = {key.decrypt("template", template) for (template,) in rows}
    assert kept == {decode_signers(stored(box))["Ann"].template}


def test_an_erased_signer_leaves_the_caches_after_an_office_restore(tmp_path):
    fleet = Fleet(tmp_path)
    north, south = fleet.box("north"), fleet.box("south")
    enrol_firm(north)
    south.verify(genuine(5))
    fleet.settle()
    backup, south.online = fleet.back_up(), False
    assert ending(north.ask("erase", customer="alice", signer="Bob")) == DONE
    fleet.restore(backup)
    fleet.settle()
    south.online = True
    fleet.settle()
    assert "Bob" not in decode_signers(stored(south))


def test_an_erased_signers_capture_cannot_be_confirmed_at_another_till(tmp_path):
    fleet = Fleet(tmp_path)
    north, south = fleet.box("north"), fleet.box("south")
    enrol_firm(north)
    taken = south.ask("capture", bob(5), customer="alice", transaction="t")
    north.ask("erase", customer="alice", signer="Bob")
    fleet.settle()
    assert south.ask("confirm", target=taken["request_id"], signer="Bob")["outcome"] == "failed"


def test_a_first_confirm_does_not_undo_the_offices_erasure(tmp_path):
    fleet = Fleet(tmp_path)
    box = fleet.box("north")
    taken = box.ask("capture", genuine(0), customer="alice", transaction="t")
    running = box.send("confirm", target=taken["request_id"])
    fleet.run()
    fleet.order("erase")
    answer = box.complete(running)
    fleet.settle()
    assert not fleet.master().enrolled, ending(answer)


def test_erasing_the_last_signer_ends_the_running_capture(tmp_path):
    box = Box(tmp_path)
    enrol(box, bob, signer="Bob")
    running = box.send("capture", customer="alice", transaction="t", image=True)
    assert box.ask("erase", customer="alice", signer="Bob")["message"] == "The customer is erased."
    box.sign(bob(5))
    assert box.store.captures.find(request_key(running)) is None


def test_office_erase_during_a_verify_leaves_no_picture(tmp_path):
    fleet = Fleet(tmp_path)
    box = fleet.box("north")
    enrol(box, genuine)
    running = box.send("verify", customer="alice", transaction="t", image=True)
    fleet.run()
    fleet.order("erase")
    answer = box.complete(running, genuine(5))
    fleet.settle()
    assert (answer["reason"], picture(box, answer)) == ("not_enrolled", None)


def test_erasing_a_customer_who_only_has_captures_is_recorded(tmp_path):
    box = Box(tmp_path)
    box.ask("capture", genuine(0), customer="alice", transaction="t", image=True)
    answer = box.ask("erase", customer="alice")
    assert (ending(answer), box.events("admin")[0]["action"]) == (DONE, "erase")


def test_a_signer_is_replaced_while_another_is_erased(tmp_path):
    fleet = Fleet(tmp_path)
    north, south = fleet.box("north"), fleet.box("south")
    enrol_firm(north)
    running = south.send("replace", customer="alice", signer="Ann", references=3)
    fleet.run()
    north.ask("erase", customer="alice", signer="Bob")
    fleet.run(20)
    assert south.complete(running, *map(genuine, range(3)))["outcome"] == "done"


def test_erase_of_a_signer_keeps_the_others_signatures(tmp_path):
    fleet = Fleet(tmp_path)
    north = fleet.box("north", retention=Retention(signatures_days=90))
    south = fleet.box("south")
    enrol_firm(north)
    sale = north.verify(genuine(5))
    fleet.returns = but(Change)
    running = north.send("erase", customer="alice", signer="Bob")
    fleet.run()
    fleet.returns, north.online = (lambda _: True), False
    south.verify(genuine(7))
    assert ending(sell(south, genuine(6))) == DONE
    north.online = True
    assert ending(north.complete(running)) == DONE
    assert north.store.signatures.find(request_key(sale["request_id"]))
