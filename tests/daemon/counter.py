"""A simulated pad in front of a `Box`. Its reports go through the real decoder and capture."""

from paraph.drivers.reader import READ_S
from paraph.drivers.transports import Chunk
from paraph.simulator.bench import connect
from paraph.simulator.catalogue import make_device
from paraph.simulator.faults import NO_FAULTS

PATIENCE_S = 600


class Counter:
    """Time passes only in `wait`, which reads the pad as the reader's thread would."""

    def __init__(self, box, model="hid-pen"):
        self.box, self._device = box, make_device(model)
        self._pad, self._due = connect(model, self._device), []
        self.last_contact_mono = None

    @property
    def writing(self):
        return bool(self._due)

    def begin(self, signature, faults=NO_FAULTS):
        self.send(self._device.traffic(signature, faults))

    def send(self, traffic):
        start_mono = self.box.clock.mono()
        self._due = [Chunk(start_mono + at_s, data) for at_s, data in reversed(traffic)]

    def wait(self, seconds=PATIENCE_S, until=lambda: False):
        """Return whether the condition came true in time."""
        clock = self.box.clock
        for _ in range(round(seconds / READ_S)):
            if until():
                return True
            clock.advance(READ_S)
            chunks = []
            while self._due and self._due[-1].arrival_mono <= clock.mono():
                chunks.append(self._due.pop())
            samples = self._pad.decode(chunks)
            contacts_mono = (sample.arrival_mono for sample in samples if sample.down)
            self.last_contact_mono = max(contacts_mono, default=self.last_contact_mono)
            self.box.from_pad(self._pad.pen_input(samples, clock.mono()))
        return until()

    def answer(self, request_id):
        return next((one for one in self.box.answers if one["request_id"] == request_id), None)

    def steps(self, request_id):
        return [one["step"] for one in self.box.progress if one["request_id"] == request_id]

    def sign(self, request_id, signatures, faults=NO_FAULTS):
        """Begin a signature at each `waiting`. Return as soon as the answer is there."""
        signatures, begun = iter(signatures), 0
        for _ in range(round(PATIENCE_S / READ_S)):
            if answer := self.answer(request_id):
                return answer
            if self.steps(request_id).count("waiting") > begun:
                begun += 1
                self.begin(next(signatures), faults)
            self.wait(READ_S)
            self.box.finish_training()
        raise AssertionError("no answer")

    def ask(self, customer="alice", **fields):
        return self.box.send("verify", customer=customer, transaction="t", **fields)

    def verify(self, signature, faults=NO_FAULTS, **fields):
        return self.sign(self.ask(**fields), [signature], faults)

    def enrol(self, signatures, faults=NO_FAULTS, customer="alice"):
        return self.sign(self.box.send("enrol", customer=customer), signatures, faults)
