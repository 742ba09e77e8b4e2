"""Prints the tables of docs/performance.md."""

import logging
import tempfile
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

import paraph
from benchmarks.commands import time_commands
from benchmarks.computing import Timing, time_deciding, time_learning
from benchmarks.enduring import measure_crowd, measure_soak
from benchmarks.samples import Sample, choose_samples
from benchmarks.serving import measure_footprint, time_sales
from paraph.evaluation.manifest import by_writer, read_manifest
from paraph.models.policy import DEFAULT_REFERENCES
from paraph.models.template import encode_template

ANSWERS = {"short": 7, "usual": 7, "long": 2}  # answers to time; each is signed in real time


class Part(StrEnum):
    MODELS = "models"
    COMMANDS = "commands"
    DAEMON = "daemon"
    ENDURANCE = "endurance"


def main(
    manifest: Annotated[Path | None, typer.Argument(help="Real signatures to use.")] = None,
    only: Annotated[list[Part] | None, typer.Option(help="Just these parts.")] = None,
) -> None:
    """Measure paraph beside stock hmmlearn, on one thread. Takes about ten minutes on a PC."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    parts, samples = only or list(Part), choose_samples(manifest)
    usual = samples[1]
    headings = [
        f"{each.name}, {median(one.duration_s for one in each.questioned):.1f} s"
        for each in samples
    ]
    print(f"Signatures: {manifest.parent.name if manifest else 'synthetic'}")
    with tempfile.TemporaryDirectory(prefix="paraph-bench-") as scratch:

        def folder() -> Path:
            return Path(tempfile.mkdtemp(dir=scratch))

        if Part.ENDURANCE in parts:  # this runs first, as memory freed by other parts hides leaks
            figures = measure_soak(folder(), 10_000) | _template_size(manifest, usual)
            for customers in (10, 100_000):
                figures |= measure_crowd(folder(), usual, customers)
            _table(["Over time", "Measured"], figures.items())
        if Part.MODELS in parts:
            _compare(headings, "51 stock `decode` calls", map(time_deciding, samples))
            _compare(headings, "One stock `fit`", map(time_learning, samples))
        if Part.COMMANDS in parts:
            timed = [time_commands(folder(), sample) for sample in samples]
            rows = [[name, *(f"{own[name]:.2f} s" for own in timed)] for name in timed[0]]
            _table(["Command", *headings], rows)
        if Part.DAEMON in parts:
            answers = (time_sales(folder(), each, ANSWERS[each.name]) for each in samples)
            _compare(headings, "51 stock `decode` calls", answers)
            _table(["The daemon", "Measured"], measure_footprint(folder(), usual).items())


def _template_size(manifest: Path | None, usual: Sample) -> dict[str, str]:
    enrolments = [usual.references]
    if manifest:
        writers = by_writer(read_manifest(manifest))
        enrolments = [[e.read() for e in each.genuine[:DEFAULT_REFERENCES]] for each in writers]
    sizes = (len(encode_template(paraph.enrol(each, force=True))) for each in enrolments)
    return {"The median template": f"{median(sizes) / 1000:.0f} KB"}


def _compare(headings: Sequence[str], stock: str, by_sample: Iterable[dict[str, Timing]]) -> None:
    columns = list(by_sample)
    rows = [[stock, *(_ms(next(iter(own.values())).stock_s) for own in columns)]]
    for name in columns[0]:
        timings = (own[name] for own in columns)
        rows.append([name, *(f"{_ms(t.ours_s)}, {t.stock_s / t.ours_s:.1f}×" for t in timings)])
    _table(["Time, and how many times faster", *headings], rows)


def _ms(time_s: float) -> str:
    return f"{time_s * 1e3:.{1 if time_s < 0.02 else 0}f} ms"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = (f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])
    print("", *lines, sep="\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
