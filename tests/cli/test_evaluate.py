import csv
import json
import shutil

import msgspec
import pytest

import paraph
from paraph.evaluation.manifest import by_writer, read_manifest
from paraph.evaluation.provenance import writer_digests
from paraph.models.calibration import default_calibration, encode_calibration
from tests.evaluation.corpus import write_corpus


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), [1, 2], genuine=12, forgeries=4)


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("cohort"), [3, 4], genuine=3, forgeries=0)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_field_scores_each_trial_as_verify_does(invoke, manifest, tmp_path):
    [figures] = invoke("evaluate", manifest, "--json", "--scores", tmp_path / "s.csv").objects
    assert (figures["engine"], figures["writers_in_calibration"]) == ("fused", 0)
    assert figures["trials"] == {"genuine": 14, "skilled": 8, "random": 2}
    assert figures["eer"]["random"]["one_threshold"]["value"] == 0
    template = paraph.enrol(manifest.parent / f"1-g{n}.csv" for n in range(5))
    for row in rows_of(tmp_path / "s.csv")[:12]:
        verdict = paraph.verify(template, manifest.parent / row["path"])
        assert float(row["score"]) == pytest.approx(verdict.score, abs=1e-3)
        assert (row["writer"], row["accepted"]) == ("w1", str(verdict.accepted).lower())


def test_bad_files_stay_in_the_count(invoke, manifest, tmp_path):
    shutil.copytree(manifest.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "1-g7.csv").unlink()
    (tmp_path / "2-g3.csv").write_text("t,x,y\n0,1,1\n")
    result = invoke("evaluate", tmp_path / "manifest.csv", "--scores", tmp_path / "s.csv")
    assert result.code == 0
    assert "Failed to enrol: 1 writers. Failed to score: 13 trials." in result.out
    assert "1-g7.csv: No such file" in result.out
    assert "2-g3.csv: " in result.out
    scores = [row["score"] for row in rows_of(tmp_path / "s.csv")]
    assert (len(scores), scores.count("-inf")) == (24, 13)


def test_it_says_when_the_calibration_has_seen_the_writers(invoke, manifest, tmp_path):
    marks = writer_digests(by_writer(read_manifest(manifest))[1:])
    calibration = msgspec.structs.replace(default_calibration(), fitted_on=marks)
    (tmp_path / "c.json").write_bytes(encode_calibration(calibration))
    result = invoke("evaluate", manifest, "--calibration", tmp_path / "c.json")
    assert "fitted on 1 of these 2 writers" in result.out


def test_ortega2003_sets_table_1_beside_ours(invoke, manifest, strangers, tmp_path):
    arguments = ["--protocol", "ortega2003", "--cohort", strangers, "--report", tmp_path]
    result = invoke("evaluate", manifest, *arguments)
    assert all(figure in result.out for figure in ("4.83", "1.75", "1.21", "0.98", "0.56", "0.35"))
    figures = json.loads((tmp_path / "report.json").read_text())
    assert list(figures["table_1"]) == ["raw", "casual", "skilled"]
    assert figures["table_1"]["casual"] == figures["eer"]["skilled"]
    assert (figures["engine"], figures["false_rejects"]) == ("hmm", None)
    assert (tmp_path / "det.png").exists()


def test_each_cohort_gives_its_own_scores_and_no_decisions(invoke, manifest, strangers, tmp_path):
    invoke("cohort", strangers, "--output", tmp_path / "cohort")
    scores = []
    for cohort in ("none", "skilled", strangers, tmp_path / "cohort"):
        arguments = ["--protocol", "ortega2003", "--cohort", cohort, "--scores", tmp_path / "s.csv"]
        assert invoke("evaluate", manifest, *arguments).code == 0
        rows = rows_of(tmp_path / "s.csv")
        assert {row["accepted"] for row in rows} == {""}
        scores.append(tuple(row["score"] for row in rows))
    assert len(set(scores)) == 3
    assert scores[2] == scores[3]


def test_what_cannot_be_evaluated_is_refused_before_scoring(invoke, manifest, strangers):
    for arguments, cause in [
        ([strangers], "no writer has enough genuine signatures"),
        ([manifest, "--cohort", "none"], "--engine hmm"),
        ([manifest, "--cohort", "skilled", "--engine", "hmm"], "needs --protocol ortega2003"),
        ([manifest, "--cohort", manifest], "2 of its writers are also being evaluated"),
        ([manifest, "--scores", manifest], "name another file"),
        ([manifest, "--scores", manifest.parent / "absent/s.csv"], "No such file"),
    ]:
        result = invoke("evaluate", *arguments)
        assert (result.code, result.err.count("\n")) == (2, 1)
        assert cause in result.err
