from dataclasses import replace

import numpy as np
import pytest

from paraph.models.completeness import UsualInk
from paraph.models.signature import Signature
from paraph.simulator.signers import Signer

SIGNER = Signer(2003)
USUAL = UsualInk.of([SIGNER.sign(attempt) for attempt in range(5)])
OWN = SIGNER.sign(5)


def part(signature, start, stop):
    kept = slice(*(round(share * len(signature.t_s)) for share in (start, stop)))
    return Signature(**{name: values[kept] for name, values in signature.columns().items()})


def moved(signature, factor):
    at_mm = (signature.x_mm + 1j * signature.y_mm) * factor
    return replace(signature, x_mm=at_mm.real, y_mm=at_mm.imag)


def test_the_usual_signature_is_plainly_whole():
    assert USUAL.is_plainly_whole(OWN)
    assert not USUAL.is_part(OWN)
    assert not USUAL.is_short(OWN)


def test_it_is_not_plainly_whole_while_a_stroke_is_missing():
    last_lift = OWN.strokes()[-1].start / len(OWN.t_s)
    assert not USUAL.is_plainly_whole(part(OWN, 0, last_lift))


def test_the_shape_has_no_say_in_whether_it_is_plainly_whole():
    assert USUAL.is_plainly_whole(replace(OWN, x_mm=OWN.y_mm, y_mm=OWN.x_mm))


@pytest.mark.parametrize("turn_deg", [0, 30, 180])
@pytest.mark.parametrize("stretch", [(0, 0.05), (0, 0.3), (0, 0.5), (0.5, 1)])
def test_any_stretch_of_it_is_a_part(stretch, turn_deg):
    assert USUAL.is_part(moved(part(OWN, *stretch), np.exp(1j * np.radians(turn_deg))))


def test_a_rest_does_not_make_up_for_missing_ink():
    half = part(OWN, 0, 0.5)
    rested = replace(half, t_s=half.t_s + 3 * (np.arange(len(half.t_s)) > 20))
    assert USUAL.is_part(rested)


def test_a_small_whole_signature_is_no_part():
    assert not USUAL.is_part(moved(OWN, 0.4))


def test_other_peoples_short_signatures_are_no_parts():
    short = [moved(Signer(seed).sign(0), 0.4) for seed in range(70, 80)]
    assert sum(map(USUAL.is_short, short)) >= 3
    assert not any(map(USUAL.is_part, short))


def test_a_long_line_and_a_dot_are_parts():
    t_s, down = np.arange(100) / 100, np.ones(100, bool)
    assert USUAL.is_part(Signature(t_s, 60 * t_s, 0 * t_s, down))
    assert USUAL.is_part(Signature(t_s, 0 * t_s, 0 * t_s, down))
