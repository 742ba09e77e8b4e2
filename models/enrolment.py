"""Builds templates and cohorts. The daemon does this in a child, as it imports hmmlearn."""

from collections.abc import Iterable, Sequence

from paraph.models.conditioning import condition
from paraph.models.hmm.cohort import Cohort, decode_cohort, encode_cohort
from paraph.models.hmm.model import Hmm
from paraph.models.hmm.time_functions import paper_functions
from paraph.models.hmm.training import train_hmm
from paraph.models.policy import MAX_REFERENCES, MIN_REFERENCES, require_reference_count
from paraph.models.signature import Signature
from paraph.models.template import (
    Template,
    decode_signature,
    decode_template,
    encode_signature,
    encode_template,
)


def enrol(references: Sequence[Signature]) -> Template:
    """Build a template without the quality checks. It scores the same before and after storing."""
    require_reference_count(len(references))
    stored = tuple(decode_signature(encode_signature(reference)) for reference in references)
    return decode_template(encode_template(Template(stored, _train(stored))))


def add_reference(template: Template, signature: Signature) -> Template:
    """Add a confirmed signature. A full template keeps its first references and its newest."""
    references = [*template.references, signature]
    if len(references) > MAX_REFERENCES:
        del references[MIN_REFERENCES]
    return enrol(references)


def train_cohort(name: str, signers: Iterable[Sequence[Signature]]) -> Cohort:
    """Train one HMM for each signer."""
    models = tuple(_train(signatures) for signatures in signers)
    return decode_cohort(encode_cohort(Cohort(name, models)))


def _train(signatures: Sequence[Signature]) -> Hmm:
    return train_hmm([paper_functions(condition(signature)) for signature in signatures])
