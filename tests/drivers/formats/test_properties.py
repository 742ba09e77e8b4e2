"""For every reader: any bytes give a signature or an InputError, and writing loses nothing."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from paraph.drivers.formats import corpora, iso, signature_csv, signature_pad
from paraph.errors import InputError
from paraph.models.signature import Signature
from tests.drivers.formats.test_iso import RECORD_2007, RECORD_2014

pytestmark = pytest.mark.filterwarnings("error")

FPG = corpora.FPG_HEADER.pack(b"FPG ", 40, 2, 100) + np.arange(10, dtype="<f4").tobytes()
SAMPLES = [
    (signature_csv.decode, b"t,x,y,pressure,down\n0,1,2,0.5,1\n0.01,2,3,0.5,0\n"),
    (signature_pad.decode, b'[{"points":[{"x":1,"y":2,"time":0},{"x":2,"y":2,"time":9}]}]'),
    (iso.decode, RECORD_2007),
    (iso.decode, RECORD_2014),
    (corpora.decode_svc, b"2\r\n1 2 30 0 10 500 5\r\n2 3 40 1 10 500 5\r\n"),
    (corpora.decode_susig, b"X, Y\nDataSize: 2\n1 2 0 5 1\n2 3 10 5 0\n"),
    (corpora.decode_mcyt_text, b"0 1 2 5 1 10 10\n0.01 2 3 5 0 10 10\n"),
    (corpora.decode_mcyt_fpg, FPG),
]
SPLINTERS = st.binary(max_size=4) | st.sampled_from(
    [b"\n", b"\r", b"\0", b'"', b",", b" ", b"-", b"e308", b"nan", b"inf", b"9" * 30, b"\xc2\xa0"]
)


@st.composite
def signatures(draw):
    count = draw(st.integers(2, 30))

    def column(least, most):
        return draw(arrays(float, count, elements=st.floats(least, most)))

    down = draw(arrays(bool, count))
    down[:2] = True
    pressure = column(0, 1)
    pressure[:2] = 0.25, 0.5
    t_s = np.cumsum(column(0.002, 0.05))
    channels = [pressure, column(0, 359), column(0, 90)] if draw(st.booleans()) else []
    return Signature(t_s - t_s[0], column(-300, 300), column(-300, 300), down, *channels)


@pytest.mark.parametrize(("decode", "sample"), SAMPLES)
@settings(max_examples=150)
@given(edits=st.lists(st.tuples(st.integers(0, 80), st.integers(0, 3), SPLINTERS), max_size=4))
def test_damage_gives_a_signature_or_an_input_error(decode, sample, edits):
    assert decode(sample).down.any()
    for start, length, splinter in edits:
        sample = sample[:start] + splinter + sample[start + length :]
    with contextlib.suppress(InputError):
        signature = decode(sample)
        assert signature.t_s[0] == 0
        assert signature.pressure is None or 0 <= signature.pressure.min() <= 1


@pytest.mark.parametrize(("module", "tolerance"), [(signature_csv, 0), (iso, 0.008)])
@given(signature=signatures())
def test_what_is_written_reads_back(module, tolerance, signature):
    read = module.decode(module.encode(signature)).columns()
    assert read.keys() == signature.columns().keys()
    for name, values in signature.columns().items():
        assert np.allclose(read[name], values, rtol=0, atol=tolerance), name


@given(signature=signatures())
def test_signature_pads_json_keeps_the_ink_and_its_timing(signature):
    read = signature_pad.decode(signature_pad.encode(signature))
    assert len(read.strokes()) == len(signature.strokes())
    for name in ("t_s", "x_mm", "y_mm"):
        steps = (np.diff(getattr(each, name)[each.down]) for each in (read, signature))
        assert np.allclose(*steps, atol=1e-5), name
