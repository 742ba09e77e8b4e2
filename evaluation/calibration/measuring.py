"""Measures every trial once with the daemon's code, so that fitting can be repeated cheaply."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations
from pathlib import Path

import numpy as np

from paraph.errors import InputError
from paraph.evaluation.calibration.scenarios import FIELD, Scenario, Transform
from paraph.evaluation.manifest import Entry, Writer, by_writer, read_manifest
from paraph.evaluation.parallel import map_in_parallel
from paraph.evaluation.protocols import Kind
from paraph.models.conditioning import Trace, condition
from paraph.models.enrolment import enrol
from paraph.models.hmm.cohort import Cohort, score_trace
from paraph.models.hmm.time_functions import Channel, channels_of
from paraph.models.policy import Engine
from paraph.models.signature import Floats, Signature
from paraph.models.template import Template
from paraph.models.verifier import take_measures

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

    for scenario in scenarios:
        references, genuine = scenario.split(writer.genuine)
        if not references:
            continue
        template = None
        with suppress(InputError):
            template = enrol([transformed(entry, scenario.enrolled_on) for entry in references])
        tried = {
            Kind.GENUINE: genuine,
            Kind.SKILLED: writer.forgeries,
            Kind.RANDOM: random_forgeries[: scenario.random_forgeries],
        }
        for kind, entries in tried.items():
            rows = defaultdict[tuple[Engine, Channels | None], list[dict[str, float]]](list)
            changes = scenario.verified_on + scenario.forged_with * (kind is Kind.SKILLED)
            for entry in entries:
                trace = None
                with suppress(InputError):
                    trace = condition(transformed(entry, changes))
                if template is None or trace is None:
                    rows[Engine.FUSED, None].append({})
                    continue
                measures = take_measures(template, trace, cohort, Engine.FUSED)
                rows[Engine.FUSED, measures.channels].append(measures.values)
                if scenario is FIELD and kind is not Kind.RANDOM:
                    for channels, scores in _hmm_scores_by_channels(template, trace, cohort):
                        rows[Engine.HMM, channels].append(scores)
            for (engine, shared), held in rows.items():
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


def _hmm_scores_by_channels(
    template: Template, trace: Trace, cohort: Cohort
) -> Iterator[tuple[Channels, dict[str, float]]]:
    """Score every subset of channels. A pad may lack any, and that changes the score's scale."""
    shared = sorted(template.channels & channels_of(trace))
    for size in range(len(shared) + 1):
        for channels in map(frozenset, combinations(shared, size)):
            yield channels, score_trace(template.hmm, trace, cohort, channels).by_name()
