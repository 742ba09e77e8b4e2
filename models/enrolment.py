"""Builds templates. The daemon does this in a child, as it imports hmmlearn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paraph.errors import InputError
from paraph.models.conditioning import condition, trace_of
from paraph.models.features.evidence import OUTLIER_DISTANCE, Alignment, WriterModel
from paraph.models.hmm.model import Hmm
from paraph.models.hmm.time_functions import paper_functions
from paraph.models.hmm.training import train_hmm
from paraph.models.ink import Ink, ink_of
from paraph.models.policy import MAX_REFERENCES, MIN_REFERENCES, require_reference_count
from paraph.models.replay import Fingerprint, drawn_line, fingerprint
from paraph.models.signature import Signature
from paraph.models.template import (
    Template,
    decode_signature,
    decode_template,
    encode_signature,
    encode_template,
)

MAX_REFERENCE_SAMPLES = 10_000  # ten such references fit in one MQTT message


def enrol(references: Sequence[Signature]) -> Template:
    """Build a template without the quality checks. It scores the same before and after storing."""
    require_reference_count(len(references))
    stored = [as_stored(reference) for reference in references]
    inks = [ink_of(reference) for reference in stored]
    fingerprints = [fingerprint(drawn_line(ink)) for ink in inks]
    template = build_template(stored, inks, fingerprints, Alignment.of(inks))
    return decode_template(encode_template(template))


def as_stored(reference: Signature) -> Signature:
    return decode_signature(encode_signature(_thinned(reference)))


def build_template(
    stored: Sequence[Signature],
    inks: Sequence[Ink],
    fingerprints: Sequence[Fingerprint],
    alignment: Alignment,
) -> Template:
    """A caller that has checked the references has made the other three arguments already."""
    hmm = train_hmm([paper_functions(trace_of(ink)) for ink in inks])
    return Template(tuple(stored), hmm, WriterModel.learn(alignment), tuple(fingerprints))


def add_reference(template: Template, signature: Signature) -> Template:
    """Add a confirmed signature. A full template keeps its first references and its newest."""
    require_own_signature(template, signature)
    references = [*template.references, signature]
    if len(references) > MAX_REFERENCES:
        del references[MIN_REFERENCES]
    return enrol(references)


def require_own_signature(template: Template, signature: Signature) -> None:
    if template.writer.distance(ink_of(signature)) > OUTLIER_DISTANCE:
        message = "this is as unlike the references as a stranger's; `replace` a changed signature"
        raise InputError("outlier", message)


def train_paper_hmm(signatures: Sequence[Signature]) -> Hmm:
    return train_hmm([paper_functions(condition(signature)) for signature in signatures])


def _thinned(signature: Signature) -> Signature:
    if len(signature.t_s) <= MAX_REFERENCE_SAMPLES or not signature.down.any():
        return signature
    first, last = np.flatnonzero(signature.down)[[0, -1]]
    kept = np.arange(first, last + 1, (last - first) // MAX_REFERENCE_SAMPLES + 1)
    columns: dict[str, Any] = {name: held[kept] for name, held in signature.columns().items()}
    columns["down"] = np.logical_and.reduceat(signature.down[: last + 1], kept)  # keeps each lift
    return replace(signature, **columns)
