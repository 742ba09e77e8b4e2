"""The table of operations, and what is made from it."""

from paraph.daemon.wire.operations import Op, Request
from tests.daemon.box import ending, genuine
from tests.end_to_end.test_asyncapi import VALUES, fields_for
from tests.rig import paraph


def test_every_operation_has_a_handler(box):
    assert all(callable(box.controller.handlers.of(op)) for op in Op)


def test_every_field_belongs_to_some_operation():
    assert {name for op in Op for name in op.spec.fields} == set(Request.__struct_fields__)


def test_a_field_of_another_operation_is_invalid_and_nothing_is_done(box):
    for op in Op:
        for name in VALUES.keys() - op.spec.fields:
            answer = box.ask(op, **fields_for(op), **{name: VALUES[name]})
            assert (answer["reason"], "proof" in answer) == ("invalid", False)
            assert f"{op} takes no {name}" in answer["message"]
    assert box.verify(genuine(5))["outcome"] == "accepted"


def test_a_null_is_the_same_as_a_field_left_out(box):
    assert ending(box.ask("lock", customer="alice", transaction=None)) == ("done", None)


def test_the_request_command_has_an_option_for_every_field():
    shown = paraph("request", "--help").stdout
    assert [name for name in VALUES if f"--{name.replace('_', '-')}" not in shown] == []
