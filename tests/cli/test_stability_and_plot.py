import json
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from paraph.cli.main import main
from paraph.drivers.formats import write_signature
from paraph.simulator.signers import Signer

REFERENCES = ["0-0.csv", "0-1.csv", "0-2.csv"]
AGAINST = [word for name in REFERENCES for word in ("--against", name)]


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["path,writer,label"]
    for seed in range(2):
        for attempt in range(4):
            write_signature(f"{seed}-{attempt}.csv", Signer(seed).sign(attempt))
            rows.append(f"{seed}-{attempt}.csv,w{seed},genuine")
        write_signature(f"{seed}-forged.csv", Signer(seed).forge(0))
        rows.append(f"{seed}-forged.csv,w{seed},forgery")
    Path("dot.csv").write_text("t,x,y\n0,1,1\n0.01,1,1\n")
    Path("manifest.csv").write_text("\n".join([*rows, "dot.csv,w1,genuine"]))


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["paraph", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return run


def objects(printed):
    return [json.loads(line) for line in printed.out.splitlines()]


def test_against_references_a_forgery_is_less_stable(run):
    genuine, forged = objects(run("stability", "--json", *AGAINST, "./0-3.csv", "0-forged.csv"))
    assert list(genuine) == ["path", "strokes", "snr_db", "global", "local"]
    assert genuine["path"] == "./0-3.csv"
    assert len(genuine["local"]) == genuine["strokes"] < forged["strokes"]
    assert genuine["global"] == pytest.approx(np.mean(genuine["local"]))
    assert genuine["global"] > forged["global"] + 0.3


def test_without_references_each_file_meets_the_others(run):
    among = objects(run("stability", "--json", "0-3.csv", *REFERENCES))
    assert among[:1] == objects(run("stability", "--json", *AGAINST, "0-3.csv"))


def test_a_lone_file_has_strokes_but_no_stability(run):
    [line] = objects(run("stability", "--json", "0-0.csv"))
    assert line["snr_db"] > 27
    assert (line["global"], line["local"]) == (None, None)
    assert "no other signature" in run("stability", "0-0.csv").out


def test_people_get_one_bar_a_stroke(run):
    words = run("stability", *REFERENCES).out.splitlines()[0].split()
    assert len(words[-1]) == int(words[1])


def test_an_unusable_file_is_named_and_costs_only_its_own_line(run):
    printed = run("stability", "--json", "0-0.csv", "dot.csv", "0-1.csv", status=2)
    first, dot, last = objects(printed)
    assert (dot["reason"], dot["global"]) == ("too_little_ink", None)
    assert "dot.csv" in printed.err
    assert [first, last] == objects(run("stability", "--json", "0-0.csv", "0-1.csv"))


def test_a_corpus_gets_figures_and_plots(run):
    printed = run("stability", "--manifest", "manifest.csv", "--report", "out", "--json")
    [summary] = objects(printed)
    assert summary == json.loads(Path("out/stability.json").read_text())
    assert summary["fit"]["genuine"]["signatures"] == 8
    assert len(summary["refused"]) == 1
    assert summary["stability"]["other_writer"]["signatures"] == 2
    for name in ("global-stability", "local-stability", "first-signature"):
        assert imread(f"out/{name}.png").std() > 0.02
    genuine = summary["stability"]["genuine"]["mean"]["value"]
    assert f"{genuine:.2f} (" in run("stability", "--manifest", "manifest.csv").out


@pytest.mark.parametrize("names", [["0-0.csv"], REFERENCES])
def test_a_corpus_needs_no_forgeries(run, names):
    Path("few.csv").write_text("path,writer,label\n" + "".join(f"{n},w,genuine\n" for n in names))
    printed = run("stability", "--manifest", "few.csv", "--report", "out")
    assert "Forgeries" not in printed.out
    assert ("Global stability" in printed.out) == (len(names) > 1)


def test_the_picture_has_a_row_a_file_and_is_private(run):
    run("plot", "0-0.csv")
    alone = imread("paraph-plot.png")
    run("plot", *AGAINST, "0-3.csv", "0-forged.csv", "-o", "pair.PNG")
    pair = imread("pair.PNG")
    assert len(pair) - len(alone) == 300
    assert Path("pair.PNG").stat().st_mode & 0o777 == 0o600

    def warm_share(ink):  # unstable strokes are orange
        coloured = ink[np.ptp(ink[..., :3], axis=2) > 0.4]
        return np.mean(coloured[:, 0] > coloured[:, 2])

    assert warm_share(pair[340:560, :430]) > warm_share(pair[40:250, :430]) + 0.3


def test_a_file_name_is_drawn_as_text(run):
    Path("0-0.csv").rename("$\\x$.csv")
    run("plot", "$\\x$.csv", "-o", "one.svg")
    assert "$\\x$.csv" in Path("one.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stability"], "name some signature files"),
        (["stability", "--manifest", "manifest.csv", "0-0.csv"], "give no others"),
        (["stability", "--report", "out", "0-0.csv"], "exactly one --manifest"),
        (["stability", "--against", "dot.csv", "0-0.csv"], "dot.csv: there is too little ink"),
        (["stability", *["0-0.csv"] * 2001], "over 4,000,000 pairs"),
        (
            ["stability", "--manifest", "manifest.csv", "--report", "dot.csv"],
            "dot.csv: File exists",
        ),
        (["plot", "0-0.csv", "-o", "0-1.csv"], ".png, .svg or .pdf"),
        (["plot", "0-0.csv", "-o", "nowhere/one.png"], "nowhere/one.png: No such file"),
        (["plot", "missing.csv"], "missing.csv: No such file"),
        (["plot", *["0-0.csv"] * 31], "at most 30"),
    ],
)
def test_wrong_usage_gets_one_line_with_the_cause(run, arguments, cause):
    printed = run(*arguments, status=2)
    [line] = printed.err.splitlines()
    assert cause in line
    assert not printed.out
