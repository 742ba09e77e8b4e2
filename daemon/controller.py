"""Runs the state machine: gives it each request and event, and carries out its actions."""

from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from paraph.daemon.clock import Clock
from paraph.daemon.machine import actions as do
from paraph.daemon.machine import step
from paraph.daemon.machine.events import Event, Failed
from paraph.daemon.machine.state import Rules, State
from paraph.daemon.office_client import OfficeClient
from paraph.daemon.operations import Handlers
from paraph.daemon.pad_input import PadInput
from paraph.daemon.publisher import Publisher
from paraph.daemon.responses import ResponseLog, reason_for
from paraph.daemon.status import Counters
from paraph.daemon.store.database import StoreError
from paraph.daemon.wire.answers import Response
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call, Malformed
from paraph.daemon.workers.trainer import Trainer
from paraph.drivers.capture.samples import PenInput


@dataclass(kw_only=True)
class Controller:
    rules: Rules
    clock: Clock
    responses: ResponseLog
    handlers: Handlers
    pad: PadInput
    trainer: Trainer
    publisher: Publisher
    office: OfficeClient | None
    counters: Counters
    state: State = field(default_factory=State)

    def handle_request(self, call: Call | Malformed) -> None:
        self.counters.requests += 1
        if isinstance(call, Malformed):
            self.counters.refused += 1
            refusal = Response.failure(call.op, call.request_id, call.reason, call.message)
            self.publisher.answer(call, refusal)
            return
        before = self.state
        try:
            received = self.responses.look_up(call)
            self._step(replace(received, pad_refusal=self.pad.refusal(call.request)))
        except StoreError as error:  # A read or `Admit` failed, so nothing has happened yet.
            self.state = before
            self._refuse(call, error.reason)

    def handle_pen_input(self, pen_input: PenInput) -> None:
        try:
            events = self.pad.feed(pen_input)
        except Exception as error:
            events = self._session_failed(error)
        for event in events:
            self.handle_event(event)

    def handle_event(self, event: Event) -> None:
        try:
            self._step(event)
        except Exception as error:  # The enrolment's quality checks may fail on a strange input.
            for failed in self._session_failed(error):
                self._step(failed)

    def interrupt(self) -> None:
        """End every running request, because the daemon is stopping."""
        for call in self.state.calls:
            self.handle_event(Failed(call.key, Reason.INTERRUPTED))

    def _step(self, event: Event) -> None:
        before = self.state
        self.state, actions = step(self.rules, before, event, self.clock.mono())
        for action in actions:
            if isinstance(action, do.Completion):
                self._complete(action, admitted=before.running(action.call.key) is not None)
            else:
                for consequence in self._perform(action):
                    self.handle_event(consequence)

    def _perform(self, action: do.Action) -> list[Event]:
        if isinstance(action, do.PadAction | do.TrainerAction):
            return self._use_device(action)
        match action:
            case do.Refuse(call, reason, message):
                self._refuse(call, reason, message)
            case do.ResendAnswer(call) if response := self.responses.recall(call.key, call.op):
                self.publisher.answer(call, response)
            case do.Admit(call):
                self.responses.admit(call)
            case do.SendProgress(call, progress):
                self.publisher.progress(call, progress)
            case do.Prepare(call):
                self.pad.expect(self.handlers.verify.prepare(call))
            case do.AskOffice() | do.StopAsking() if self.office:
                return self.office.perform(action)
        return []

    def _use_device(self, action: do.PadAction | do.TrainerAction) -> list[Event]:
        try:
            if isinstance(action, do.PadAction):
                return self.pad.perform(action)
            self.trainer.perform(action)
        except Exception as error:
            if isinstance(action, do.Retrain):
                return [Failed(action.call.key, reason_for(error))]
            return self._session_failed(error)
        return []

    def _complete(self, completion: do.Completion, *, admitted: bool) -> None:
        call, work = completion.call, partial(self._run_handler, completion)
        if response := self.responses.commit(call, completion.captured, work, admitted=admitted):
            self.publisher.answer(call, response)
            self.counters.count_answer(call, response)
        if isinstance(completion, do.Decide) and call.op is Op.VERIFY:
            self.counters.time_decision(self.clock.mono() - completion.captured_mono)
        if self.office:
            self.office.rpc.withdraw(call.key)
        if not (self.state.session or self.state.held):
            self.handlers.verify.forget()

    def _run_handler(self, completion: do.Completion) -> Response:
        handler = self.handlers.of(completion.call.op)
        match completion:
            case do.Fail(call, reason, captured):
                return self.responses.failure(call, reason, captured)
            case do.Decide():
                return handler(completion)
            case do.SaveTemplate(call, result):
                return handler(call, result)
            case do.RecordChange(call, customer, result, version) if result:
                return self.handlers.enrolment.record(call, customer, result, version)
            case do.RecordChange(call):
                return self.handlers.admin.record(call)
        return handler(completion.call)

    def _refuse(self, call: Call, reason: Reason, message: str = "") -> None:
        self.counters.refused += 1
        self.publisher.answer(call, self.responses.refusal(call, reason, message))

    def _session_failed(self, error: Exception) -> list[Event]:
        reason, session = reason_for(error), self.state.session
        return [Failed(session.call.key, reason)] if session else []
