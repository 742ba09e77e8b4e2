"""Measures stroke stability, for signature files or for a whole corpus.

The corpus study is Pirlo's experiment, with controls that separate rhythm from slowness.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from paraph.drivers.formats import Format, read_signature
from paraph.errors import InputError
from paraph.evaluation.manifest import Entry, Writer
from paraph.evaluation.parallel import map_in_parallel
from paraph.files import naming
from paraph.models.signature import Floats, Signature
from paraph.models.strokes.extraction import Extraction, extract_strokes
from paraph.models.strokes.stability import Stability, measure_stability, mutual_stability

OTHER_WRITERS = 5  # each writer is also compared with this many others
QUICK_DURATION_RATIO = (
    1.25  # a forgery within this many times the writer's median duration is not slow
)


@dataclass(frozen=True, eq=False)
class ExtractedFile:
    path: str
    signature: Signature
    extraction: Extraction


def extract_file(path: str, format: Format | None) -> ExtractedFile:
    signature = read_signature(path, format)
    with naming(path):
        return ExtractedFile(path, signature, extract_strokes(signature))


def compare_files(
    files: Sequence[ExtractedFile], against: Sequence[ExtractedFile]
) -> Iterator[Stability | None]:
    """Compare each file with `against`, or else with the other files. A lone file gives None."""
    peaks = {file: file.extraction.peaks for file in [*files, *against]}
    for file in files:
        others = against or [other for other in files if other is not file]
        yield measure_stability(peaks[file], [peaks[other] for other in others]) if others else None


class Comparison(StrEnum):
    """The kind of signature that is matched against the writer's genuine ones."""

    GENUINE = "genuine"
    FORGERY = "forgery"
    REVERSE = "genuine_against_forgeries"  # genuine strokes are matched against the forgeries
    SLOWED_GENUINE = "slowed_genuine"
    HURRIED_FORGERY = "hurried_forgery"
    QUICK_FORGERY = "quick_forgery"
    OTHER_WRITER = "other_writer"


@dataclass(frozen=True, eq=False)
class StrokeSummary:
    """The stroke peaks of one signature, and how well the strokes fit it."""

    peaks: Floats
    snr_db: float
    duration_s: float

    @classmethod
    def of(cls, signature: Signature) -> "StrokeSummary":
        extraction = extract_strokes(signature)
        return cls(extraction.peaks, extraction.snr_db, signature.duration_s)


@dataclass(frozen=True, eq=False)
class WriterStudy:
    genuine: list[StrokeSummary]
    forgeries: list[StrokeSummary]
    stability: dict[Comparison, list[Stability]]
    refused: list[str]  # the error of each file that gave no strokes

    def overall(self, comparison: Comparison) -> list[float]:
        return [stability.overall for stability in self.stability[comparison]]


def study_corpus(writers: Sequence[Writer]) -> list[WriterStudy]:
    def study(index: int) -> WriterStudy:
        others = [*writers[index + 1 :], *writers[:index]][:OTHER_WRITERS]
        return study_writer(writers[index], [e for other in others for e in other.genuine[:1]])

    return map_in_parallel(study, range(len(writers)), "Studying writers")


def study_writer(writer: Writer, other_writers: Sequence[Entry]) -> WriterStudy:
    """Every comparison for one writer. `other_writers` are genuine signatures of other people."""
    refused: list[str] = []
    own, forged = _extract_all(writer.genuine, refused), _extract_all(writer.forgeries, refused)
    references = [summary.peaks for summary in own.values()]
    questioned = [summary.peaks for summary in forged.values()]
    stability: dict[Comparison, list[Stability]] = {comparison: [] for comparison in Comparison}
    if len(own) > 1:
        stability[Comparison.GENUINE] = mutual_stability(references)
        stability[Comparison.OTHER_WRITER] = [
            measure_stability(other.peaks, references)
            for other in _extract_all(other_writers, []).values()
        ]
    if len(own) > 1 and forged:
        own_s = float(np.median([signature.duration_s for signature in own]))
        forged_s = float(np.median([signature.duration_s for signature in forged]))
        stability[Comparison.REVERSE] = [measure_stability(p, questioned) for p in references]
        for signature, summary in forged.items():
            measured = measure_stability(summary.peaks, references)
            stability[Comparison.FORGERY].append(measured)
            if signature.duration_s <= QUICK_DURATION_RATIO * own_s:
                stability[Comparison.QUICK_FORGERY].append(measured)
            stability[Comparison.HURRIED_FORGERY] += _retimed(
                signature, own_s / forged_s, references
            )
        for signature in own:
            others = [summary.peaks for other, summary in own.items() if other is not signature]
            stability[Comparison.SLOWED_GENUINE] += _retimed(signature, forged_s / own_s, others)
    return WriterStudy(list(own.values()), list(forged.values()), stability, refused)


def _extract_all(entries: Sequence[Entry], refused: list[str]) -> dict[Signature, StrokeSummary]:
    summaries = {}
    for entry in entries:
        try:
            signature = entry.read()
            with naming(entry.path):
                summaries[signature] = StrokeSummary.of(signature)
        except InputError as error:
            refused.append(str(error))
    return summaries


def _retimed(signature: Signature, factor: float, against: Sequence[Floats]) -> list[Stability]:
    """Measure the same ink at another speed. Return nothing if it becomes too long or too short."""
    with suppress(InputError):
        peaks = extract_strokes(replace(signature, t_s=signature.t_s * factor)).peaks
        return [measure_stability(peaks, against)]
    return []
