"""The box's state machine with an office, under any order of inputs."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from paraph.daemon.machine import actions as do
from paraph.daemon.machine import step
from paraph.daemon.machine.events import (
    Captured,
    Duplicate,
    Failed,
    OfficeAgreed,
    Tick,
    Trained,
)
from paraph.daemon.machine.state import State
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from tests.daemon.test_machine import RULES, asked, key

OPS = [Op.VERIFY, Op.CANCEL, *(op for op in Op if op.spec.is_change)]
NEWS = ["sign", "train", "clear", "fail", "repeat", "tick"]


def inputs(move, number, target):
    """`target` is a running request, if there is one."""
    if isinstance(move, Op):
        return [asked(move, number, customer="a", target=target.key if target else key(0))]
    if move == "sign":
        return [Captured("good")] * 3
    if move == "tick" or not target:
        return [Tick()]
    return [
        {
            "train": Trained(target.key, None),
            "clear": OfficeAgreed(target.key, "a"),
            "fail": Failed(target.key, Reason.OFFICE_UNREACHABLE),
            "repeat": replace(asked(target.op, duplicate=Duplicate.SAME), call=target),
        }[move]
    ]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(OPS + NEWS * 2), st.integers(0, 3)), min_size=20))
def test_each_request_ends_once_and_only_the_office_clears_one(moves):
    rules, state = replace(RULES, office_timeout_s=15), State(pad_ready=True)
    admitted, ended = set(), Counter()
    for number, (move, choice) in enumerate(moves, start=1):
        target = state.calls[choice % len(state.calls)] if state.calls else None
        for event in inputs(move, number, target):
            state, actions = step(rules, state, event, 10.0 * number)
            admitted |= {each.call.key for each in actions if isinstance(each, do.Admit)}
            for ending in (each for each in actions if isinstance(each, do.Completion)):
                ended[ending.call.key] += 1
                if isinstance(ending, do.Work) and ending.call.op is not Op.CANCEL:
                    assert event == OfficeAgreed(ending.call.key, "a")
            assert {call.key for call in state.calls} == admitted - ended.keys()
    assert set(ended.values()) <= {1}
