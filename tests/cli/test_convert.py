import pytest

from paraph.drivers.formats import read_signature, write_signature
from paraph.simulator.signers import Signer


def test_a_signature_survives_every_written_format(invoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original = Signer(1).sign(0)
    write_signature("a.csv", original)
    assert invoke("convert", "a.csv", "b.bin", "--to", "iso").code == 0
    assert invoke("convert", "b.bin", "c.json", "--format", "iso").code == 0
    assert invoke("convert", "c.json", "d.csv").code == 0
    converted = read_signature("d.csv")
    assert converted.ink_mm == pytest.approx(original.ink_mm, rel=0.002)
    assert converted.duration_s == pytest.approx(original.duration_s)


def test_bad_input_is_one_line_and_leaves_the_target_alone(invoke, tmp_path):
    (tmp_path / "ms.csv").write_text("t,x,y\n0,0,0\n10,1,1\n")
    (tmp_path / "out.csv").write_text("kept")
    result = invoke("convert", tmp_path / "ms.csv", tmp_path / "out.csv")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "ms.csv: t must be in seconds" in result.err
    assert (tmp_path / "out.csv").read_text() == "kept"
