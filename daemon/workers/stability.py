"""Measures the stability of one stored signature."""

from collections.abc import Callable

from msgspec import Struct

from paraph.models.signature import Signature
from paraph.models.strokes.extraction import Extraction, extract_strokes
from paraph.models.strokes.stability import measure_stability, mutual_stability
from paraph.models.template import decode_signature, decode_template

ReferencePeaks = list[list[list[float]]]  # For each reference, each stroke's time and speed.


class StabilityJob(Struct, frozen=True):
    """Compare the signature with the references, or without one the references with each other."""

    template: bytes
    signature: bytes | None
    peaks: ReferencePeaks | None = None  # An earlier job found these in the same template.


class StabilityResult(Struct, frozen=True):
    overall: float
    local: tuple[float, ...]
    snr_db: float
    peaks: ReferencePeaks


def measure(job: StabilityJob, await_turn: Callable[[], object]) -> StabilityResult:
    def extract(signature: Signature) -> Extraction:
        await_turn()
        return extract_strokes(signature)

    peaks, references = job.peaks, []
    if peaks is None or job.signature is None:
        references = [extract(each) for each in decode_template(job.template).references]
        peaks = [reference.peaks.tolist() for reference in references]
    if job.signature is None:
        # Local stability belongs to one signature's strokes, so the median one stands for all.
        pairs = zip(references, mutual_stability(peaks), strict=True)
        subject, stability = sorted(pairs, key=lambda pair: pair[1].overall)[len(peaks) // 2]
    else:
        subject = extract(decode_signature(job.signature))
        stability = measure_stability(subject.peaks, peaks)
    return StabilityResult(
        overall=round(float(stability.overall), 4),
        local=tuple(round(float(share), 4) for share in stability.local),
        snr_db=round(float(subject.snr_db), 2),
        peaks=peaks,
    )
