import numpy as np
import pytest

from paraph.models.enrolment import enrol
from paraph.models.quality import check_sample, find_outlier
from paraph.models.verifier import Verifier
from paraph.simulator.signers import Signer


def test_a_seed_and_an_attempt_fix_the_signature_whatever_came_before():
    used = Signer(7)
    used.sign(0), used.forge(3)
    for name, values in Signer(7).sign(3).columns().items():
        np.testing.assert_array_equal(used.sign(3).columns()[name], values)


def test_signatures_fit_a_small_pad_and_never_pause_for_long():
    for signer in map(Signer, range(100)):
        genuine, forged = signer.sign(0), signer.forge(0)
        assert 1.5 <= genuine.duration_s <= 4
        assert forged.duration_s > 1.3 * genuine.duration_s
        for signature in (genuine, forged):
            assert 38 <= np.ptp(signature.x_mm) <= 80
            assert np.ptp(signature.y_mm) <= 35
            assert signature.down[[0, -1]].all()
            assert 0.1 < np.diff(signature.t_s[signature.down]).max() < 0.6
            np.testing.assert_array_equal(signature.pressure > 0, signature.down)
            assert signature.pressure.max() <= 1


def test_the_ink_is_that_of_the_strokes():
    signature, strokes = Signer(3).sign(1), Signer(3).strokes(1)
    offset_mm = signature.x_mm + 1j * signature.y_mm - strokes.path_mm(signature.t_s)
    assert np.abs(offset_mm - offset_mm.mean()).max() < 0.15


@pytest.mark.parametrize("seed", range(4))
def test_the_shipped_verifier_takes_signers_for_people_and_forgers_for_forgers(seed):
    signer, verifier = Signer(seed), Verifier()
    references = [signer.sign(attempt) for attempt in range(5)]
    for count, reference in enumerate(references):
        check_sample(reference, references[:count])
    assert find_outlier(references) is None

    template = enrol(references)
    impostors = [signer.forge(0), signer.forge(1), Signer(seed + 1).sign(0)]
    assert [verifier.verify(template, signer.sign(n)).reason for n in (5, 6, 7)] == [None] * 3
    assert [verifier.verify(template, other).reason for other in impostors] == ["mismatch"] * 3
