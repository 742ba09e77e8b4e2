"""Chooses each writer's references and trials. This imports no numerical library."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from paraph.models.policy import DEFAULT_REFERENCES

if TYPE_CHECKING:
    from paraph.evaluation.manifest import Entry, Writer

# The paper uses three sets of five; we enrol with the first two of each.
ORTEGA_GENUINE = 15
ORTEGA_REFERENCES = (0, 1, 5, 6, 10, 11)
ORTEGA_FORGERS = 3


class EvaluationProtocol(StrEnum):
    FIELD = "field"
    ORTEGA2003 = "ortega2003"


class Kind(StrEnum):
    GENUINE = "genuine"
    SKILLED = "skilled"
    RANDOM = "random"


@dataclass(frozen=True)
class Trial:
    entry: Entry
    kind: Kind


@dataclass(frozen=True)
class Plan:
    """The references and trials of one writer."""

    writer: str
    references: tuple[Entry, ...]  # empty for a writer with too few genuine signatures
    trials: tuple[Trial, ...]
    spare_forgers: tuple[tuple[Entry, ...], ...] = ()  # these make the skilled cohort


def plan_trials(
    writers: Sequence[Writer], protocol: EvaluationProtocol = EvaluationProtocol.FIELD
) -> list[Plan]:
    if protocol is EvaluationProtocol.ORTEGA2003:
        return [_ortega2003(writer) for writer in writers]
    other_writers = [Trial(writer.genuine[0], Kind.RANDOM) for writer in writers if writer.genuine]
    return [_field(writer, other_writers) for writer in writers]


def _field(writer: Writer, other_writers: list[Trial]) -> Plan:
    references = writer.genuine[:DEFAULT_REFERENCES]
    return Plan(
        writer.name,
        references if len(references) == DEFAULT_REFERENCES else (),
        trials=(
            *(Trial(entry, Kind.GENUINE) for entry in writer.genuine[DEFAULT_REFERENCES:]),
            *(Trial(entry, Kind.SKILLED) for entry in writer.forgeries),
            *(trial for trial in other_writers if trial.entry.writer != writer.name),
        ),
    )


def _ortega2003(writer: Writer) -> Plan:
    """Follow the paper. Forgeries that name no forger count as one forger's, so all are tried."""
    genuine = writer.genuine[:ORTEGA_GENUINE]
    references = tuple(entry for place, entry in enumerate(genuine) if place in ORTEGA_REFERENCES)
    forgers = list(dict.fromkeys(entry.forger for entry in writer.forgeries))
    tried, spare = forgers[:ORTEGA_FORGERS], forgers[ORTEGA_FORGERS:]
    return Plan(
        writer.name,
        references if len(references) == len(ORTEGA_REFERENCES) else (),
        trials=(
            *(Trial(entry, Kind.GENUINE) for entry in genuine if entry not in references),
            *(Trial(entry, Kind.SKILLED) for entry in writer.forgeries if entry.forger in tried),
        ),
        spare_forgers=tuple(
            tuple(entry for entry in writer.forgeries if entry.forger == forger) for forger in spare
        ),
    )
