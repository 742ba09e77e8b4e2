import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.drivers.formats import corpora, read_signature
from paraph.errors import InputError

SUSIG_HEADER = b"X, Y, TStamp, Pres., EndPts\nDataSize: 4\n"


def test_svc_lifts_before_button_0_only_and_repairs_time():
    signature = corpora.decode_svc(
        b"5\r\n100 200 7000 0\r\n200 300 7010 5\r\n300 300 7002 1\r\n"
        b"900 100 7062 0\r\n950 100 7072 4\r\n"
    )
    assert signature.strokes() == [slice(0, 3), slice(4, 6)]
    assert np.allclose(signature.t_s[signature.down], [0, 0.01, 0.01, 0.07, 0.08])
    assert signature.y_mm[signature.down].tolist() == [2, 3, 3, 1, 1]
    assert signature.pressure is None


def test_svc_task_2_has_angles_and_pressure():
    signature = corpora.decode_svc(b"1\n100 200 7000 0 1260 400 1023\n")
    assert (signature.azimuth_deg[0], signature.altitude_deg[0]) == (126, 40)
    assert signature.pressure[0] == 1


@pytest.mark.parametrize("jump_ms", [0, 4294967, -4294967])
def test_susig_lifts_after_the_flag_flips_y_and_loses_the_clocks_jump(jump_ms):
    later = b"0 30 %d 9 0\n0 40 %d 9 0\n" % (210 + jump_ms, 220 + jump_ms)
    signature = corpora.decode_susig(SUSIG_HEADER + b"0 10 0 9 0\n0 20 10 9 1\n" + later)
    assert signature.strokes() == [slice(0, 2), slice(3, 5)]
    assert np.allclose(signature.t_s[signature.down], [0, 0.01, 0.21, 0.22], atol=0.001)
    assert (np.diff(signature.y_mm[signature.down]) < 0).all()


def test_mcyt_contact_comes_from_pressure_and_not_from_the_flag():
    signature = corpora.decode_mcyt_text(
        b"0 1 2 54 1 -245 58\n0.01 1 2 0 1 115 58\n0.02 1 2 0 0 115 58\n0.03 1 2 9 1 115 58\n"
    )
    assert signature.down.tolist() == [True, False, False, True]
    assert signature.azimuth_deg.tolist() == [115] * 4


@pytest.mark.parametrize(
    ("decode", "content", "cause"),
    [
        (corpora.decode_svc, b"3\n1 2 3 0\n", "cut short: 1 of 3"),
        (corpora.decode_svc, b"1\n1 2 3 0 5\n", "5 numbers a line"),
        (corpora.decode_svc, b"0\n", "no samples"),
        (corpora.decode_susig, SUSIG_HEADER + b"1 2 3 4 0\n1 2", "not laid out as susig"),
        (corpora.decode_mcyt_text, b"0 1 inf 5 0 1 1\n", "not finite"),
        (corpora.decode_mcyt_fpg, b"RIFF" + bytes(100), "does not start like"),
        (corpora.decode_mcyt_fpg, corpora.FPG_HEADER.pack(b"FPG ", 60, 9, 100), "cut short"),
        (corpora.decode_mcyt_fpg, corpora.FPG_HEADER.pack(b"FPG ", 60, 2**31, 100), "limit"),
    ],
)
def test_a_damaged_file_is_refused_by_its_cause(decode, content, cause):
    with pytest.raises(InputError, match=cause):
        decode(content)


def svc_rows(strokes=(20, 20, 20), lift_samples=8):
    """Return a row for every 10 ms, hover included, and which of them are in contact."""
    down = np.concatenate([[True] * count + [False] * lift_samples for count in strokes])
    n = np.arange(len(down))
    landing = np.diff(down, prepend=False) & down
    columns = [1000 + 40 * n, 900 + n % 7 * 90, 10 * n, ~landing, 1200 + n, 550 + n % 9, 300 + n]
    return np.column_stack(columns).astype(float), down


def as_svc(rows):
    lines = (" ".join(f"{value:.10g}" for value in row) for row in rows)
    return "\n".join([str(len(rows)), *lines]).encode()


STROKES = st.lists(st.integers(5, 40), min_size=2, max_size=6)


@given(STROKES, st.integers(3, 20), st.sampled_from([4, 7]), st.sampled_from(["", "clock", "flag"]))
def test_svc_keeps_its_strokes_if_the_clock_or_the_flag_shows_them(strokes, lift, width, without):
    rows, down = svc_rows(strokes, lift_samples=lift)
    rows = rows[down, :width]
    if without == "clock":
        rows[:, 2] = 10 * np.arange(len(rows))
    elif without == "flag":
        rows[:, 3] = 1
    assert [run.stop - run.start for run in corpora.decode_svc(as_svc(rows)).strokes()] == strokes


@given(STROKES, st.integers(1, 20), st.sampled_from([4, 7]), st.booleans(), st.booleans())
def test_a_file_in_which_0_is_hover_is_not_taken_for_svc(strokes, lift, width, approach, inverted):
    rows, down = svc_rows([0, *strokes], lift_samples=lift)
    rows[:, 3], rows[:, 6] = down ^ inverted, rows[:, 6] * down
    start = 0 if approach and lift > 1 else lift
    with pytest.raises(InputError, match="contact from hover"):
        corpora.decode_svc(as_svc(rows[start:, :width]))


@pytest.mark.parametrize(
    ("factors", "cause"),
    [
        ([0.01, 0.01, 0.001, 1, 1, 1, 0.001], "100 to the millimetre"),
        ([1000, 1000, 1, 1, 1, 1, 1], "mm across"),
        ([1, 1, 0, 0, 0, 0, 1], "time never advances"),
        ([1, 1, 0.001, 1, 1, 1, 1], "unit of time"),
        ([1, 1, 1000, 1, 1, 1, 1], "not in svc's milliseconds"),
        ([1, 1, -1, 1, 1, 1, 1], "order of time"),
        ([1, 1, 1, 255, 1, 1, 1], "the pen state is 255 at sample 2"),
        ([1, 1, 1, 1, 10, 1, 1], "azimuth is 12000 .* tenths of a degree from 0 to 3600"),
        ([1, 1, 1, 1, 1, 1, 32], "pressure is 9600 .* from 0 to 1023"),
        ([1, 1, 1, 1, 1, 1, 0.001], "pressure is 0.3 .* whole counts"),
    ],
)
def test_svcs_layout_in_other_units_is_refused(factors, cause):
    rows, down = svc_rows()
    with pytest.raises(InputError, match=cause):
        corpora.decode_svc(as_svc(rows[down] * factors))


@pytest.mark.parametrize(
    ("decode", "content", "cause"),
    [
        (corpora.decode_svc, b"1\n100 200 7000 0 126 40 500\n", "angles are in degrees"),
        (corpora.decode_susig, SUSIG_HEADER + b"1 2 0 4 0\n" * 4, "never advances"),
        (corpora.decode_susig, SUSIG_HEADER + b"1 2 0 4096 0\n" * 4, "pressure is 4096"),
        (corpora.decode_susig, SUSIG_HEADER + b"1 2 0 4 1\n1 2 9 4 1\n" * 2, "stays at 1"),
        (corpora.decode_mcyt_text, b"0 1 2 5 0 1 1\n10 1 2 5 0 1 1\n", "mcyt-text's seconds"),
        (corpora.decode_mcyt_text, b"0 1 2 0.5 0 1 1\n", "pressure is 0.5"),
        (corpora.decode_mcyt_text, b"1036 1578 0 1 1278 549 505\n", "pen state is 1278"),
    ],
)
def test_a_file_that_only_looks_like_a_corpus_is_refused(decode, content, cause):
    with pytest.raises(InputError, match=cause):
        decode(content)


@pytest.mark.parametrize(
    ("binary", "text"),
    [("0001v00.fpg", "enrollment/002-g-01.txt"), ("0001f00.fpg", "verification/002-44.txt")],
)
def test_mcyts_binary_and_text_forms_agree(data, binary, text):
    original = read_signature(data / "formats" / binary).columns()
    for name, values in read_signature(data / "mcyt" / text).columns().items():
        assert np.allclose(original[name], values), name
