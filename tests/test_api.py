import re
import subprocess
import sys
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import paraph
from paraph.models.threads import one_blas_thread
from paraph.simulator.signers import Signer

MANUAL = Path(__file__).parents[1] / "docs" / "python.md"


def test_importing_paraph_and_its_file_commands_loads_no_numerical_library():
    commands = ", ".join(f"paraph.cli.{n}" for n in ("enrol", "verify", "evaluate", "cohort"))
    code = f"import sys, paraph.cli.convert, {commands}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_public_name_resolves_and_is_in_the_manual():
    for name in paraph.__all__:
        assert getattr(paraph, name).__name__ == name
        assert f"`{name}" in MANUAL.read_text()


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for attempt, name in enumerate(["1", "2", "3", "4", "5", "today"]):
        paraph.write(f"{name}.csv", Signer(1).sign(attempt))
    names = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], names)
    assert names["verdict"].accepted
    forged = paraph.stability(Signer(1).forge(0), names["template"].references)
    assert names["steadiness"].overall > forged.overall


def test_enrol_names_a_refused_signature_by_its_place():
    with pytest.raises(paraph.InputError, match=r"^reference 3: ") as raised:
        paraph.enrol(map(Signer(1).sign, [0, 1, 0]))
    assert raised.value.code == "replay"


def test_a_lone_path_is_one_reference():
    with pytest.raises(paraph.InputError, match="3 to 10 signatures, not 1"):
        paraph.enrol("a.csv")


def test_a_signature_made_from_lists_keeps_every_channel():
    columns = Signer(1).sign(0).columns()
    made = paraph.Signature(**{name: values.tolist() for name, values in columns.items()})
    assert made.columns().keys() == columns.keys()


def test_blas_is_held_to_one_thread_and_then_given_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        with one_blas_thread():
            assert threads() == {1}
        paraph.stability(Signer(1).sign(0), [Signer(1).sign(1)])
        assert threads() == {2}
