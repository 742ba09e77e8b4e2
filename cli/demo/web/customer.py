"""The synthetic customer whom a visitor may watch and forge."""

from itertools import count

from paraph.cli.demo.signers import SEED
from paraph.models.enrolment import enrol
from paraph.models.policy import DEFAULT_REFERENCES
from paraph.models.signature import Signature
from paraph.simulator.bench import through_pad
from paraph.simulator.signers import Signer

PAD_MODEL = "wacom-stu"


class SyntheticCustomer:
    """They enrol on a simulated clock, because five signatures would take a quarter of a minute."""

    name = "synthetic"

    def __init__(self) -> None:
        self._signer, self._attempts = Signer(SEED), count()
        taken = (through_pad(PAD_MODEL, self.sign()) for _ in range(DEFAULT_REFERENCES))
        references = [each for each in taken if isinstance(each, Signature)]
        self.template, self.specimen = enrol(references), references[0]

    def sign(self) -> Signature:
        return self._signer.sign(next(self._attempts))

    def tracing_svg(self, pad_mm: tuple[float, float]) -> str:
        """Draw the specimen at the size and the place at which it lay on the pad."""
        ink, (width_mm, height_mm) = self.specimen, pad_mm
        points = [f"{x:.2f},{height_mm - y:.2f}" for x, y in zip(ink.x_mm, ink.y_mm, strict=True)]
        path = "".join("M" + " ".join(points[stroke]) for stroke in ink.strokes())
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width_mm} {height_mm}">'
            f'<path d="{path}" fill="none" stroke="#2f7de1" stroke-width="0.6" '
            'stroke-linecap="round" stroke-linejoin="round"/></svg>'
        )
