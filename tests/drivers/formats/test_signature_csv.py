import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.drivers.formats import signature_csv
from paraph.errors import InputError
from paraph.models.signature import MAX_SAMPLES

CLEAN = "t,x,y,pressure\n0,1.5,-2,0.5\n0.01,2.5,3,0\n0.02,4,3.25,1\n"


def decode(text):
    return signature_csv.decode(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").upper(),
        CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        'sep=,\n"Till 3, Monday\n\n' + CLEAN + "# the end\n",
        "# " + CLEAN,
        CLEAN.replace("t,x,y,pressure", "Time (s),X [mm],y_mm,Force"),
        't,x,y,pressure\n0,"1,5",-2,"0,5"\n"0,01","2,5",3,0\n"0,02",4,"3,25",1\n',
        "t_ms,x (cm),y,pressure (%)\n500,0.15,-2,50\n510,0.25,3,0\n520,0.4,3.25,100\n",
        CLEAN.replace("pressure\n", "pressure\ns,mm,mm,\n"),
        CLEAN.replace("pressure\n", "pressure\n[Seconds],(mm),millimetres,a.u.\n"),
        "t;x_cm;y;p\nµs;cm;-;%\n0;0,15;-2;50\n10000;0,25;3;0\n20000;0,4;3,25;100\n",
        "timestamp,pressure,y,x,x_tilt,t,azimuth\nnoon,0.5,-2,1.5,9,0\n,0,3,2.5,9,.01\n,1,3.25,4,9,.02",
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(text):
    signature = decode(text)
    columns = signature.columns().items()
    assert {name: values.astype(float).round(9).tolist() for name, values in columns} == {
        "t_s": [0, 0.01, 0.02],
        "x_mm": [1.5, 2.5, 4],
        "y_mm": [-2, 3, 3.25],
        "down": [True, False, True],
        "pressure": [0.5, 0, 1],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header"),
        ("t,x\n0,1\n", "found no y"),
        ("t,x,y\n", "no rows"),
        ("t,x,y\ns,mm,mm\n", "no rows"),
        ("t,x,y\ns,px,px\n0,1,2\n", "line 2: x cannot be given in 'px'"),
        ("t_s,x,y\nms,mm,mm\n0,1,2\n", "t is in ms here, but in s in the header"),
        ("t,x,y\nnan,nan,nan\n0,1,2\n", "line 2: t is 'nan'"),
        ("t,x,y\n0,1,2\ns,mm,mm\n", "line 3: t is 's'"),
        ("t,x,y,X\n0,1,2,3\n", "more than one column is headed x"),
        ("t,x,y,presure\n0,1,2,1\n", "is it pressure"),
        ("t,x,y\n0,1,2\n\n0.01,nan,2\n", "line 4: x is 'nan'"),
        ("t,x,y\n0,1,2\n0.01,1", "line 3: y is ''"),
        ("t,x,y\n0,1,5,2,5\n", "line 2 has more cells"),
        ('t,x,y\n0,"1,2\n0.01,1,2\n', "not valid CSV"),
        ("t;x;y\n0.5;1,234;2\n", "x is '1,234'"),
        ("t (s) x y\n0 1 2\n", "fewer cells"),
        ("t,x (px),y\n0,1,2\n", "x cannot be given in 'px'"),
        ("t,x,y\n0,1200,2\n0.01,9000,2\n", "millimetres"),
        ("t,x,y,pressure\n0,1,2,512\n", "pressure is '512', but must be a number from 0 to 1"),
        ("t,x,y,pressure\n0,1,2,-0.1\n", "from 0 to 1"),
        ("t,x,y,altitude\n0,1,2,450\n", "from -90 to 90"),
        ("t,x,y,down\n0,1,2,2\n", "0 or 1"),
        ("t,x,y\n0,1,2\n1,1,2\n", "milliseconds"),
        ("t,x,y\n0,1,2\n10,2,2\n20,3,2\n", "milliseconds"),
        ("t,x,y\n" + "".join(f"{n // 4 * 40 + n / 100},1,2\n" for n in range(40)), "milliseconds"),
        ("t_ms,x,y\n0,1,2\n0.01,2,2\n0.02,3,2\n", "unit of time"),
        ("t,x,y\n5,1,2\n5,2,2\n5,3,2\n", "unit of time"),
        ("t,x,y\n0.02,1,2\n0.01,2,2\n0,3,2\n", "order of time"),
        ("t,x,y\n0,1,2\n0.1,2,2\n0.2,2,2\n0,3,2\n", "steps back at sample 4"),
    ],
)
def test_a_doubtful_file_is_refused_by_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        decode(text)


def test_utf_16_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="save it as UTF-8"):
        signature_csv.decode(CLEAN.encode("utf-16"))


def test_too_many_rows_are_refused():
    with pytest.raises(InputError, match=f"limit of {MAX_SAMPLES}"):
        decode("t,x,y\n" + "0,0,0\n" * (MAX_SAMPLES + 1))


def test_without_down_a_gap_in_time_is_a_lift_of_that_length():
    signature = decode("t,x,y\n0,0,0\n0.01,1,0\n0.02,2,0\n0.52,9,0\n0.53,10,0\n")
    assert signature.strokes() == [slice(0, 3), slice(4, 6)]
    assert signature.duration_s == pytest.approx(0.53)
    assert signature.ink_mm == 3


def stroke_lengths(steps_ms):
    rows = (f"{t_ms},{n / 10},0\n" for n, t_ms in enumerate(np.cumsum([0, *steps_ms])))
    return [run.stop - run.start for run in decode("t_ms,x,y\n" + "".join(rows)).strokes()]


@given(
    strokes_ms=st.lists(st.integers(150, 900), min_size=2, max_size=6),
    period_ms=st.sampled_from([1, 2.5, 5, 7.5, 10]),
    lift_ms=st.integers(50, 400),
    jitter=st.sampled_from([0, 0.2]),
)
def test_short_lifts_show_on_an_even_clock(strokes_ms, period_ms, lift_ms, jitter):
    strokes = [round(stroke_ms / period_ms) for stroke_ms in strokes_ms]
    chance = np.random.default_rng(lift_ms)
    steps_ms = period_ms * (1 + chance.uniform(-jitter, jitter, sum(strokes) - 1))
    steps_ms[np.cumsum(strokes[:-1]) - 1] = lift_ms
    assert stroke_lengths(steps_ms) == strokes


@pytest.mark.parametrize(
    "steps_ms",
    [
        pytest.param([5] * 50 + [15] + [5] * 50, id="two lost samples"),
        pytest.param([5] * 50 + [80] + [0.1] * 15 + [5] * 50, id="a host that stalls"),
        pytest.param(([0] * 12 + [65]) * 9 + [0] * 12, id="clumps"),
        pytest.param(([17] * 20 + [33, 50, 83, 33]) * 5, id="slow points left out"),
    ],
)
def test_an_uneven_clock_makes_no_lift(steps_ms):
    assert stroke_lengths(steps_ms) == [len(steps_ms) + 1]


def test_a_short_silence_is_no_lift_in_a_file_that_has_hover():
    rows = (f"{n * 5 + 75 * (n > 20)},{n},0,{int(n < 40)}\n" for n in range(50))
    assert decode("t_ms,x,y,p\n" + "".join(rows)).strokes() == [slice(0, 40)]


def test_down_outranks_pressure_and_gaps():
    signature = decode("t,x,y,pressure,pen_down\n0,0,0,1,FALSE\n0.01,1,0,0,TRUE\n0.2,2,0,1,1\n")
    assert signature.down.tolist() == [False, True, True]


def test_a_pressure_column_of_zeros_means_no_sensor():
    signature = decode("t,x,y,pressure\n0,0,0,0\n0.01,1,0,0\n")
    assert signature.pressure is None
    assert signature.down.all()


def test_a_clock_that_jitters_back_stands_still():
    signature = decode("t,x,y\n0,0,0\n0.01,1,0\n0.002,2,0\n0.012,3,0\n")
    assert np.allclose(signature.t_s, [0, 0.01, 0.01, 0.02])
