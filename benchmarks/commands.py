"""Times each command that works on signature files, from process start to exit."""

import subprocess
import sys
import time
from pathlib import Path

import paraph
from benchmarks.samples import Sample
from tests.rig.processes import PARAPH

ROUNDS = 3


def time_commands(folder: Path, sample: Sample) -> dict[str, float]:
    """Return each command's fastest time over a few runs, in seconds."""
    *references, questioned = names = [f"{number}.csv" for number in range(6)]
    for name, signature in zip(names, [*sample.references, sample.questioned[0]], strict=True):
        paraph.write(folder / name, signature)
    against = [f"--against={name}" for name in references]
    commands = {
        "--help": ["--help"],
        "convert": ["convert", questioned, "converted.json"],
        "enrol": ["enrol", "--template", "template", *references],
        "verify": ["verify", "--template", "template", questioned],
        "stability": ["stability", *against, questioned],
        "plot": ["plot", "--output", "plot.png", questioned],
    }
    timings = {
        f"`paraph {name}`": _least_s([*PARAPH, *arguments], folder)
        for name, arguments in commands.items()
    }
    return timings | {"Importing numpy": _least_s([sys.executable, "-c", "import numpy"], folder)}


def _least_s(command: list[str], folder: Path) -> float:
    runs_s = []
    for _ in range(ROUNDS):
        start_s = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        runs_s.append(time.perf_counter() - start_s)
    return min(runs_s)
