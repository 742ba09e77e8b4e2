"""The state machine alone. Signatures are stand-ins here, as it never looks inside one."""

import uuid

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from paraph.daemon.machine import actions as do
from paraph.daemon.machine import step
from paraph.daemon.machine.admission import MAX_EARLY_CANCELS
from paraph.daemon.machine.events import (
    CancelPressed,
    Captured,
    CaptureFailed,
    ClearPressed,
    Duplicate,
    Failed,
    InkMayGoOn,
    InkStarted,
    PadChanged,
    RequestReceived,
    ScreenShown,
    Tick,
    Trained,
)
from paraph.daemon.machine.session import MAX_DRAWING_S, MAX_REFUSALS
from paraph.daemon.machine.state import Phase, Rules, State
from paraph.daemon.wire.operations import Op, Request
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call
from paraph.errors import InputError


def check_sample(signature, _):
    if signature.startswith("line"):
        raise InputError("too_simple", "")


def find_outlier(samples):
    return next((index for index, each in enumerate(samples) if each.startswith("odd")), None)


RULES = Rules(3, check_sample, find_outlier)


def key(number):
    return uuid.UUID(int=number).hex


def asked(op, number=1, obstacle=None, duplicate=Duplicate.NO, **fields):
    return RequestReceived(
        Call(op, Request(key(number), **fields)), duplicate, obstacle, expired=False
    )


def run(*events, state=None, now_mono=0.0):
    """The final state, and the last event's actions."""
    state = state or State(pad_ready=True)
    for event in events:
        state, actions = step(RULES, state, event, now_mono)
    return state, actions


def kinds(actions):
    return [type(action) for action in actions]


ENROL = asked(Op.ENROL, customer="a")


def test_a_verification_is_admitted_before_the_pad_is_listened_to():
    assert kinds(run(asked(Op.VERIFY))[1]) == [
        do.Admit,
        do.StartCapture,
        do.SendProgress,
        do.Prepare,
    ]


def test_a_repeat_of_a_running_request_only_repeats_its_progress():
    _, [report] = run(asked(Op.VERIFY), InkStarted(), asked(Op.VERIFY, duplicate=Duplicate.SAME))
    assert report.progress.step == "signing"


def test_the_timeout_holds_for_each_signature():
    enrol = asked(Op.ENROL, timeout_s=10)
    state, _ = run(Captured("good"), state=run(enrol)[0], now_mono=9)
    assert run(Tick(), state=state, now_mono=18.9)[1] == []
    assert run(Tick(), state=state, now_mono=19)[1][-1] == do.Fail(enrol.call, Reason.TIMEOUT)


def test_a_cancel_that_overtakes_its_request_still_stops_it():
    late = asked(Op.VERIFY, 1)
    assert run(asked(Op.CANCEL, 2, target=key(1)), late)[1] == [
        do.Fail(late.call, Reason.CANCELLED)
    ]


def test_an_outlier_is_asked_for_again_and_left_out():
    _, actions = run(ENROL, *map(Captured, ["good 1", "odd", "good 2"]))
    assert [(each.progress.step, each.progress.reason) for each in actions[::2]] == [
        ("sample_refused", "outlier"),
        ("waiting", None),
    ]
    _, actions = run(ENROL, *map(Captured, ["good 1", "odd", "good 2", "good 3"]))
    assert actions[-1].samples == ("good 1", "good 2", "good 3")


def test_an_enrolment_gives_up_after_five_refusals():
    assert run(ENROL, *[Captured("line")] * (MAX_REFUSALS - 1))[0].session
    state, actions = run(ENROL, *[Captured("line")] * MAX_REFUSALS)
    assert (state.session, actions[-1]) == (None, do.Fail(ENROL.call, Reason.TOO_SIMPLE))


def test_a_late_finish_does_not_spoil_an_enrolments_next_sample():
    _, actions = run(ENROL, InkStarted(), Captured("good"), asked(Op.FINISH, 2, target=key(1)))
    assert kinds(actions) == [do.Perform]


def test_a_confirmation_leaves_the_pad_free_but_not_the_trainer():
    confirm = asked(Op.CONFIRM, 2, target=key(9))
    assert do.StartCapture in kinds(run(confirm, asked(Op.VERIFY))[1])
    assert run(confirm, ENROL)[1] == [do.Refuse(ENROL.call, Reason.BUSY)]


PRESSES = [ClearPressed(), CancelPressed()]


class World(RuleBasedStateMachine):
    """Plays the store, the pad and the trainer, and holds the machine to its invariants."""

    @initialize(has_screen=st.booleans())
    def start(self, has_screen):
        self.state, self.now_mono = State(pad_ready=True, pad_has_screen=has_screen), 0.0
        self.has_screen, self.drawing = has_screen, False
        self.stored, self.running, self.ended = {}, {}, set()
        self.listening = self.trainer_up = False
        self.ink = []  # what was captured while listening, since the pad's request was admitted
        self.count = 0

    def tell(self, event):
        self.state, actions = step(RULES, self.state, event, self.now_mono)
        for action in actions:
            self.use_store(action)
            self.use_devices(action)
        return actions

    def use_store(self, action):
        if isinstance(action, do.Admit):
            assert action.call.key not in self.stored
            self.stored[action.call.key] = self.running[action.call.key] = action.call
            self.ink = self.ink if action.call.op is Op.CONFIRM else []
        elif isinstance(action, do.Completion):
            assert action.call.key not in self.ended
            assert self.running.pop(action.call.key, None) or not isinstance(
                action, do.Decide | do.SaveTemplate
            )
            self.stored[action.call.key] = action.call
            self.ended.add(action.call.key)
        elif isinstance(action, do.ResendAnswer):
            assert action.call.key in self.ended
        elif isinstance(action, do.SendProgress) and action.progress.step == "waiting":
            assert self.listening

    def use_devices(self, action):
        match action:
            case do.StartCapture() | do.StopCapture():
                starts = isinstance(action, do.StartCapture)
                self.drawing = starts and self.has_screen
                self.listening = starts and not self.has_screen
                assert not starts or self.now_mono >= self.state.pad_free_mono
            case do.StartTrainer() | do.Retrain():
                assert not self.trainer_up
                self.trainer_up = True
            case do.StopTrainer():
                self.trainer_up = False
            case do.FinishCapture():
                assert self.listening
                self.sign("good")
            case do.Decide(call, captured):
                assert call.op in (Op.VERIFY, Op.CAPTURE)
                assert self.ink == [captured.signature]
            case do.Train(call, samples):
                assert self.trainer_up
                assert len(set(samples) & set(self.ink)) == RULES.references
                assert all(sample.startswith("good") for sample in samples)

    @rule(
        op=st.sampled_from([*Op, *[Op.VERIFY, Op.CAPTURE, Op.ENROL, Op.REPLACE] * 3]),
        obstacle=st.sampled_from([None, None, Reason.LOCKED]),
        customer=st.sampled_from("ab"),
        expired=st.sampled_from([False] * 5 + [True]),
        data=st.data(),
    )
    def ask(self, op, obstacle, customer, expired, data):
        self.count += 1
        target = data.draw(st.sampled_from([*self.running, key(self.count + 1), key(1)]))
        call = Call(op, Request(key(self.count), customer, target=target, timeout_s=10))
        self.tell(RequestReceived(call, Duplicate.NO, obstacle, expired))
        assert not (expired and call.key in self.stored)

    @precondition(lambda self: self.stored)
    @rule(duplicate=st.sampled_from([Duplicate.SAME, Duplicate.CONFLICTING]), data=st.data())
    def ask_again(self, duplicate, data):
        before, call = self.state, data.draw(st.sampled_from(list(self.stored.values())))
        actions = self.tell(RequestReceived(call, duplicate, None, expired=True))
        assert self.state == before
        assert set(kinds(actions)) <= (
            {do.ResendAnswer, do.SendProgress} if duplicate is Duplicate.SAME else {do.Refuse}
        )

    @rule(qualities=st.lists(st.sampled_from(["good"] * 4 + ["line", "odd"]), max_size=4))
    def sign_several(self, qualities):
        for quality in qualities:
            self.tell(InkStarted())
            self.sign(quality)

    def sign(self, quality):
        signature = f"{quality} {uuid.uuid4()}"
        self.ink += [signature] * self.listening
        self.tell(Captured(signature))

    @rule(event=st.sampled_from([InkStarted(), CaptureFailed(Reason.TOO_LONG), *PRESSES]))
    def pad_speaks(self, event):
        self.tell(event)

    @rule()
    def screen_comes_up(self):
        self.listening, self.drawing = self.listening or self.drawing, False
        self.tell(ScreenShown())

    @precondition(lambda self: not (self.listening or self.drawing))
    @rule()
    def earlier_ink_goes_on(self):
        self.tell(InkMayGoOn(self.now_mono + 5))

    @rule(back=st.sampled_from([True, True, False]))
    def unplug(self, back):
        self.tell(PadChanged(False))
        assert not self.listening
        self.tell(PadChanged(back, self.has_screen))

    @precondition(lambda self: self.stored)
    @rule(works=st.booleans(), data=st.data())
    def trainer_speaks(self, works, data):
        about = data.draw(st.sampled_from([*self.running, *self.stored]))
        self.tell(Trained(about, None) if works else Failed(about, Reason.INTERNAL))

    @rule(seconds=st.sampled_from([1, 5, 15]))
    def wait(self, seconds):
        self.now_mono += seconds
        self.tell(Tick())
        assert not (seconds == 15 and self.listening)

    @invariant()
    def it_holds_just_what_the_running_requests_need(self):
        ops = [call.op for call in self.running.values()]
        assert all(self.state.running(each) for each in self.running)
        assert len(ops) == bool(self.state.session) + bool(self.state.confirming)
        phase = self.state.session and self.state.session.phase
        assert self.listening == (phase in (Phase.WAITING, Phase.SIGNING))
        assert self.drawing == (phase is Phase.DRAWING)
        assert self.trainer_up == sum(op.spec.trains for op in ops)
        assert len(self.state.cancelled) <= MAX_EARLY_CANCELS

    def teardown(self):
        """Given time and the trainer's word, every admitted request ends."""
        if hasattr(self, "state"):
            self.wait(15)
            self.wait(MAX_DRAWING_S)
            for each in list(self.running):
                self.tell(Trained(each, None))
            assert not self.running


TestWorld = World.TestCase
TestWorld.settings = settings(max_examples=100, stateful_step_count=40)
