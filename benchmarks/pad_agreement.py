"""Does a signature get the same decision through a pad as it does from its file?

Each writer enrols with five signatures, once from the files and once through each model's encoder
and decoder. The writer's other signatures and their forgeries are then judged both ways.

    python benchmarks/pad_agreement.py $PARAPH_DATA/{mcyt,svc2004-task?,susig-visual}/manifest.csv
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from paraph.drivers.capture.collector import CaptureFault
from paraph.drivers.catalogue.profiles import PROFILES
from paraph.errors import InputError
from paraph.evaluation.manifest import Writer, by_writer, read_manifest
from paraph.evaluation.parallel import map_in_parallel
from paraph.models.enrolment import enrol
from paraph.models.policy import DEFAULT_REFERENCES
from paraph.models.signature import Signature
from paraph.models.verifier import Verifier
from paraph.simulator.bench import through_pad

TARGET = 0.98

Decision = bool | None  # None for no decision


def decisions(
    verifier: Verifier,
    signatures: list[Signature],
    capture: Callable[[Signature], Signature | CaptureFault],
) -> list[Decision]:
    """Enrol with the first few signatures, and return the decision on each of the rest."""
    captured = [capture(signature) for signature in signatures]
    template = enrol([one for one in captured[:DEFAULT_REFERENCES] if isinstance(one, Signature)])

    def decide(one: Signature | CaptureFault) -> Decision:
        try:
            return verifier.verify(template, one).accepted if isinstance(one, Signature) else None
        except InputError:
            return None

    return [decide(one) for one in captured[DEFAULT_REFERENCES:]]


def compare(writer: Writer, models: list[str]) -> Counter[tuple[str, bool]]:
    """Count each model's decisions, keyed by whether they agree with those from the files."""
    verifier = Verifier()
    signatures = [entry.read() for entry in writer.genuine + writer.forgeries]
    expected = decisions(verifier, signatures, lambda signature: signature)
    same: Counter[tuple[str, bool]] = Counter()
    for model in models:
        played = decisions(verifier, signatures, partial(through_pad, model))
        same.update((model, one == other) for one, other in zip(played, expected, strict=True))
    return same


def share(same: Counter[tuple[str, bool]], model: str) -> float:
    return same[model, True] / (same[model, True] + same[model, False])


def main(
    manifests: list[Path],
    pad: Annotated[list[str] | None, typer.Option(help="Only these models.")] = None,
    every: Annotated[int, typer.Option(min=1, help="Take only every nth writer.")] = 1,
) -> None:
    """Print the share of equal decisions. Exits 1 if a model's total is under 98 %."""
    models = pad or list(PROFILES)
    columns: dict[str, Counter[tuple[str, bool]]] = {}
    for manifest in manifests:
        name, writers = manifest.parent.name, by_writer(read_manifest(manifest))[::every]
        counts = map_in_parallel(partial(compare, models=models), writers, name)
        columns[name] = sum(counts, Counter())
    total: Counter[tuple[str, bool]] = sum(columns.values(), Counter())
    columns[f"All {total.total() // len(models)}"] = total
    print("| Model |", " | ".join(columns), "|")
    print("| --- " * (len(columns) + 1) + "|")
    for model in models:
        shares = (f"{100 * share(column, model):.1f} %" for column in columns.values())
        print(f"| `{model}` |", " | ".join(shares), "|")
    raise typer.Exit(any(share(total, model) < TARGET for model in models))


if __name__ == "__main__":
    typer.run(main)
