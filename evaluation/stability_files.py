"""The strokes and the stability of signature files, for `paraph stability` and `paraph plot`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from paraph.drivers.formats import Format, read_signature
from paraph.files import naming
from paraph.models.signature import Signature
from paraph.models.strokes.extraction import Extraction, extract_strokes
from paraph.models.strokes.stability import Stability, measure_stability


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
    """Each file against `against`, or else the other files; None for a file that is alone."""
    peaks = {file: file.extraction.peaks for file in [*files, *against]}
    for file in files:
        others = against or [other for other in files if other is not file]
        yield measure_stability(peaks[file], [peaks[other] for other in others]) if others else None
