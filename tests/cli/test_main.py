import os
import subprocess
import sys
from pathlib import Path

import pytest

import paraph
from paraph.simulator.signers import Signer


@pytest.fixture
def stability(tmp_path):
    paths = [tmp_path / "1.csv", tmp_path / "2.csv"]
    for attempt, path in enumerate(paths):
        paraph.write(path, Signer(1).sign(attempt))

    def run(stdout, **variables):
        command = [sys.executable, "-m", "paraph.cli", "stability", *paths]
        env = os.environ | {"PYTHONUNBUFFERED": ""} | variables
        return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=env)

    return run


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "--bogus"], "--bogus"),
        (["verify", "a.csv"], "--template"),
        (["verify", "--template", "t", "--engine", "best", "a.csv"], "'fused'"),
        (["verfy"], "verfy"),
    ],
)
def test_wrong_usage_gets_one_line_with_cause_and_remedy(invoke, arguments, cause):
    result = invoke(*arguments)
    [line] = result.err.splitlines()
    assert (result.code, result.out) == (2, "")
    assert cause in line
    assert "--help" in line


@pytest.mark.parametrize(("arguments", "code"), [([], 2), (["--help"], 0)])
def test_the_help_lists_the_commands(invoke, arguments, code):
    result = invoke(*arguments)
    assert (result.code, result.err) == (code, "")
    assert "calibrate" in result.out


def test_a_full_disk_under_the_output_gets_one_line(stability):
    with Path("/dev/full").open("w") as full:
        result = stability(full)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "No space left" in line


def test_a_closed_pipe_ends_it_quietly(stability):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        result = stability(pipe)
    assert (result.returncode, result.stderr) == (1, "")


def test_a_terminal_that_lacks_a_character_still_gets_the_result(stability):
    result = stability(subprocess.PIPE, PYTHONIOENCODING="latin-1")
    assert (result.returncode, result.stdout.count("stability 0.")) == (0, 2)
