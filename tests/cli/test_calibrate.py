import pytest

from tests.evaluation.corpus import write_corpus


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    folders = [tmp_path_factory.mktemp(name) for name in ("north", "south")]
    return [
        write_corpus(folder, range(first, first + 4), genuine=7, forgeries=2)
        for folder, first in zip(folders, (20, 30), strict=True)
    ]


def test_a_calibration_is_reproducible_and_makes_a_new_cohort_usable(invoke, manifests, tmp_path):
    cohort, first, second = (tmp_path / name for name in ("cohort", "1.json", "2.json"))
    assert invoke("cohort", "--signers", 3, "-o", cohort).code == 0
    assert invoke("evaluate", manifests[0], "--cohort", cohort).code == 2

    tables = invoke("calibrate", *manifests, "--cohort", cohort, "-o", first, "--report", tmp_path)
    again = invoke("calibrate", *manifests[::-1], "--cohort", cohort, "-o", second, "--json")
    assert first.read_bytes() == second.read_bytes()
    assert "Its pad left out" in tables.out
    assert (tmp_path / "det.png").stat().st_size
    [figures] = again.objects
    for rates in [*figures["writers_held_out"].values(), *figures["pads_held_out"].values()]:
        assert rates["skilled EER"]["value"] < 0.2

    used = invoke("evaluate", manifests[0], "--cohort", cohort, "--calibration", first)
    assert "fitted on 4 of these 4 writers" in used.out


def test_too_few_writers_are_refused_and_nothing_is_written(invoke, tmp_path):
    manifest = write_corpus(tmp_path, [1, 2], genuine=6, forgeries=1)
    result = invoke("calibrate", manifest, "-o", tmp_path / "calibration.json")
    assert result.code == 2
    assert "at least 4 writers" in result.err
    assert not (tmp_path / "calibration.json").exists()


def test_a_missing_file_is_named_before_anything_is_fitted(invoke, tmp_path):
    manifest = write_corpus(tmp_path, [1], genuine=2, forgeries=0)
    (tmp_path / "1-g1.csv").unlink()
    result = invoke("calibrate", manifest)
    assert result.code == 2
    assert "1-g1.csv" in result.err
