"""With an office, an ending that depends on it is held back until the office has had its say.

Decide, Keep or Perform -> held, Consult -> Cleared -> that ending
                                         -> Failed  -> Fail
"""

from dataclasses import replace

from paraph.daemon.machine.actions import (
    Action,
    Admit,
    Consult,
    Decide,
    Enquire,
    Keep,
    Perform,
)
from paraph.daemon.machine.state import State, Transition
from paraph.daemon.wire.fleet import ORDERED, TRAINED
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.requests import Call

MAX_HELD = 32
SIGNED = (Op.VERIFY, Op.ENROL, Op.REPLACE)


def hold(state: State, actions: list[Action]) -> Transition:
    """Rewrites the actions that a box on its own would carry out."""
    admitted: list[Action] = []  # first, so that nothing has happened yet should that fail
    rest: list[Action] = []
    asking: list[Action] = []  # last, as it may end the request at once
    for action in actions:
        match action:
            case Admit(call) if call.op in SIGNED:
                admitted.append(action)
                asking.append(Enquire(call))
            case Decide() | Keep() | Perform() if action.call.op in (Op.VERIFY, *TRAINED, *ORDERED):
                admitted += [Admit(action.call)] if isinstance(action, Perform) else []
                state = replace(state, held=(*state.held, action))
                asking.append(Consult(action))
            case _:
                rest.append(action)
    return state, admitted + rest + asking


def without(state: State, call: Call) -> State:
    return replace(state, held=tuple(each for each in state.held if each.call.key != call.key))


def crowded(state: State, call: Call) -> bool:
    """A signature that waits for the office still has its turn at the pad."""
    if call.op in SIGNED:
        return any(each.call.op in SIGNED for each in state.held)
    return call.op in (*ORDERED, Op.CONFIRM) and len(state.held) >= MAX_HELD
