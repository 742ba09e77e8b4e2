import io
import json
import random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.daemon.maintenance.audit.auditor import Auditor
from paraph.daemon.maintenance.audit.exports import read_lines
from paraph.daemon.maintenance.public_keys import PinnedKey, read_pins
from paraph.daemon.wire.chain import Link, sign_event
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError
from tests.daemon.box import Box, genuine, stranger

OLD, NEW = PrivateKey.generate(), PrivateKey.generate()
UNLOCK = AdminEvent(AdminAction.UNLOCK, customer="alice")
ROTATE = AdminEvent(AdminAction.ROTATE, public_key=str(NEW.public))


def report(lines, *keys, **options):
    auditor = Auditor(key if isinstance(key, PinnedKey) else PinnedKey(key) for key in keys)
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    for number, line in read_lines(io.BytesIO(text.encode())):
        auditor.read(str(number), line)
    return auditor.report(**options)


def audit(*arguments, **options):
    return [problem.code for problem in report(*arguments, **options).problems]


def chain(*steps, device="till", epoch="e"):
    events, previous = [], ""
    for seq, (key, body) in enumerate(steps, 1):
        event = sign_event(
            Link("admin", "shop", device, epoch, seq, "", False, previous), body, key
        )
        events.append(json.loads(event.encode()))
        previous = event.link.hash
    return events


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    box = Box(tmp_path_factory.mktemp("audit"))
    box.enrol()
    answers = [box.verify(each) for each in (genuine(5), stranger(), genuine(6))]
    events = box.events()
    box.ask("erase", customer="alice")
    key = box.keys.device.public
    return SimpleNamespace(key=key, answers=answers, events=events, erased=box.events())


def test_order_repeats_and_blanking_are_no_problem(box):
    lines = [*box.events, *box.erased, *box.answers, box.answers[0]["proof"], {"state": "ready"}]
    random.Random(1).shuffle(lines)
    found = report(lines, box.key, complete=True)
    [summary] = found.chains
    assert (found.problems, found.proofs, found.other_lines) == ([], 4, 1)
    assert (summary.events, summary.repeats, summary.blanked) == (5, 4, 0)
    assert audit([*box.erased, *box.answers], box.key) == []
    assert report(box.erased, box.key).chains[0].blanked == 4


def test_a_change_to_any_field_is_found(box):
    first, decision, *rest = box.events
    for name, value in decision.items():
        changed = not value if isinstance(value, bool) else 9 if value is None else value
        changed = value + type(value)(1) if isinstance(value, str | float) else changed
        changed = type(value)() if isinstance(value, list | dict) else changed
        changed = value + 1 if type(value) is int else changed
        without = {other: decision[other] for other in decision.keys() - {name}}
        for spoilt in (decision | {name: changed}, without):
            assert audit([first, spoilt, *rest], box.key), name


def test_missing_events_are_found(box):
    assert audit(box.events[:1] + box.events[2:], box.key) == ["gap"]
    assert audit(box.events[2:] + box.answers, box.key) == []
    assert audit(box.events[2:], box.key, complete=True) == ["gap"]
    assert audit(box.events[:-1] + box.answers, box.key) == ["no_event"]
    restore = AdminEvent(AdminAction.RESTORE, backup_epoch="e", backup_seq=2)
    before, after = chain((OLD, UNLOCK), (OLD, UNLOCK)), chain((OLD, restore), epoch="f")
    assert audit(before + after, OLD.public) == []
    assert audit(before[:1] + after, OLD.public) == ["gap"]


def test_a_forged_answer_is_found(box):
    accepted, rejected, _ = box.answers
    header, _, signature = rejected["proof"].split(".")
    spliced = ".".join([header, accepted["proof"].split(".")[1], signature])
    assert audit([rejected | {"outcome": "accepted"}], box.key) == ["altered"]
    assert (
        audit([accepted | {"proof": spliced}, accepted | {"proof": None}], box.key)
        == ["bad_proof"] * 2
    )
    assert audit([accepted], OLD.public) == ["bad_proof"]


def test_a_box_that_tells_two_stories_is_found(tmp_path):
    one, other = (chain((OLD, UNLOCK), (OLD, UNLOCK)) for _ in range(2))
    assert audit(one + other[1:], OLD.public) == ["fork"]
    assert audit(one[:1] + other[1:], OLD.public) == ["broken_chain"]

    box = Box(tmp_path)
    box.enrol()
    told = box.verify(genuine(5))
    box.store.query("DELETE FROM answers")
    box.verify(stranger(), request_id=told["request_id"])
    assert audit([told, box.events()[-1]], box.keys.device.public) == ["contradiction"]


def test_a_key_is_followed_only_through_its_announcement():
    rotated = chain((OLD, ROTATE), (OLD, UNLOCK), (NEW, UNLOCK))
    assert audit(rotated[::-1] + chain((NEW, UNLOCK), epoch="f"), OLD.public) == []
    assert audit(chain((OLD, UNLOCK), (NEW, UNLOCK)), OLD.public) == ["unknown_key"]
    assert audit(rotated + chain((NEW, UNLOCK), device="b"), OLD.public) == ["unknown_key"]
    assert audit(chain((OLD, ROTATE), (NEW, UNLOCK), (OLD, UNLOCK)), OLD.public) == ["retired_key"]


def test_one_box_cannot_sign_for_another():
    own, pins = (
        chain((OLD, UNLOCK)),
        [PinnedKey(OLD.public, "shop/till"), PinnedKey(NEW.public, "shop/b")],
    )
    assert audit(own + chain((NEW, UNLOCK), device="b"), *pins) == []
    assert audit(own + chain((OLD, UNLOCK), device="b"), *pins) == ["unknown_key"]
    assert audit(own + chain((OLD, UNLOCK), device="b"), OLD.public) == ["shared_key"]


def test_a_file_as_it_is_saved(box):
    events = json.loads(json.dumps(box.events), parse_int=float)
    lines = [f" {json.dumps(event, sort_keys=True)}\r\n\r" for event in events]
    assert audit(["\ufeff" + lines[0], *lines[1:]], box.key) == []
    assert audit([*lines, lines[0][:50]], box.key) == ["unreadable"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)
NAMES = st.sampled_from(["topic", "payload", "proof", "outcome", "salt", *Link.__struct_fields__])


@given(st.binary() | st.dictionaries(NAMES, JSON), st.booleans())
def test_no_line_raises(junk, in_an_event):
    if isinstance(junk, dict):
        junk = json.dumps(chain((OLD, UNLOCK))[0] | junk if in_an_event else junk).encode()
    auditor = Auditor([PinnedKey(OLD.public)])
    auditor.read("1", junk)
    found = auditor.report()
    assert found.problems or found.other_lines or found.chains


def test_a_line_of_nothing_but_topic_roots_is_read_in_one_pass():
    """At this length, a search that starts again from each root would never end."""
    roots = "paraph/v1/" * 400_000
    assert audit([roots, f"{roots} {{}}", {"topic": roots, "payload": {}}], OLD.public) == [
        "unreadable"
    ]


def test_keys_as_they_are_given(tmp_path):
    path, key = tmp_path / "keys", str(OLD.public)
    path.write_text(f"\ufeff# ours\r\nshop/till {key}  # fingerprint x\r\n\r\n{key}\r\n")
    pins = [*read_pins(str(path)), *read_pins(f"shop/b={key}")]
    assert [pin.box for pin in pins] == ["shop/till", None, "shop/b"]
    assert {str(pin.key) for pin in pins} == {key}
    for content, cause in [(OLD.to_pem(), "private key"), (b"", "no key"), (b"\nx", "line 2")]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read_pins(str(path))
