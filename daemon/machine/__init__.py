"""The request state machine: a state, an event and the time go in; a state and actions come out.

It reads no clock and touches no store, pad or socket. It keeps these rules whatever happens:

- A request is refused or completed at once, or else it gets `Admit` and later exactly one
  completion. If `Admit` cannot be carried out, the caller keeps the old state.
- One session has the pad at a time, and a capture runs only for that session.
- Only a signature captured after a session's own `StartCapture` reaches `Decide` or `Train`.
- One request has the trainer at a time, which bounds memory.

`admission` decides what becomes of a new request, and `session` takes it through its phases:

    SETTLING -> DRAWING -> WAITING -> SIGNING -> verify, capture: Decide
       ^                                 |
       +---------------------------------+  `clear`; enrol, replace: until TRAINING -> SaveTemplate

SETTLING lasts only while an earlier signature may still go on, and DRAWING only until a pad with a
screen shows it. Neither sends `progress`.

`office` holds back the work that depends on an office, until `OfficeAgreed` or `Failed` comes.
"""

from msgspec.structs import replace

from paraph.daemon.machine import actions as do
from paraph.daemon.machine import admission, events, office, session
from paraph.daemon.machine.state import Phase, Rules, Session, State, Transition
from paraph.daemon.wire.reasons import Reason


def step(rules: Rules, state: State, event: events.Event, now_mono: float) -> Transition:
    if isinstance(event, events.OfficeAgreed):
        return office.agreed(state, event)
    transition = _advance(rules, state, event, now_mono)
    if rules.office_timeout_s is None:
        return transition
    state, actions = office.ask(state, transition, now_mono + rules.office_timeout_s)
    return state, actions + (
        office.overdue(state, now_mono) if isinstance(event, events.Tick) else []
    )


def _advance(rules: Rules, state: State, event: events.Event, now_mono: float) -> Transition:
    match event:
        case events.RequestReceived():
            return admission.admit(rules, state, event, now_mono)
        case events.Trained(key, result) if (call := state.training) and call.key == key:
            last = state.session.last if state.session and call.op.spec.needs_pad else None
            state, actions = session.release(state, call)
            return state, [*actions, do.SaveTemplate(call, result, last)]
        case events.Failed(key, reason) if call := state.running(key):
            in_doubt = reason is Reason.INTERRUPTED and state.is_at_office(key)
            reason = Reason.UNCONFIRMED if in_doubt else reason
            # A till that must fall back on another check still needs the signature.
            held = state.held_for(key)
            return session.abort(state, call, reason, held.work.captured if held else None)
    return _advance_at_pad(rules, state, event, now_mono)


def _advance_at_pad(rules: Rules, state: State, event: events.Event, now_mono: float) -> Transition:
    at_pad = state.session if state.session and state.session.capturing else None
    match event:
        case events.InkMayGoOn(until_mono):
            return replace(state, pad_free_mono=until_mono), []
        case events.PadChanged(ready=False) if at_pad:
            return session.abort(replace(state, pad_ready=False), at_pad.call, Reason.PAD_LOST)
        case events.PadChanged(ready, has_screen):
            return replace(state, pad_ready=ready, pad_has_screen=has_screen), []
        case events.ScreenShown() if at_pad and at_pad.phase is Phase.DRAWING:
            return session.start_waiting(state, at_pad, now_mono)
        case events.Tick() if at_pad and now_mono >= at_pad.deadline_mono:
            return session.abort(state, at_pad.call, Reason.TIMEOUT)
        case events.Tick() if at_pad:
            return session.settle(state, at_pad, now_mono)
        case _ if at_pad and at_pad.listening:
            return _advance_signature(rules, state, at_pad, event, now_mono)
    return state, []  # The event is about a request that has already ended.


def _advance_signature(
    rules: Rules, state: State, listening: Session, event: events.Event, now_mono: float
) -> Transition:
    match event:
        case events.InkStarted():
            return session.ink_started(state, listening)
        case events.InkDrawn(png):
            return state, [session.report_ink(listening, png)]
        case events.Captured():
            return session.take_sample(rules, state, listening, event, now_mono)
        case events.CaptureFailed(reason):
            return session.refuse_sample(state, listening, reason, now_mono)
        case events.ClearPressed():
            return session.await_signature(state, listening, now_mono)
        case events.CancelPressed():
            return session.abort(state, listening.call, Reason.DECLINED)
    return state, []
