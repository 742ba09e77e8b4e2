import pytest

import paraph
from tests.evaluation.corpus import write_corpus


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_corpus(tmp_path_factory.mktemp("signatures"), [1, 2], 6, 0).parent
    paraph.save_template(folder / "template", paraph.enrol(references(folder)))
    (folder / "dot.csv").write_text("t,x,y\n0,1,1\n0.01,1,1\n")
    return folder


def references(folder):
    return [folder / f"1-g{n}.csv" for n in range(5)]


def test_enrol_writes_a_private_template_and_may_replace_it(invoke, folder, tmp_path):
    path = tmp_path / "template"
    path.write_text("a damaged template")
    for count in (5, 3):
        [answer] = invoke(
            "enrol", "--template", path, "--json", *references(folder)[:count]
        ).objects
        assert answer["references"] == len(paraph.load_template(path).references) == count
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_gate_names_a_copy_and_force_skips_it(invoke, folder, tmp_path):
    arguments = ["--template", tmp_path / "template", *references(folder), folder / "1-g3.csv"]
    refused = invoke("enrol", *arguments)
    assert refused.code == 2
    assert "1-g3.csv" in refused.err
    assert not list(tmp_path.iterdir())
    assert invoke("enrol", "--force", *arguments).code == 0


def test_the_gate_names_another_persons_signature(invoke, folder, tmp_path):
    result = invoke("enrol", "--template", tmp_path / "t", folder / "2-g0.csv", *references(folder))
    assert result.code == 2
    assert "2-g0.csv: it is unlike the others" in result.err


def test_a_forgotten_template_name_does_not_cost_a_signature(invoke, folder):
    before = references(folder)[0].read_bytes()
    result = invoke("enrol", "--template", *references(folder))
    assert result.code == 2
    assert "not replaced" in result.err
    assert references(folder)[0].read_bytes() == before


@pytest.mark.parametrize("engine", paraph.Engine)
def test_verify_accepts_and_rejects_and_both_are_a_success(invoke, folder, engine):
    paths = [folder / name for name in ("1-g5.csv", "2-g5.csv", "1-g0.csv")]
    result = invoke(
        "verify", "--template", folder / "template", "--engine", engine, "--json", *paths
    )
    assert result.code == 0
    assert [line["path"] for line in result.objects] == list(map(str, paths))
    assert [(line["outcome"], line["reason"]) for line in result.objects] == [
        ("accepted", None),
        ("rejected", "mismatch"),
        ("rejected", "replay"),
    ]


def test_bad_files_get_no_decision_and_the_others_keep_theirs(invoke, folder):
    paths = [folder / name for name in ("gone.csv", "dot.csv", "1-g5.csv")]
    result = invoke("verify", "--template", folder / "template", "--json", *paths)
    assert (result.code, result.err.count("\n")) == (2, 2)
    assert [(line["outcome"], line["reason"]) for line in result.objects] == [
        ("no_decision", "file_error"),
        ("no_decision", "too_little_ink"),
        ("accepted", None),
    ]


def test_the_strict_policy_raises_the_threshold(invoke, folder):
    arguments = ["verify", "--template", folder / "template", "--json", folder / "1-g5.csv"]
    [standard], [strict] = (
        invoke(*arguments).objects,
        invoke(*arguments, "--policy", "strict").objects,
    )
    assert strict["score"] == standard["score"]
    assert strict["threshold"] > standard["threshold"]


@pytest.mark.parametrize("option", ["--template", "--cohort", "--calibration"])
def test_a_file_of_the_wrong_kind_is_named(invoke, folder, option):
    wrong = folder / "dot.csv"
    result = invoke("verify", "--template", folder / "template", option, wrong, wrong)
    assert (result.code, result.out) == (2, "")
    assert f"dot.csv: this is not a paraph {option[2:]}" in result.err
