"""Measures every trial once with the daemon's code, so that fitting can be repeated cheaply."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import combinations
from pathlib import Path

import numpy as np

from paraph.errors import InputError
from paraph.evaluation.calibration.scenarios import FIELD, Scenario, Transform
from paraph.evaluation.manifest import Entry, Writer, by_writer, read_manifest
from paraph.evaluation.parallel import map_in_parallel
from paraph.evaluation.protocols import Kind
from paraph.models.conditioning import Trace, trace_of
from paraph.models.enrolment import enrol
from paraph.models.hmm.cohort import Cohort, score_trace
from paraph.models.ink import Ink, ink_of
from paraph.models.policy import Engine
from paraph.models.signature import Channel, Floats, Signature
from paraph.models.template import Template
from paraph.models.verifier import take_measures
from paraph.simulator.mishaps import retimed

Channels = frozenset[Channel]


@dataclass(frozen=True)
class Corpus:
    name: str
    writers: Sequence[Writer]


@dataclass(frozen=True, eq=False)
class Batch:
    """One writer's trials of one kind in one scenario, in capture order."""

    corpus: str
    writer: int  # the writer's index in the corpus
    scenario: str
    kind: Kind
    engine: Engine
    channels: Channels
    count: int
    measures: dict[str, Floats]  # empty for trials that could not be measured


def read_corpora(manifests: Sequence[Path]) -> list[Corpus]:
    """Read the corpora. Each is named after its folder, or its whole path if folder names repeat.

    Every file is read once now, so that a missing file stops the calibration instead of skewing it.
    """
    paths = list(dict.fromkeys(path.resolve() for path in manifests))
    names = [path.parent.name for path in paths]
    names = names if len(set(names)) == len(names) else list(map(str, paths))
    corpora = []
    for name, path in sorted(zip(names, paths, strict=True)):
        entries = read_manifest(path)
        for entry in entries:
            entry.read()
        corpora.append(Corpus(name, by_writer(entries)))
    return corpora


def measure_corpora(
    corpora: Sequence[Corpus], scenarios: Sequence[Scenario], cohort: Cohort
) -> list[Batch]:
    writers = [(corpus, place) for corpus in corpora for place in range(len(corpus.writers))]
    measured = map_in_parallel(
        lambda pair: list(_measure_writer(scenarios, cohort, *pair)), writers, "Measuring writers"
    )
    return [batch for batches in measured for batch in batches]


def _measure_writer(
    scenarios: Sequence[Scenario], cohort: Cohort, corpus: Corpus, place: int
) -> Iterator[Batch]:
    writer = corpus.writers[place]
    others = [*corpus.writers[place + 1 :], *corpus.writers[:place]]
    random_forgeries = [other.genuine[0] for other in others if other.genuine]
    read = cache(Entry.read)

    def transformed(entry: Entry, changes: Iterable[Transform]) -> Signature:
        return reduce(lambda signature, change: change(signature), changes, read(entry))

    @cache
    def enrolled(references: tuple[Entry, ...], changes: tuple[Transform, ...]) -> Template | None:
        with suppress(InputError):
            return enrol([transformed(entry, changes) for entry in references])
        return None

    for scenario in scenarios:
        references, genuine = scenario.split(writer.genuine)
        if not references:
            continue
        odd = random_forgeries[: scenario.odd_reference]
        template = enrolled((*references, *odd), scenario.enrolled_on)
        usual_s = float(np.median([read(entry).duration_s for entry in references]))
        tried = {
            Kind.GENUINE: genuine,
            Kind.SKILLED: writer.forgeries,
            Kind.RANDOM: random_forgeries[: scenario.random_forgeries],
        }
        for kind, entries in tried.items():
            changes = scenario.verified_on + scenario.signed_with * (kind is Kind.GENUINE)
            if scenario.paced_forgeries and kind is Kind.SKILLED:
                changes += (partial(_lasting, usual_s),)
            inks: list[Ink | None] = [None] * len(entries)
            for index, entry in enumerate(entries):
                with suppress(InputError):
                    inks[index] = ink_of(transformed(entry, changes))
            with_hmm = scenario is FIELD and kind is not Kind.RANDOM
            for (engine, shared), held in _measure_trials(template, inks, cohort, with_hmm).items():
                columns = {name: np.array([row[name] for row in held]) for name in held[0]}
                yield Batch(
                    corpus=corpus.name,
                    writer=place,
                    scenario=scenario.name,
                    kind=kind,
                    engine=engine,
                    channels=shared or frozenset(),
                    count=len(held),
                    measures=columns,
                )


def _measure_trials(
    template: Template | None, inks: Sequence[Ink | None], cohort: Cohort, with_hmm: bool
) -> dict[tuple[Engine, Channels | None], list[dict[str, float]]]:
    rows = defaultdict[tuple[Engine, Channels | None], list[dict[str, float]]](list)
    for ink in inks:
        if template is None or ink is None:
            rows[Engine.FUSED, None].append({})
            continue
        measures = take_measures(template, ink, cohort, Engine.FUSED)
        rows[Engine.FUSED, measures.channels].append(measures.values)
        if with_hmm:
            for channels, scores in _hmm_scores_by_channels(template, trace_of(ink), cohort):
                rows[Engine.HMM, channels].append(scores)
    return rows


def _lasting(duration_s: float, signature: Signature) -> Signature:
    return retimed(signature, duration_s / (signature.duration_s or duration_s))


def _hmm_scores_by_channels(
    template: Template, trace: Trace, cohort: Cohort
) -> Iterator[tuple[Channels, dict[str, float]]]:
    """Score every subset of channels. A pad may lack any, and that changes the score's scale."""
    shared = sorted(template.channels.intersection(trace.channels))
    for size in range(len(shared) + 1):
        for channels in map(frozenset, combinations(shared, size)):
            yield channels, score_trace(template.hmm, trace, cohort, channels).by_name()
