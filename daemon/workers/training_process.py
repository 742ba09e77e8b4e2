"""The worker process that builds a template."""

from paraph.daemon.workers.jobs import TrainingJob, TrainingResult, serve
from paraph.models.enrolment import add_reference, enrol
from paraph.models.quality import measure_quality
from paraph.models.template import decode_signature, decode_template, encode_template


def train(job: TrainingJob) -> TrainingResult:
    signatures = [decode_signature(signature) for signature in job.signatures]
    if job.template is None:
        template = enrol(signatures)
    else:
        template = add_reference(decode_template(job.template), *signatures)
    quality = measure_quality(template.references)
    return TrainingResult(
        encode_template(template),
        job.version,
        len(template.references),
        round(quality.complexity, 3),
        round(quality.consistency, 3),
    )


if __name__ == "__main__":
    serve(TrainingJob, train)
