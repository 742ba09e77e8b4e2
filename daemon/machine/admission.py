"""Decides what becomes of a request when it arrives."""

from msgspec.structs import replace

from paraph.daemon.machine import actions as do
from paraph.daemon.machine import session
from paraph.daemon.machine.events import Duplicate, RequestReceived
from paraph.daemon.machine.state import Phase, Rules, Session, State, Transition
from paraph.daemon.wire.operations import OfficeRule, Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call

MAX_EARLY_CANCELS = 64
MAX_HELD = 32


def admit(rules: Rules, state: State, event: RequestReceived, now_mono: float) -> Transition:
    call, spec = event.call, event.call.op.spec
    if event.duplicate is Duplicate.SAME:
        return _repeat(state, call)
    if reason := _refusal(state, event):
        return state, [do.Refuse(call, reason)]
    # The office would not learn of either change, and would later undo it.
    if spec.office is OfficeRule.FORBIDDEN if rules.has_office else event.changes_copy:
        return state, [do.Fail(call, Reason.NOT_PERMITTED)]
    if spec.needs_pad or spec.trains:
        return _start(rules, state, event, now_mono)
    match call.op:
        case Op.FINISH:
            return _finish(state, call)
        case Op.CLEAR:
            return _clear(state, call, now_mono)
        case Op.CANCEL:
            return _cancel(state, call)
        case Op.RESULT if state.running(call.target):
            return state, [do.Refuse(call, Reason.PENDING)]
        case Op.RESULT if not event.target_answered:
            return state, [do.Refuse(call, Reason.UNKNOWN_REQUEST)]
    return _perform(rules, state, event)


def _perform(rules: Rules, state: State, event: RequestReceived) -> Transition:
    if rules.has_office:
        return state, [do.Perform(event.call)]
    if event.obstacle:
        return state, [do.Fail(event.call, event.obstacle)]
    return session.complete(state, do.Perform(event.call))


def _refusal(state: State, event: RequestReceived) -> Reason | None:
    spec = event.call.op.spec
    if event.duplicate is Duplicate.CONFLICTING:
        return Reason.CONFLICT
    if event.expired:
        return Reason.EXPIRED
    if event.restored and spec.refused_after_restore:
        return Reason.RESTORED
    if spec.needs_pad:  # A signature that waits for the office keeps its turn at the pad.
        crowded = any(held.work.call.op.spec.needs_pad for held in state.held)
    else:
        crowded = spec.is_change and len(state.held) >= MAX_HELD
    return Reason.BUSY if crowded else None


def _repeat(state: State, call: Call) -> Transition:
    """A running request takes over the repeat's correlation data, as its sender may be new."""
    if state.session and state.session.call.key == call.key:
        repeated = replace(state.session, call=call)
        return replace(state, session=repeated), session.report_phase(repeated)
    if held := state.held_for(call.key):
        held = replace(held, work=replace(held.work, call=call))
        return replace(state, held=(*state.without_held(call).held, held)), []
    if state.running(call.key):
        return replace(state, confirming=call), []
    return state, [do.ResendAnswer(call)]


def _start(rules: Rules, state: State, event: RequestReceived, now_mono: float) -> Transition:
    """Start a request that needs the pad, the trainer or both."""
    call, spec = event.call, event.call.op.spec
    if call.key in state.cancelled:
        return state, [do.Fail(call, Reason.CANCELLED)]
    trainer_taken = state.confirming or (state.session and state.session.enrolling)
    if refusal := event.pad_refusal:
        return state, [do.Refuse(call, refusal.reason, refusal.message)]
    if (spec.needs_pad and state.session) or (spec.trains and trainer_taken):
        return state, [do.Refuse(call, Reason.BUSY)]
    if not spec.needs_pad:
        return replace(state, confirming=call), [do.Admit(call), do.Retrain(call)]
    # This spares a customer from signing in vain. An office may know more than the store does.
    if not rules.has_office and event.obstacle:
        return state, [do.Fail(call, event.obstacle)]
    if not state.pad_ready:
        return state, [do.Fail(call, Reason.PAD_UNAVAILABLE)]
    wanted = call.request.references or rules.references if spec.trains else 1
    return session.begin(state, Session(call, wanted), now_mono)


def _finish(state: State, call: Call) -> Transition:
    target = state.session
    if call.target == state.last_at_pad:  # Even if it comes late, it spares the next one a wait.
        state = session.free_pad(state)
    if not target or target.call.key != call.target:
        return state, [do.Refuse(call, Reason.UNKNOWN_REQUEST)]
    # Between two samples of an enrolment, `finish` is about the one that a pause has just ended.
    if target.enrolling and target.phase is not Phase.SIGNING:
        return state, [do.Perform(call)]
    if not target.listening:
        state, actions = session.abort(state, target.call, Reason.TOO_LITTLE_INK)
        return state, [*actions, do.Perform(call)]
    return state, [do.FinishCapture(), do.Perform(call)]


def _clear(state: State, call: Call, now_mono: float) -> Transition:
    target = state.session
    if not target or target.call.key != call.target or not target.capturing:
        return state, [do.Refuse(call, Reason.UNKNOWN_REQUEST)]
    state, actions = session.await_signature(state, target, now_mono)
    return state, [*actions, do.Perform(call)]


def _cancel(state: State, call: Call) -> Transition:
    if state.is_at_office(call.target):
        return state, [do.Refuse(call, Reason.PENDING)]
    if target := state.running(call.target):
        state, actions = session.abort(state, target, Reason.CANCELLED)
        return state, [*actions, do.Perform(call)]
    cancelled = (*state.cancelled, call.target)[-MAX_EARLY_CANCELS:]
    return replace(state, cancelled=cancelled), [do.Refuse(call, Reason.UNKNOWN_REQUEST)]
