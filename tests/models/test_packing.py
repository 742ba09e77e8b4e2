from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.errors import InputError
from paraph.models.calibration import decode_calibration, default_calibration, encode_calibration
from paraph.models.hmm.cohort import decode_cohort
from paraph.models.packing import pack
from paraph.models.template import (
    decode_signature,
    decode_template,
    encode_signature,
    encode_template,
)


def test_a_template_scores_the_same_after_storing(verifier, template, signer):
    stored = decode_template(encode_template(template))
    assert verifier.verify(stored, signer.sign(5)) == verifier.verify(template, signer.sign(5))


def test_a_signature_keeps_its_timing_on_a_clock_that_has_run_for_a_year(signer):
    original = signer.sign(0)
    stored = decode_signature(encode_signature(replace(original, t_s=original.t_s + 3e7)))
    for name, values in original.columns().items():
        assert np.allclose(stored.columns()[name], values, atol=1e-4)


def test_a_newer_format_is_refused_by_name(template):
    with pytest.raises(InputError, match=r"format 3.*upgrade"):
        decode_template(pack("template", 3, template))
    with pytest.raises(InputError, match=r"format 3.*upgrade"):
        decode_calibration(b'{"format": 3, "other": "fields"}')


def test_one_kind_of_file_does_not_pass_for_another(template):
    with pytest.raises(InputError, match="not a paraph cohort"):
        decode_cohort(encode_template(template))


def test_a_model_with_a_zero_variance_is_refused(template):
    hmm = vars(template.hmm) | {"variances": 0 * template.hmm.variances}
    with pytest.raises(InputError, match="damaged"):
        decode_template(pack("template", 1, {"references": template.references, "hmm": hmm}))


def test_the_calibration_survives_storing():
    assert decode_calibration(encode_calibration(default_calibration())) == default_calibration()


@given(place=st.floats(0, 0.999), junk=st.binary(max_size=8), cut=st.booleans())
def test_damage_is_refused_or_changes_nothing(template, place, junk, cut):
    whole = encode_template(template)
    at = int(place * len(whole))
    damaged = whole[:at] + junk + (b"" if cut else whole[at + len(junk) :])
    with suppress(InputError):
        assert encode_template(decode_template(damaged)) == whole
