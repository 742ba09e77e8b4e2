"""A scripted till enrols a customer, then verifies them, a forger and a recording."""

import uuid
from collections.abc import Iterator
from typing import TypeVar

import msgspec
from rich.console import Console
from rich.markup import escape
from rich.padding import Padding

from paraph.cli.demo.box import Box
from paraph.cli.demo.signers import DemoSigner
from paraph.cli.demo.sketch import bars, sketch
from paraph.daemon.store.keys import load_keys
from paraph.daemon.wire.answers import Outcome, Progress, Response, Step, check_proof
from paraph.daemon.wire.events import DecisionEvent, StabilityEvent
from paraph.daemon.wire.operations import Op, Request
from paraph.models.signature import Signature

EVENT_S = 60
COLOURS = {Outcome.ACCEPTED: "green", Outcome.DONE: "green", Outcome.REJECTED: "red"}

Body = TypeVar("Body", DecisionEvent, StabilityEvent)


class Script:
    """Prints whatever the daemon answers. It does not know which outcomes to expect."""

    def __init__(self, box: Box, console: Console) -> None:
        self._box, self._console = box, console
        self._draws = console.encoding.startswith("utf")
        self._key = load_keys(box.folder / "state").device.public  # A till gets this at set-up.
        self._steps = 0

    def play(self, signer: DemoSigner) -> None:
        genuine = iter(signer.genuine)
        if not self.enrol(signer, genuine):
            return
        if again := next(genuine, None):
            self.verify("The customer comes back and signs", signer.customer, again)
        if signer.forgery:
            self.verify("A forger imitates the signature", signer.customer, signer.forgery)
        self.verify("Someone plays back a recorded signature", signer.customer, signer.genuine[1])

    def enrol(self, signer: DemoSigner, signatures: Iterator[Signature]) -> bool:
        self._start_step(f"Enrol {signer.customer}, {signer.origin}")
        self._draw(signer.genuine[0])
        request = Request(str(uuid.uuid4()), signer.customer, references=signer.references)
        response = self._ask(Op.ENROL, request, signatures)
        if response.outcome is Outcome.DONE:
            quality = f"complexity {response.complexity:.1f}"
            self._line("quality", f"{quality}, consistency {response.consistency:.2f}")
            self._show_stability(request)
        return response.outcome is Outcome.DONE

    def verify(self, title: str, customer: str, signature: Signature) -> Response:
        self._start_step(title)
        self._draw(signature)
        request = Request(str(uuid.uuid4()), customer, transaction=f"sale-{self._steps}")
        response = self._ask(Op.VERIFY, request, iter([signature]))
        decision = self._event(DecisionEvent, request)
        if decision and decision.score is not None:
            score = f"{decision.score:.2f} against a threshold of {decision.threshold:.2f}"
            self._line("score", f"{score}; {decision.differed_most} differed most")
            self._show_stability(request)
        return response

    def _ask(self, op: Op, request: Request, signatures: Iterator[Signature]) -> Response:
        till = self._box.till

        def follow(progress: Progress) -> None:
            if progress.step is Step.SAMPLE_REFUSED:
                self._line("pad", f"[yellow]refused[/] {progress.message}")
            elif progress.step is Step.WAITING:
                if signature := next(signatures, None):
                    took = f"{signature.duration_s:.1f} s"
                    self._line("pad", f"signature {progress.sample} of {progress.of}, {took}")
                    self._box.pad.play(signature)
                ending = Request(str(uuid.uuid4()), target=request.request_id)
                till.send(Op.FINISH if signature else Op.CANCEL, ending)

        response = till.ask(op, request, follow)
        outcome = check_proof(response.proof or "", [self._key]).outcome
        reason = f" ({response.reason})" if response.reason else ""
        colour = COLOURS.get(outcome, "yellow")
        self._line("answer", f"[bold {colour}]{outcome}{reason}[/], with a valid proof")
        if outcome not in COLOURS:
            self._line("", escape(response.message))
        return response

    def _show_stability(self, request: Request) -> None:
        event = self._event(StabilityEvent, request)
        if event and event.overall is not None:
            local = f"  [cyan]{bars(event.local)}[/]" if self._draws else ""
            self._line("stability", f"{event.overall:.2f} over {event.strokes} strokes{local}")

    def _event(self, kind: type[Body], request: Request) -> Body | None:
        till = self._box.till

        def find() -> Body | None:
            topic_end = f"/{kind.__struct_config__.tag}"
            payloads = (each.payload for each in till.events if each.topic.endswith(topic_end))
            events = (msgspec.json.decode(payload, type=kind) for payload in payloads)
            return next((each for each in events if each.request_id == request.request_id), None)

        till.wait_until(find, EVENT_S)
        return find()

    def _start_step(self, title: str) -> None:
        self._steps += 1
        self._console.print(f"\n[bold]{self._steps}. {escape(title)}[/]")

    def _draw(self, signature: Signature) -> None:
        if self._draws:
            self._console.print(Padding(sketch(signature), (0, 0, 0, 14), expand=False))

    def _line(self, label: str, text: str) -> None:
        self._console.print(f"   [dim]{label:<10}[/] {text}", soft_wrap=True)
