"""What becomes of a request when it arrives."""

from dataclasses import replace

from paraph.daemon.machine import consulting
from paraph.daemon.machine import session as signing
from paraph.daemon.machine.actions import (
    Action,
    Admit,
    Fail,
    FinishCapture,
    Perform,
    Refuse,
    Repeat,
    Retrain,
)
from paraph.daemon.machine.events import Asked, Seen, Standing
from paraph.daemon.machine.state import Phase, Rules, Session, State, Transition
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call

MAX_EARLY_CANCELS = 64

# A backup still knows customers who have since been erased, replaced or locked.
HELD_AFTER_RESTORE = (Op.VERIFY, Op.ENROL, Op.CONFIRM, Op.EXPORT)

# Who may not be asked to sign. The commit that ends the request checks this again.
BARRED = {
    (Op.VERIFY, Standing.UNKNOWN): Reason.NOT_ENROLLED,
    (Op.VERIFY, Standing.LOCKED): Reason.LOCKED,
    (Op.ENROL, Standing.ENROLLED): Reason.ALREADY_ENROLLED,
    (Op.ENROL, Standing.LOCKED): Reason.ALREADY_ENROLLED,
    (Op.REPLACE, Standing.UNKNOWN): Reason.NOT_ENROLLED,
}


def asked(rules: Rules, state: State, event: Asked, now_mono: float) -> Transition:
    call = event.call
    if event.seen is Seen.WITH_OTHER_CONTENT:
        return state, [Refuse(call, Reason.CONFLICT)]
    if event.seen is Seen.SAME:
        return _repeated(state, call)
    if event.expired:
        return state, [Refuse(call, Reason.EXPIRED)]
    if event.restored and call.op in HELD_AFTER_RESTORE:
        return state, [Refuse(call, Reason.RESTORED)]
    if consulting.crowded(state, call):
        return state, [Refuse(call, Reason.BUSY)]
    if rules.office and call.op is Op.IMPORT:  # it would be an enrolment without a go-ahead
        return state, [Fail(call, Reason.NOT_PERMITTED)]
    if call.op in consulting.SIGNED:
        return _open_session(rules, state, event, now_mono)
    return WITHOUT_PAD.get(call.op, _perform)(state, call)


def _repeated(state: State, call: Call) -> Transition:
    """A running request takes on the repeat's correlation data: its sender may have restarted."""
    if state.session and state.session.call.key == call.key:
        session = replace(state.session, call=call)
        return replace(state, session=session), [signing.report_phase(session)]
    if ending := state.holding(call.key):
        others = consulting.without(state, call).held
        return replace(state, held=(*others, replace(ending, call=call))), []
    if state.running(call.key):
        return replace(state, confirming=call), []
    return state, [Repeat(call)]


def _open_session(rules: Rules, state: State, event: Asked, now_mono: float) -> Transition:
    call = event.call
    if call.key in state.cancelled:
        return state, [Fail(call, Reason.CANCELLED)]
    if state.session or (call.op is not Op.VERIFY and state.trainer_taken):
        return state, [Refuse(call, Reason.BUSY)]
    if not rules.office and (reason := BARRED.get((call.op, event.standing))):
        return state, [Fail(call, reason)]
    if not state.pad_ready:
        return state, [Fail(call, Reason.PAD_UNAVAILABLE)]
    wanted = 1 if call.op is Op.VERIFY else call.request.references or rules.references
    return signing.begin(state, Session(call, wanted), now_mono)


def _finish(state: State, call: Call) -> Transition:
    session = state.session
    if not session or session.call.key != call.target:
        return state, [Refuse(call, Reason.UNKNOWN_REQUEST)]
    # Between two samples of an enrolment, `finish` is about the one that a pause has just ended.
    if session.enrolling and session.phase is not Phase.SIGNING:
        return state, [Perform(call)]
    return state, [FinishCapture(), Perform(call)]


def _cancel(state: State, call: Call) -> Transition:
    if target := state.running(call.target):
        state, actions = signing.abort(state, target, Reason.CANCELLED)
        return state, [*actions, Perform(call)]
    cancelled = (*state.cancelled, call.target)[-MAX_EARLY_CANCELS:]
    return replace(state, cancelled=cancelled), [Refuse(call, Reason.UNKNOWN_REQUEST)]


def _result(state: State, call: Call) -> Transition:
    return state, [Refuse(call, Reason.PENDING) if state.running(call.target) else Perform(call)]


def _confirm(state: State, call: Call) -> Transition:
    if call.key in state.cancelled:
        return state, [Fail(call, Reason.CANCELLED)]
    if state.trainer_taken:
        return state, [Refuse(call, Reason.BUSY)]
    return replace(state, confirming=call), [Admit(call), Retrain(call)]


def _erase(state: State, call: Call) -> Transition:
    """The customer's session ends first, so that the erasure also blanks its event."""
    actions: list[Action] = []
    if state.session and state.session.call.customer == call.customer:
        reason = Reason.CANCELLED if state.session.call.op is Op.ENROL else Reason.NOT_ENROLLED
        state, actions = signing.abort(state, state.session.call, reason)
    return state, [*actions, Perform(call)]


def _perform(state: State, call: Call) -> Transition:
    return state, [Perform(call)]


WITHOUT_PAD = {
    Op.FINISH: _finish,
    Op.CANCEL: _cancel,
    Op.RESULT: _result,
    Op.CONFIRM: _confirm,
    Op.ERASE: _erase,
}
