"""Pirlo's experiment on a corpus, with controls that tell rhythm from mere slowness."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from paraph.errors import InputError
from paraph.evaluation.manifest import Entry, Writer
from paraph.evaluation.parallel import map_in_parallel
from paraph.files import naming
from paraph.models.signature import Floats, Signature
from paraph.models.strokes.extraction import extract_strokes
from paraph.models.strokes.stability import Stability, measure_stability, mutual_stability

STRANGERS = 5
AS_QUICK = 1.25  # a forgery within this many times the writer's median duration is not slow


class Comparison(StrEnum):
    """Whose strokes are matched against the writer's genuine signatures."""

    GENUINE = "genuine"
    FORGERY = "forgery"
    REVERSE = "genuine_against_forgeries"  # the other direction: over the genuine strokes
    SLOWED_GENUINE = "slowed_genuine"
    HURRIED_FORGERY = "hurried_forgery"
    QUICK_FORGERY = "quick_forgery"
    STRANGER = "other_writer"


@dataclass(frozen=True, eq=False)
class Specimen:
    """What the study keeps of a signature."""

    peaks: Floats
    snr_db: float
    duration_s: float

    @classmethod
    def of(cls, signature: Signature) -> "Specimen":
        extraction = extract_strokes(signature)
        return cls(extraction.peaks, extraction.snr_db, signature.duration_s)


@dataclass(frozen=True, eq=False)
class WriterStudy:
    genuine: list[Specimen]
    forgeries: list[Specimen]
    stability: dict[Comparison, list[Stability]]
    refused: list[str]  # why each file that gave no strokes did not

    def overall(self, comparison: Comparison) -> list[float]:
        return [stability.overall for stability in self.stability[comparison]]


def study_corpus(writers: Sequence[Writer]) -> list[WriterStudy]:
    def study(index: int) -> WriterStudy:
        others = [*writers[index + 1 :], *writers[:index]][:STRANGERS]
        return study_writer(writers[index], [e for other in others for e in other.genuine[:1]])

    return map_in_parallel(study, range(len(writers)), "Studying writers")


def study_writer(writer: Writer, strangers: Sequence[Entry]) -> WriterStudy:
    """Every comparison for one writer. `strangers` are genuine signatures of other people."""
    refused: list[str] = []
    own, forged = _extract_all(writer.genuine, refused), _extract_all(writer.forgeries, refused)
    references = [specimen.peaks for specimen in own.values()]
    questioned = [specimen.peaks for specimen in forged.values()]
    stability: dict[Comparison, list[Stability]] = {comparison: [] for comparison in Comparison}
    if len(own) > 1:
        stability[Comparison.GENUINE] = mutual_stability(references)
        stability[Comparison.STRANGER] = [
            measure_stability(stranger.peaks, references)
            for stranger in _extract_all(strangers, []).values()
        ]
    if len(own) > 1 and forged:
        own_s = float(np.median([signature.duration_s for signature in own]))
        forged_s = float(np.median([signature.duration_s for signature in forged]))
        stability[Comparison.REVERSE] = [measure_stability(p, questioned) for p in references]
        for signature, specimen in forged.items():
            measured = measure_stability(specimen.peaks, references)
            stability[Comparison.FORGERY].append(measured)
            if signature.duration_s <= AS_QUICK * own_s:
                stability[Comparison.QUICK_FORGERY].append(measured)
            stability[Comparison.HURRIED_FORGERY] += _retimed(
                signature, own_s / forged_s, references
            )
        for signature in own:
            others = [specimen.peaks for other, specimen in own.items() if other is not signature]
            stability[Comparison.SLOWED_GENUINE] += _retimed(signature, forged_s / own_s, others)
    return WriterStudy(list(own.values()), list(forged.values()), stability, refused)


def _extract_all(entries: Sequence[Entry], refused: list[str]) -> dict[Signature, Specimen]:
    specimens = {}
    for entry in entries:
        try:
            signature = entry.read()
            with naming(entry.path):
                specimens[signature] = Specimen.of(signature)
        except InputError as error:
            refused.append(str(error))
    return specimens


def _retimed(signature: Signature, factor: float, against: Sequence[Floats]) -> list[Stability]:
    """The same ink at another tempo; nothing if that takes it past the limits of duration."""
    with suppress(InputError):
        peaks = extract_strokes(replace(signature, t_s=signature.t_s * factor)).peaks
        return [measure_stability(peaks, against)]
    return []
