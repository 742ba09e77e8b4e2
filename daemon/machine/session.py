"""Takes a request at the pad from its first `waiting` to its end."""

import math

from msgspec.structs import replace

from paraph.daemon.machine import actions as do
from paraph.daemon.machine.events import Captured
from paraph.daemon.machine.state import Phase, Rules, Session, State, Transition
from paraph.daemon.wire.answers import Progress, Step
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.errors import InputError

MAX_REFUSALS = 5  # An enrolment fails at its fifth refused sample, whatever the reasons.
MAX_DRAWING_S = 30.0  # The slowest serial pad takes about 5 s to show a screen.

STEPS = {
    Phase.WAITING: Step.WAITING,
    Phase.SIGNING: Step.SIGNING,
    Phase.TRAINING: Step.SAMPLE_TAKEN,
}


def begin(state: State, session: Session, now_mono: float) -> Transition:
    state, actions = await_signature(state, session, now_mono)
    if session.enrolling:
        actions.append(do.StartTrainer())
    elif session.call.op is Op.VERIFY:
        actions.append(do.Prepare(session.call))
    return state, [do.Admit(session.call), *actions]


def await_signature(state: State, session: Session, now_mono: float) -> Transition:
    """The capture starts before `waiting` is sent, so a customer who signs at once loses no ink."""
    if now_mono < state.pad_free_mono:
        deadline_mono = state.pad_free_mono + session.timeout_s
        session = replace(session, phase=Phase.SETTLING, deadline_mono=deadline_mono)
        return replace(state, session=session), []
    request, state = session.call.request, replace(state, last_at_pad=session.call.key)
    count = (len(session.samples) + 1, session.wanted) if session.enrolling else None
    start = do.StartCapture(session.timeout_s, bool(request.live), request.prompt or "", count)
    if state.pad_has_screen:
        session = replace(session, phase=Phase.DRAWING, deadline_mono=now_mono + MAX_DRAWING_S)
        return replace(state, session=session), [start]
    state, actions = start_waiting(state, session, now_mono)
    return state, [start, *actions]


def start_waiting(state: State, session: Session, now_mono: float) -> Transition:
    session = replace(session, phase=Phase.WAITING, deadline_mono=now_mono + session.timeout_s)
    return replace(state, session=session), report_phase(session)


def settle(state: State, session: Session, now_mono: float) -> Transition:
    if session.phase is Phase.SETTLING and now_mono >= state.pad_free_mono:
        return await_signature(state, session, now_mono)
    return state, []


def free_pad(state: State) -> State:
    """The last signature is known to be over."""
    return replace(state, pad_free_mono=-math.inf)


def ink_started(state: State, session: Session) -> Transition:
    if session.phase is Phase.SIGNING:
        return state, []
    session = replace(session, phase=Phase.SIGNING)
    return replace(state, session=session), report_phase(session)


def take_sample(
    rules: Rules, state: State, session: Session, captured: Captured, now_mono: float
) -> Transition:
    signature, taken = captured.signature, _report(session, Step.SAMPLE_TAKEN)
    if not session.enrolling:
        state, actions = release(state, session.call)
        return state, [*actions, taken, do.Decide(session.call, captured, now_mono)]

    try:
        rules.check_sample(signature, session.samples)
    except InputError as error:
        return refuse_sample(state, session, Reason.from_code(error.code), now_mono)
    samples = (*session.samples, signature)
    if len(samples) < session.wanted:
        # The same customer signs next, so the pad need not wait for this signature to go on.
        session = replace(session, samples=samples)
        state, actions = await_signature(free_pad(state), session, now_mono)
        return state, [taken, *actions]

    if (outlier := rules.find_outlier(samples)) is not None:
        others = samples[:outlier] + samples[outlier + 1 :]
        return refuse_sample(state, replace(session, samples=others), Reason.OUTLIER, now_mono)
    session = replace(session, samples=samples, last=captured, phase=Phase.TRAINING)
    return replace(state, session=session), [
        do.StopCapture(),
        taken,
        do.Train(session.call, samples),
    ]


def refuse_sample(state: State, session: Session, reason: Reason, now_mono: float) -> Transition:
    """A verification has one try. An enrolment asks again for the sample that it still lacks."""
    if not session.enrolling or reason is Reason.PAD_FLOODING:
        return abort(state, session.call, reason)
    refusal = _report(session, Step.SAMPLE_REFUSED, reason)
    session = replace(session, refusals=session.refusals + 1)
    if session.refusals < MAX_REFUSALS:
        state, actions = await_signature(state, session, now_mono)
    else:
        state, actions = abort(state, session.call, reason)
    return state, [refusal, *actions]


def complete(state: State, work: do.Work) -> Transition:
    """Carry out the work. An erasure first ends the customer's request, to blank its event too."""
    actions: list[do.Action] = []
    if work.call.op is Op.ERASE:
        for call in state.calls:
            theirs = call.op.spec.needs_pad and call.customer == work.call.customer
            if theirs and not state.is_at_office(call.key):
                gone = call.op in (Op.VERIFY, Op.REPLACE) and not work.call.request.signer
                reason = Reason.NOT_ENROLLED if gone else Reason.CANCELLED
                state, aborted = abort(state, call, reason)
                actions += aborted
    return state, [*actions, work]


def abort(state: State, call: Call, reason: Reason, captured: Captured | None = None) -> Transition:
    state, actions = release(state, call)
    return state, [*actions, do.Fail(call, reason, captured)]


def release(state: State, call: Call) -> Transition:
    """Forget a running request, its samples included, and free what it held."""
    if state.held_for(call.key):
        return state.without_held(call), []
    session = state.session
    if not session or session.call.key != call.key:
        return replace(state, confirming=None, confirm_deadline_mono=math.inf), [do.StopTrainer()]
    actions: list[do.Action] = [do.StopCapture()] if session.capturing else []
    return replace(state, session=None), [
        *actions,
        do.StopTrainer(),
    ] if session.enrolling else actions


def report_phase(session: Session) -> list[do.Action]:
    return [_report(session, STEPS[session.phase])] if session.phase in STEPS else []


def report_ink(session: Session, png: bytes) -> do.SendProgress:
    report = _report(session, Step.SIGNING)
    return replace(report, progress=replace(report.progress, image=png))


def _report(session: Session, step: Step, reason: Reason | None = None) -> do.SendProgress:
    sample = min(len(session.samples) + 1, session.wanted)
    request_id, message = session.call.request.request_id, reason.message if reason else None
    return do.SendProgress(
        session.call, Progress(request_id, step, sample, session.wanted, reason, message)
    )
