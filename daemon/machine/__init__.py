"""The request state machine: a state, an input and the time in; a state and actions out.

It reads no clock and touches no store, pad or socket. Whatever the inputs, it holds to this:

- A request is refused, repeated or ended at once, or else it gets `Admit` and later exactly one
  ending. If `Admit` cannot be carried out, the caller drops the step and keeps the old state.
- One session has the pad at a time, and the pad is listened to only for that session.
- Only a signature captured after a session's own `Listen` reaches `Decide` or `Train`.
- One request has the trainer at a time, which bounds memory.

`admission` says what becomes of a request, and `signing` takes a session through its phases:

    WAITING -> SIGNING -> verify: Decide
       ^          |
       +----------+       enrol, replace: again until there are enough, then TRAINING -> Keep

With an office, `consulting` holds an ending back until it is `Cleared`.
"""

from dataclasses import replace

from paraph.daemon.machine import admission, consulting
from paraph.daemon.machine import session as signing
from paraph.daemon.machine.actions import Keep, Prepare
from paraph.daemon.machine.events import (
    Asked,
    Captured,
    CaptureFailed,
    Cleared,
    Failed,
    Fetched,
    InkStarted,
    Input,
    PadChanged,
    Tick,
    Trained,
)
from paraph.daemon.machine.state import Rules, State, Transition
from paraph.daemon.wire.reasons import Reason


def step(rules: Rules, state: State, event: Input, now_mono: float) -> Transition:
    if isinstance(event, Cleared):
        ending = state.holding(event.key)
        return (consulting.without(state, ending.call), [ending]) if ending else (state, [])
    if isinstance(event, Fetched):
        call = state.running(event.key)
        return state, [Prepare(call)] if call else []
    transition = _advance(rules, state, event, now_mono)
    return consulting.hold(*transition) if rules.office else transition


def _advance(rules: Rules, state: State, event: Input, now_mono: float) -> Transition:
    signer = state.session if state.session and state.session.listening else None
    match event:
        case Asked():
            return admission.asked(rules, state, event, now_mono)
        case PadChanged(ready=False) if signer:
            return signing.abort(replace(state, pad_ready=False), signer.call, Reason.PAD_LOST)
        case PadChanged(ready):
            return replace(state, pad_ready=ready), []
        case InkStarted() if signer:
            return signing.ink_started(state, signer)
        case Captured(signature) if signer:
            return signing.captured(rules, state, signer, signature, now_mono)
        case CaptureFailed(reason) if signer:
            return signing.refused(state, signer, reason, now_mono)
        case Tick() if signer and now_mono >= signer.deadline_mono:
            return signing.abort(state, signer.call, Reason.TIMEOUT)
        case Trained(key, learnt) if (call := state.training) and call.key == key:
            state, actions = signing.release(state, call)
            return state, [*actions, Keep(call, learnt)]
        case Failed(key, reason) if call := state.running(key):
            return signing.abort(state, call, reason)
    return state, []  # news of a request that has ended
