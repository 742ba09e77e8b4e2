"""What does a mishap at the counter do to the answer?

Each writer enrols through a simulated pad and the real daemon, on a simulated clock. Some of their
other signatures and forgeries are then played without a mishap, and with each. No `finish` is sent.

    python -m benchmarks.mishaps $PARAPH_DATA/{mcyt,svc2004-task?,susig-visual}/manifest.csv
"""

import random
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Annotated

import typer

from paraph.drivers.capture.earlier_ink import QUIET_S
from paraph.evaluation.manifest import Entry, Writer, by_writer, read_manifest
from paraph.evaluation.parallel import map_in_parallel
from paraph.models.signature import Signature
from paraph.models.template import decode_template
from paraph.simulator.faults import NO_FAULTS, Faults
from tests.daemon.box import Box
from tests.daemon.counter import Counter

NONE, STRANGER = "None", "Another writer's whole signature"
MISHAPS: dict[str, Callable[[random.Random], Faults]] = {
    NONE: lambda _: NO_FAULTS,
    "Pause of 1 to 4 s at any lift": lambda chance: Faults(
        pause_s=chance.uniform(1, 4), at_share=chance.random()
    ),
    "Pause of 4 s at the last lift": lambda _: Faults(pause_s=4, at_share=1),
    "Walks away after 30 to 60 %": lambda chance: Faults(stop_share=chance.uniform(0.3, 0.6)),
    "Scratch of 4 mm": lambda _: Faults(stop_after_mm=4),
    "Box stalls for 1 to 3 s": lambda chance: Faults(
        stall_s=chance.uniform(1, 3), at_share=chance.random()
    ),
    "Stuck tip": lambda _: Faults(stuck_tip=0.004),
    "8 % pressure in the air": lambda _: Faults(air_pressure=0.08),
    "Twice the declared pressure": lambda _: Faults(pressure_gain=2),
}


@dataclass(frozen=True)
class Attempt:
    mishap: str
    genuine: bool
    ending: str  # This is the reason for no decision, or else the outcome.
    usual_ending: str  # The same signature ends so without a mishap.
    wait_s: float
    leaked: bool  # Its ink reached a request that was sent as soon as it had its answer.


@dataclass(frozen=True)
class WriterResult:
    attempts: list[Attempt]
    enrolled_whole: bool  # Pauses during the enrolment left the references as they were.


def play(counter: Counter, signature: Signature, faults: Faults) -> tuple[str, float, bool]:
    """Return how a verification ends, how long that took, and whether its ink leaked."""
    box = counter.box
    with box.store.transaction():  # Each signature comes many times, and must not be a replay.
        box.store.query("DELETE FROM fingerprints")
        box.store.query("UPDATE customers SET rejections = 0, incompletes = 0")
    box.answers.clear()
    box.progress.clear()
    answer = counter.verify(signature, faults, timeout_s=200)
    wait_s, leaked = box.clock.mono() - (counter.last_contact_mono or 0), False
    if counter.writing:
        later = counter.ask()
        counter.wait(until=lambda: not counter.writing)
        leaked = "signing" in counter.steps(later)
        box.send("cancel", target=later)
    box.clock.advance(QUIET_S)
    decided = answer["outcome"] != "no_decision"
    return answer["outcome" if decided else "reason"], wait_s, leaked


def enrol(counter: Counter, writer: Writer, customer: str, faults: Faults) -> list[int]:
    """Return the ink of each reference in millimetres, or nothing if the enrolment fails."""
    if counter.enrol(map(Entry.read, writer.genuine), faults, customer)["outcome"] != "done":
        return []
    customers = counter.box.store.customers
    template = decode_template(customers.template(customers.require(customer)))
    return [round(reference.ink_mm) for reference in template.references]


def measure(pair: tuple[Writer, Writer], model: str, each: int) -> WriterResult | None:
    writer, stranger = pair
    chance, attempts = random.Random(writer.name), []
    with tempfile.TemporaryDirectory() as folder:
        counter = Counter(Box(Path(folder)), model)
        # Preparing the same template for every request would take a third of the time.
        counter.box.controller.handlers.verify.forget = lambda: None
        if not (references := enrol(counter, writer, "alice", NO_FAULTS)):
            return None
        unused = writer.genuine[sum(one["step"] == "waiting" for one in counter.box.progress) :]
        paused = enrol(counter, writer, "paused", Faults(pause_s=4, at_share=chance.random()))
        for entries in (unused, writer.forgeries):
            for entry in chance.sample(entries, min(each, len(entries))):
                signature, usual = entry.read(), ""
                for mishap, make_faults in MISHAPS.items():
                    ending, wait_s, leaked = play(counter, signature, make_faults(chance))
                    usual = usual or ending
                    attempts.append(Attempt(mishap, entry.genuine, ending, usual, wait_s, leaked))
        for entry in stranger.genuine[:each]:
            ending, wait_s, leaked = play(counter, entry.read(), NO_FAULTS)
            attempts.append(Attempt(STRANGER, False, ending, ending, wait_s, leaked))
    return WriterResult(attempts, paused == references)


def share(attempts: Sequence[Attempt], *endings: str) -> str:
    hits = [attempt.ending in endings for attempt in attempts]
    return f"{100 * mean(hits):.1f} %" if hits else ""


def report(name: str, results: Sequence[WriterResult | None]) -> None:
    enrolled = [result for result in results if result]
    attempts = [attempt for result in enrolled for attempt in result.attempts]
    print(f"\n{name}: {len(enrolled)} of {len(results)} writers enrolled", end=", ")
    print(f"{sum(result.enrolled_whole for result in enrolled)} of them as well with pauses\n")
    columns = "Genuine: accepted | rejected | no decision | Others: accepted | rejected"
    print(f"| Mishap | {columns} | Same answer | Leaks |\n{'| --- ' * 8}|")
    for mishap in [*MISHAPS, STRANGER]:
        rows = [attempt for attempt in attempts if attempt.mishap == mishap]
        own, others = ([one for one in rows if one.genuine == kind] for kind in (True, False))
        faults = {attempt.ending for attempt in own} - {"accepted", "rejected"}
        cells = [
            *(share(own, *endings) for endings in (["accepted"], ["rejected"], faults)),
            *(share(others, ending) for ending in ("accepted", "rejected")),
            f"{100 * mean(one.ending == one.usual_ending for one in rows):.1f} %",
            str(sum(one.leaked for one in rows)),
        ]
        print(f"| {mishap} | {' | '.join(cells)} |")
    plain = [attempt for attempt in attempts if attempt.mishap == NONE and attempt.genuine]
    waits_s = [attempt.wait_s for attempt in plain]
    print(
        f"\nOf {len(plain)} genuine signatures without a mishap, "
        f"{share(plain, 'incomplete', 'pen_faulty')} end as incomplete or pen_faulty. "
        f"The median wait is {median(waits_s):.2f} s, and "
        f"{100 * mean(wait_s <= 1 for wait_s in waits_s):.0f} % wait at most 1 s."
    )


def main(
    manifests: list[Path],
    pad: Annotated[str, typer.Option(help="The pad model.")] = "hid-pen",
    each: Annotated[int, typer.Option(min=1, help="Signatures of each kind, a writer.")] = 2,
    every: Annotated[int, typer.Option(min=1, help="Take only every nth writer.")] = 1,
) -> None:
    """Print a table for each corpus, and one for all."""
    everyone: list[WriterResult | None] = []
    for manifest in manifests:
        name, writers = manifest.parent.name, by_writer(read_manifest(manifest))
        pairs = list(zip(writers, writers[1:] + writers[:1], strict=True))[::every]
        results = map_in_parallel(partial(measure, model=pad, each=each), pairs, name)
        report(name, results)
        everyone += results
    report("All", everyone)


if __name__ == "__main__":
    typer.run(main)
