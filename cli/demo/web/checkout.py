"""The till behind the page. It asks the daemon over MQTT, and keeps what it hears for any tab."""

import hashlib
import queue
import threading
import uuid
from enum import StrEnum
from itertools import count

import msgspec
from msgspec import Struct

from paraph.cli.demo.box import Box
from paraph.cli.demo.web.customer import SyntheticCustomer
from paraph.cli.demo.web.pen import SharedPen
from paraph.daemon.maintenance.dispute import check_sale
from paraph.daemon.maintenance.dispute.report import render
from paraph.daemon.maintenance.public_keys import PinnedKey
from paraph.daemon.signers import all_references
from paraph.daemon.store.keys import load_keys
from paraph.daemon.wire.answers import Outcome, Progress, Response, Step, check_proof
from paraph.daemon.wire.bundle import BundleContent, open_bundle, seal_bundle
from paraph.daemon.wire.events import DecisionEvent, StabilityEvent
from paraph.daemon.wire.health import DeviceState
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.operations import Op, Request
from paraph.errors import ParaphError
from paraph.models.signature import Signature
from paraph.models.template import encode_template

PEER = "shop"
VISITOR = "you"
TIMEOUT_S = 120
LISTEN_S = 0.05
KEPT_JOBS = 100
RECEIPT = """\
Demo shop        {transaction:>11}

Coffee beans          9.80 €
Croissant             2.60 €
----------------------------
Total                12.40 €
"""


class Task(StrEnum):
    CAPTURE = "capture"  # The visitor signs without being known.
    ENROL = "enrol"
    VERIFY = "verify"
    WATCH = "watch"  # The synthetic customer signs.
    FORGE = "forge"  # The visitor signs as the synthetic customer.
    UNLOCK = "unlock"  # This is for the customer of the job before.


class Job(Struct):
    """One request, with all that has been heard of it."""

    task: Task
    op: Op
    request: Request
    receipt: str | None = None
    progress: Progress | None = None
    refusal: str | None = None  # The enrolment's last sample was refused with these words.
    answer: Response | None = None
    proven: bool = False
    decision: DecisionEvent | None = None
    stability: StabilityEvent | None = None


class Checkout:
    """`run` is the only listener at the till. The page's threads call the other methods."""

    def __init__(
        self, box: Box, pen: SharedPen, shop_key: PrivateKey, synthetic: SyntheticCustomer
    ) -> None:
        self.pen, self.synthetic = pen, synthetic
        self._till, self._shop_key = box.till, shop_key
        self._box_key = load_keys(box.folder / "state").device.public  # A till gets this at set-up.
        self._sales = count(1)
        self._starting = threading.Lock()
        self._started: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._jobs: dict[str, Job] = {}
        self._references: dict[str, tuple[Signature, ...]] = {}
        self._playing: threading.Thread | None = None
        self.latest: Job | None = None
        self.enrolled = False
        self._import_synthetic()

    def start(self, task: Task, prompt: str) -> None:
        with self._starting:
            if self.latest and not self.latest.answer:
                raise ParaphError("busy", "The pad is in use. Finish or cancel that request first.")
            self.latest = job = self._job(task, prompt)
            self._jobs[job.request.request_id] = job
            if len(self._jobs) > KEPT_JOBS:
                self._references.pop(oldest := next(iter(self._jobs)), None)
                del self._jobs[oldest]
            self._started.put(job)

    def cancel(self) -> None:
        if (job := self.latest) and not job.answer:
            self._till.send(Op.CANCEL, Request(_new_id(), target=job.request.request_id))

    def answer_to(self, request_id: str) -> Response | None:
        job = self._jobs.get(request_id)
        return job.answer if job else None

    def dispute(self, answer: Response) -> str:
        """Check the filed answer and write its report, as `paraph dispute` does."""
        sale = check_sale(answer, self._shop_key, [PinnedKey(self._box_key)])
        return render(sale, self._references.get(sale.claims.request_id, ()))

    def run(self) -> None:
        """Raises ParaphError if the daemon stops."""
        while not (self._till.status and self._till.status.state is DeviceState.OFFLINE):
            self._till.wait_until(lambda: self._till.events, LISTEN_S)
            self._file_events()
            if not self._started.empty():
                self._carry_out(self._started.get())
        raise ParaphError("offline", "the daemon has stopped")

    def _job(self, task: Task, prompt: str) -> Job:
        if task is Task.UNLOCK:
            locked = self.latest.request.customer if self.latest else None
            return Job(task, Op.UNLOCK, Request(_new_id(), locked))
        if task is Task.ENROL:
            text = "Sign as you always do, then press OK"
            request = Request(_new_id(), VISITOR, timeout_s=TIMEOUT_S, prompt=text)
            return Job(task, Op.REPLACE if self.enrolled else Op.ENROL, request)
        transaction = f"sale-{next(self._sales)}"
        receipt = RECEIPT.format(transaction=transaction)
        request = Request(
            _new_id(),
            {Task.CAPTURE: None, Task.VERIFY: VISITOR}.get(task, self.synthetic.name),
            transaction=transaction,
            timeout_s=TIMEOUT_S,
            prompt=prompt or None,
            document=hashlib.sha256(receipt.encode()).hexdigest(),
            image=True,
            live=True,
        )
        return Job(task, Op.CAPTURE if task is Task.CAPTURE else Op.VERIFY, request, receipt)

    def _carry_out(self, job: Job) -> None:
        if self._playing:  # After a cancel, the synthetic customer may still be writing.
            self._playing.join()
        answer = self._till.ask(job.op, job.request, lambda progress: self._follow(job, progress))
        if answer.proof:
            claims = check_proof(answer.proof, [self._box_key])
            job.proven = (claims.request_id, claims.outcome) == (answer.request_id, answer.outcome)
        if job.op is Op.VERIFY and answer.evidence:
            self._references[job.request.request_id] = self._export(job.request.customer)
        self.enrolled |= job.task is Task.ENROL and answer.outcome is Outcome.DONE
        job.answer = answer

    def _follow(self, job: Job, progress: Progress) -> None:
        job.progress = progress
        if progress.step in (Step.SAMPLE_REFUSED, Step.SAMPLE_TAKEN):
            job.refusal = progress.message if progress.reason else None
        if job.task is Task.WATCH and progress.step is Step.WAITING:
            signature = self.synthetic.sign()
            self._playing = threading.Thread(target=self.pen.sign, args=[signature], daemon=True)
            self._playing.start()

    def _file_events(self) -> None:
        while self._till.events:
            message = self._till.events.pop(0)
            if message.topic.endswith(("/decision", "/stability")):
                event = _SHOWN_EVENTS.decode(message.payload)
                job = self._jobs.get(event.request_id)
                if job and isinstance(event, DecisionEvent):
                    job.decision = event
                elif job and isinstance(event, StabilityEvent):
                    job.stability = event

    def _import_synthetic(self) -> None:
        name, template = self.synthetic.name, encode_template(self.synthetic.template)
        content = BundleContent("template", name, template)
        bundle = seal_bundle(content, self._shop_key, self._box_key)
        answer = self._till.ask(Op.IMPORT, Request(_new_id(), name, bundle=bundle), _ignore)
        if answer.outcome is not Outcome.DONE:
            raise ParaphError("not_ready", f"the synthetic customer is refused: {answer.message}")

    def _export(self, customer: str | None) -> tuple[Signature, ...]:
        answer = self._till.ask(Op.EXPORT, Request(_new_id(), customer, peer=PEER), _ignore)
        if not answer.bundle:
            return ()
        content = open_bundle(answer.bundle, self._shop_key, [self._box_key])
        return tuple(reference for _, reference in all_references(content.data))


_SHOWN_EVENTS = msgspec.json.Decoder(DecisionEvent | StabilityEvent)


def _ignore(_: Progress) -> None:
    """Only a request at the pad has progress."""


def _new_id() -> str:
    return str(uuid.uuid4())
