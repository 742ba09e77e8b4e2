"""Runs the state machine: gives it each input, and carries out its actions.

The desk has no thread or socket of its own, so it also runs on a simulated clock.
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from paraph.daemon.config import Config
from paraph.daemon.machine import actions, step
from paraph.daemon.machine.events import Failed, Input
from paraph.daemon.machine.state import Rules, State
from paraph.daemon.office_client import OfficeClient
from paraph.daemon.operations import admin as administration
from paraph.daemon.operations import enrolment as learning
from paraph.daemon.operations import verify as verification
from paraph.daemon.pad_input import PadInput
from paraph.daemon.responses import ResponseLog, reason_for
from paraph.daemon.status import Counters
from paraph.daemon.store import Store
from paraph.daemon.store.database import StoreError
from paraph.daemon.wire.answers import Progress, Response
from paraph.daemon.wire.envelope import OpenedEnvelope
from paraph.daemon.wire.fleet import ORDERED
from paraph.daemon.wire.health import Status
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call, Malformed
from paraph.daemon.workers.trainer import Trainer
from paraph.drivers.capture.samples import PenInput
from paraph.models.quality import check_sample, find_outlier
from paraph.models.verifier import Verifier


class Outlet(Protocol):
    def answer(self, to: Call | Malformed, response: Response) -> None: ...
    def report(self, call: Call, progress: Progress) -> None: ...
    def rewind(self, seq: int) -> None: ...


class Controller:
    def __init__(
        self,
        config: Config,
        store: Store,
        key: PrivateKey,
        verifier: Verifier,
        station: PadInput,
        trainer: Trainer,
        outlet: Outlet,
        liaison: OfficeClient | None = None,
    ) -> None:
        self.state = State()
        self.tally = Counters()
        self._judge = verification.VerifyHandler(store, verifier, config.verifier)
        self.versions = self._judge.versions
        self._store, self._station, self._trainer, self._outlet = store, station, trainer, outlet
        self._liaison = liaison
        self._office = config.office.public_key.key_id if config.office else None
        self._rules = Rules(config.verifier.references, check_sample, find_outlier, bool(liaison))
        self._ledger = ResponseLog(config, store, key, self.versions)
        self._operations: dict[Op, Callable[[Call], Response]] = {
            Op.FINISH: lambda call: Response.done(call.request.request_id, "Signing is finished."),
            Op.CANCEL: lambda call: Response.done(call.request.request_id, "It is cancelled."),
            Op.ERASE: partial(administration.erase, store),
            Op.LOCK: partial(administration.lock, store),
            Op.UNLOCK: partial(administration.unlock, store),
            Op.EXPORT: partial(administration.export, store, key, config.peers),
            Op.IMPORT: partial(administration.import_, store, key, config.peers),
            Op.EVENTS: partial(administration.events, store),
            Op.RESUME: partial(administration.resume, store),
        }

    def ask(self, call: Call | Malformed) -> None:
        self.tally.requests += 1
        if isinstance(call, Malformed):
            self.tally.refused += 1
            refusal = Response.failure(call.op, call.request_id, call.reason, call.message)
            self._outlet.answer(call, refusal)
            return
        before = self.state
        try:
            self._step(self._ledger.look_up(call))
        except StoreError as error:  # from a read or from `Admit`: nothing has happened yet
            self.state = before
            self._refuse(call, error.reason)

    def feed(self, pen_input: PenInput) -> None:
        try:
            events = self._station.feed(pen_input)
        except Exception as error:
            events = self._session_failed(error)
        for event in events:
            self.tell(event)

    def tell(self, event: Input) -> None:
        try:
            self._step(event)
        except Exception as error:  # the gate met a signature that it cannot handle
            for failed in self._session_failed(error):
                self._step(failed)

    def attend_office(self, status: Status, reply: OpenedEnvelope | None = None) -> None:
        """Call it with each reply, and a few times a second."""
        if not (liaison := self._liaison):
            return
        if reply:
            liaison.line.deliver(reply)
        liaison.consultations.tend()
        for event in liaison.news():
            self.tell(event)
        liaison.keep_up(status)

    def recover(self) -> None:
        with self._store.transaction():
            self._store.membership.join(self._office)
        for call, response in self._ledger.recover():
            self._outlet.answer(call, response)

    def interrupt(self) -> None:
        """Ends whatever runs, because the daemon is stopping."""
        for call in self.state.calls:
            self.tell(Failed(call.key, Reason.INTERRUPTED))

    def _step(self, event: Input) -> None:
        self.state, todo = step(self._rules, self.state, event, self._store.clock.mono())
        for action in todo:
            for consequence in self._perform(action):
                self.tell(consequence)

    def _perform(self, action: actions.Action) -> list[Input]:
        if isinstance(action, actions.PadAction | actions.TrainerAction):
            return self._operate(action)
        if isinstance(action, actions.OfficeAction):
            return self._ask_office(action)
        match action:
            case actions.Refuse(call, reason):
                self._refuse(call, reason)
            case actions.Repeat(call) if response := self._ledger.recall(call.key, call.op):
                self._outlet.answer(call, response)
            case actions.Admit(call):
                self._ledger.admit(call)
            case actions.Report(call, progress):
                self._outlet.report(call, progress)
            case actions.Prepare(call):
                self._judge.prepare(call)
            case actions.Fail() | actions.Decide() | actions.Keep() | actions.Perform():
                self._end(action)
        return []

    def _operate(self, action: actions.PadAction | actions.TrainerAction) -> list[Input]:
        try:
            if isinstance(action, actions.PadAction):
                return self._station.perform(action)
            self._trainer.perform(action)
        except Exception as error:
            if isinstance(action, actions.Retrain):
                return [Failed(action.call.key, reason_for(error))]
            return self._session_failed(error)
        return []

    def _ask_office(self, action: actions.OfficeAction) -> list[Input]:
        assert self._liaison, "the machine asks an office only if there is one"
        if isinstance(action, actions.Enquire):
            self._liaison.consultations.enquire(action.call)
        else:
            self._liaison.consultations.consult(action.ending)
        return list(self._liaison.news())

    def _end(self, ending: actions.Ending) -> None:
        call, began_mono = ending.call, self._store.clock.mono()
        if call.op is Op.RESULT:
            self._send_result(call)
        elif (response := self._conclude(call, self._work(ending))) and response.first_seq:
            self._outlet.rewind(response.first_seq)
        if isinstance(ending, actions.Decide):
            self.tally.time_decision(self._store.clock.mono() - began_mono)
        if self._liaison:
            self._liaison.consultations.close(call)
        if not (self.state.session or self.state.held):
            self._judge.forget()

    def _work(self, ending: actions.Ending) -> Callable[[], Response]:
        call, liaison = ending.call, self._liaison
        match ending:
            case actions.Fail(_, reason):
                return partial(self._ledger.failure, call, reason)
            case actions.Decide(_, signature):
                decide = partial(self._judge.decide, call, signature)
                return partial(liaison.decide, call, decide) if liaison else decide
            case actions.Keep(_, learnt):
                keep = partial(learning.keep, self._store, call, learnt)
                return partial(liaison.keep, ending) if liaison else keep
            case actions.Perform():
                work = partial(self._operations[call.op], call)
                ordered = call.op in ORDERED
                return partial(liaison.perform, call, work) if liaison and ordered else work

    def _send_result(self, call: Call) -> None:
        """Only a verification's answer: a till may ask this, and may read no other."""
        missed = self._ledger.recall(call.target, Op.VERIFY)
        if missed is None:
            self._refuse(call, Reason.UNKNOWN_REQUEST)
            return
        response = Response.done(call.request.request_id, "The target's answer is in `result`.")
        self._conclude(call, lambda: replace(response, result=missed))

    def _conclude(self, call: Call, work: Callable[[], Response]) -> Response | None:
        if response := self._ledger.conclude(call, work):
            self._outlet.answer(call, response)
            self.tally.count_answer(call, response)
        return response

    def _refuse(self, call: Call, reason: Reason) -> None:
        self.tally.refused += 1
        self._outlet.answer(call, self._ledger.refusal(call, reason))

    def _session_failed(self, error: Exception) -> list[Input]:
        reason, session = reason_for(error), self.state.session
        return [Failed(session.call.key, reason)] if session else []
