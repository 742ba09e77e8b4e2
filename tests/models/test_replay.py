from dataclasses import replace

import numpy as np
import pytest

from paraph.simulator.bench import through_pad
from paraph.simulator.mishaps import retimed, turned, with_rest, with_stroke_added, without_part
from paraph.simulator.pad_changes import at_rate, in_other_units
from tests.models.marks import drawn

DISGUISES = {
    "none": lambda own: own,
    "shifted": lambda own: replace(own, x_mm=own.x_mm + 20, t_s=own.t_s + 5),
    "scaled": lambda own: in_other_units(own, 1.3),
    "widened": lambda own: replace(own, x_mm=own.x_mm * 1.2),
    "turned": turned,
    "slowed": lambda own: replace(own, t_s=own.t_s * 1.1),
    "hurried": lambda own: retimed(own, 0.7),
    "end cut off": lambda own: without_part(own, 0.93, 1),
    "both ends cut off": lambda own: without_part(without_part(own, 0.85, 1), 0, 0.15),
    "middle cut out": lambda own: without_part(own, 0.45, 0.55),
    "dot added": lambda own: with_stroke_added(own, 0),
    "underlined": lambda own: with_stroke_added(own, 1),
    "rested": with_rest,
    "all at once": lambda own: turned(at_rate(retimed(without_part(own, 0, 0.1), 1.2), 133)),
    "50 Hz": lambda own: at_rate(own, 50),
    "173 Hz": lambda own: at_rate(own, 173),
    "another pad": lambda own: through_pad("topaz", own),
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_a_copy_of_a_reference_is_rejected(verifier, template, references, disguise):
    verdict = verifier.verify(template, disguise(references[2]))
    assert (verdict.accepted, verdict.reason) == (False, "replay")


def test_a_copy_of_a_recent_signature_is_rejected_and_a_fresh_one_is_not(
    verifier, template, signer
):
    first = verifier.verify(template, signer.sign(5))
    recent = [first.fingerprint]
    assert first.accepted
    assert verifier.verify(template, at_rate(signer.sign(5), 200), recent=recent).reason == "replay"
    assert verifier.verify(template, signer.sign(6), recent=recent).accepted


def test_a_straight_line_is_a_copy_of_nothing(verifier, template):
    assert verifier.verify(template, drawn(lambda t_s: 30 * np.sin(9 * t_s))).reason == "mismatch"
