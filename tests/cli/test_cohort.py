from paraph.drivers.formats.model_files import read_cohort
from tests.evaluation.corpus import write_corpus


def test_a_synthetic_cohort_depends_only_on_its_seed(invoke, tmp_path):
    def build(seed):
        arguments = ["--output", tmp_path / "cohort", "--signers", 2, "--seed", seed, "--json"]
        [answer] = invoke("cohort", *arguments).objects
        assert read_cohort(tmp_path / "cohort").version == answer["cohort"]
        return answer["cohort"]

    assert build(0) == build(0) != build(1)


def test_a_manifest_gives_one_model_a_writer_and_a_bad_file_is_named(invoke, tmp_path):
    manifest = write_corpus(tmp_path, [1, 2, 3], genuine=2, forgeries=0)
    result = invoke("cohort", manifest, "--output", tmp_path / "cohort")
    assert "paraph calibrate" in result.out
    (tmp_path / "2-g1.csv").write_text("t,x,y\n0,1,1\n")
    refused = invoke("cohort", manifest, "--output", tmp_path / "cohort")
    assert refused.code == 2
    assert "2-g1.csv: " in refused.err
    assert len(read_cohort(tmp_path / "cohort").models) == 3
