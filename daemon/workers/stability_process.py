"""The worker process that measures stability."""

from paraph.daemon.workers.jobs import StabilityJob, StabilityResult, serve
from paraph.models.strokes.extraction import extract_strokes
from paraph.models.strokes.stability import measure_stability, mutual_stability
from paraph.models.template import decode_signature, decode_template


def measure(job: StabilityJob) -> StabilityResult:
    references = [extract_strokes(each) for each in decode_template(job.template).references]
    peaks = [reference.peaks for reference in references]
    if job.signature is None:
        # Local stability belongs to one signature's strokes, so the median one stands for all.
        pairs = zip(references, mutual_stability(peaks), strict=True)
        subject, stability = sorted(pairs, key=lambda pair: pair[1].overall)[len(peaks) // 2]
    else:
        subject = extract_strokes(decode_signature(job.signature))
        stability = measure_stability(subject.peaks, peaks)
    local = tuple(round(float(share), 4) for share in stability.local)
    return StabilityResult(
        round(float(stability.overall), 4), local, round(float(subject.snr_db), 2)
    )


if __name__ == "__main__":
    serve(StabilityJob, measure)
