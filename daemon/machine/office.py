"""How a request waits for the office, on a box that has one.

A request at the pad asks twice. The first question, while the customer signs, fetches the template
or ends a hopeless request. The second is asked when the work is ready, which is held meanwhile.
A `confirm` does the same, and trains between the two.
"""

import math

from msgspec.structs import replace

from paraph.daemon.machine import actions as do
from paraph.daemon.machine import session
from paraph.daemon.machine.events import OfficeAgreed
from paraph.daemon.machine.state import Held, State, Transition
from paraph.daemon.wire.operations import OfficeRule


def ask(before: State, transition: Transition, deadline_mono: float) -> Transition:
    """Add the questions to a transition, and hold back the work that needs a reply.

    `Admit` goes first, so that nothing has happened if it fails. The questions go last, because
    one may end its request at once.
    """
    state, actions = transition
    first: list[do.Action] = []
    middle: list[do.Action] = []
    last: list[do.Action] = []
    for action in actions:
        spec = action.call.op.spec if isinstance(action, do.Admit | do.Work) else None
        asks, at_pad = spec and spec.office is not OfficeRule.NOTHING, state.session
        if isinstance(action, do.Retrain):
            state = replace(state, confirm_deadline_mono=deadline_mono)
            last.append(do.AskOffice(action.call))
        elif asks and isinstance(action, do.Admit) and at_pad and action.call.op.spec.needs_pad:
            state = replace(state, session=replace(at_pad, office_deadline_mono=deadline_mono))
            first.append(action)
            last.append(do.AskOffice(action.call))
        elif asks and isinstance(action, do.Work):
            state = replace(state, held=(*state.held, Held(action, deadline_mono)))
            first += [do.Admit(action.call)] if isinstance(action, do.Perform) else []
            # A customer need not wait for an office that was silent while they signed.
            silent = isinstance(action, do.Decide) and before.session and before.session.from_cache
            last.append(do.StopAsking(action.call) if silent else do.AskOffice(action.call, action))
        else:
            middle.append(action)
    return state, first + middle + last


def agreed(state: State, event: OfficeAgreed) -> Transition:
    if held := state.held_for(event.key):
        work = held.work
        if isinstance(work, do.Decide):
            work = replace(work, from_cache=event.from_cache)
        else:
            result = work.result if isinstance(work, do.SaveTemplate) else None
            work = do.RecordChange(work.call, event.customer, result, event.version, work.captured)
        return session.complete(state.without_held(work.call), work)
    if (call := state.confirming) and call.key == event.key:
        return replace(state, confirm_deadline_mono=math.inf), [do.Retrain(call)]
    if not (at_pad := state.session) or at_pad.call.key != event.key:
        return state, []
    at_pad = replace(at_pad, office_deadline_mono=math.inf, from_cache=event.from_cache)
    return replace(state, session=at_pad), [] if at_pad.enrolling else [do.Prepare(at_pad.call)]


def overdue(state: State, now_mono: float) -> list[do.Action]:
    calls = [held.work.call for held in state.held if now_mono >= held.deadline_mono]
    if state.session and now_mono >= state.session.office_deadline_mono:
        calls.append(state.session.call)
    if state.confirming and now_mono >= state.confirm_deadline_mono:
        calls.append(state.confirming)
    return [do.StopAsking(call) for call in calls]
