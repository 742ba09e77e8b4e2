"""Counts the instructions of a decision and an enrolment, as a basis for guessing at a Pi's times.

Needs valgrind and an x86-64 machine. Vectors are held to 128 bits, the width of a Pi's.

    python -m benchmarks.instructions [MANIFEST]
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import paraph
from benchmarks.samples import choose_samples

RUNS = {"decision": 20, "enrolment": 3}


def main(
    manifest: Annotated[Path | None, typer.Argument()] = None,
    work: Annotated[str, typer.Option(hidden=True)] = "",
) -> None:
    if work:
        _work(manifest, work)
        return
    idle = _count(manifest, "nothing")
    for name, runs in RUNS.items():
        print(
            f"One {name}: {(_count(manifest, name) - idle) / runs / 1e6:.0f} million instructions"
        )


def _work(manifest: Path | None, name: str) -> None:
    usual = choose_samples(manifest)[1]
    template = paraph.enrol(usual.references)
    paraph.verify(template, usual.questioned[0])
    for _ in range(RUNS.get(name, 0)):
        if name == "decision":
            paraph.verify(template, usual.questioned[0])
        else:
            paraph.enrol(usual.references)


def _count(manifest: Path | None, work: str) -> int:
    wide = np.show_config("dicts")["SIMD Extensions"]["found"]
    narrow = {"NPY_DISABLE_CPU_FEATURES": " ".join(wide), "OPENBLAS_CORETYPE": "Nehalem"}
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    command = [*counter, sys.executable, "-m", "benchmarks.instructions", "--work", work]
    command += [str(manifest)] if manifest else []
    env = os.environ | narrow | {"PYTHONHASHSEED": "0"}
    log = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr
    return int(re.findall(r"I +refs: +([\d,]+)", log)[-1].replace(",", ""))


if __name__ == "__main__":
    typer.run(main)
