import os

import pytest

from paraph.errors import InputError, ParaphError
from paraph.evaluation.parallel import map_in_parallel


def test_results_come_in_order_from_other_processes_with_progress(capsys):
    results = map_in_parallel(lambda n: (n * n, os.getpid()), range(10), "Squaring")
    assert [square for square, _ in results] == [n * n for n in range(10)]
    assert os.getpid() not in {pid for _, pid in results}
    assert capsys.readouterr().err.endswith("Squaring: 10/10\n")


def test_a_workers_error_keeps_its_code():
    def refuse(_):
        raise InputError("bad_file", "no good")

    with pytest.raises(InputError, match="no good") as raised:
        map_in_parallel(refuse, [1], "Refusing")
    assert raised.value.code == "bad_file"


def test_a_worker_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(ParaphError, match="worker was killed"):
        map_in_parallel(os._exit, [1], "Dying")
