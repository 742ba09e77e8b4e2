"""The worker process that builds a signer's template."""

from collections.abc import Sequence

from paraph.daemon.signers import all_references, references_of
from paraph.daemon.wire.signers import (
    DEFAULT_SIGNER,
    Signers,
    StoredSigner,
    decode_signers,
    encode_signers,
)
from paraph.daemon.workers.jobs import TrainingJob, TrainingResult, serve
from paraph.errors import InputError
from paraph.models.enrolment import add_reference, enrol
from paraph.models.features.evidence import OUTLIER_DISTANCE, align
from paraph.models.ink import ink_of, steadied
from paraph.models.policy import MIN_REFERENCES
from paraph.models.quality import check_sample, find_outlier, measure_quality
from paraph.models.signature import Signature
from paraph.models.template import (
    Template,
    decode_signature,
    decode_template,
    encode_signature,
    encode_template,
)


def train(job: TrainingJob) -> TrainingResult:
    signatures = [decode_signature(signature) for signature in job.signatures]
    if job.template is None:
        return _trained(job, job.signer or DEFAULT_SIGNER, enrol(signatures))
    [signature], signers = signatures, decode_signers(job.template)
    check_sample(signature, [reference for _, reference in all_references(job.template)])
    name = job.signer or _nearest_signer(signers, signature)
    signer = signers.get(name, StoredSigner())
    if signer.template:
        return _trained(job, name, add_reference(decode_template(signer.template), signature))
    references = _agreeing(references_of(signer), signature)
    if len(references) >= MIN_REFERENCES:
        return _trained(job, name, enrol(references))
    stored = encode_signers({name: StoredSigner(pending=tuple(map(encode_signature, references)))})
    return TrainingResult(name, stored, job.version, len(references), None, None)


def _nearest_signer(signers: Signers, signature: Signature) -> str:
    """Choose the signer for a `confirm` that names none."""
    if len(signers) <= 1:
        return next(iter(signers), DEFAULT_SIGNER)
    distance, name = min((_distance(signer, signature), name) for name, signer in signers.items())
    if distance > OUTLIER_DISTANCE:
        raise InputError("outlier", "this is like none of the signers")
    return name


def _distance(signer: StoredSigner, signature: Signature) -> float:
    if signer.template:
        return decode_template(signer.template).writer.distance(ink_of(signature))
    inks = [steadied(ink_of(each)) for each in (*references_of(signer), signature)]
    return float(align(inks, with_pressure=False)[1][-1, :-1].min())


def _agreeing(earlier: Sequence[Signature], signature: Signature) -> list[Signature]:
    """Add a signature to too few references. Two cannot tell which is odd, but three can."""
    references = [*earlier, signature]
    if len(references) < MIN_REFERENCES or (outlier := find_outlier(references)) is None:
        return references
    if outlier == len(earlier) and find_outlier(earlier) is None:
        raise InputError("outlier", "this is unlike the earlier signatures, which agree")
    del references[outlier if outlier < len(earlier) else 0]
    return references


def _trained(job: TrainingJob, signer: str, template: Template) -> TrainingResult:
    quality = measure_quality(template.references)
    return TrainingResult(
        signer=signer,
        template=encode_signers({signer: StoredSigner(encode_template(template))}),
        based_on=job.version,
        references=len(template.references),
        complexity=round(quality.complexity, 3),
        consistency=round(quality.consistency, 3),
    )


if __name__ == "__main__":
    serve(train)
