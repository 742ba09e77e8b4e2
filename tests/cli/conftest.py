"""Running a command in the test's own process, which saves importing everything again."""

import json
from dataclasses import dataclass

import pytest

from paraph.cli.main import main


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]


@pytest.fixture
def invoke(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["paraph", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Result(stopped.value.code, *capsys.readouterr())

    return run
