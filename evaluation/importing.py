"""Builds a template for each writer of a manifest, for `paraph import`."""

from collections.abc import Sequence
from dataclasses import dataclass

from paraph.errors import InputError
from paraph.evaluation.manifest import Entry, Writer
from paraph.files import naming
from paraph.models.enrolment import as_stored, build_template
from paraph.models.features.evidence import Alignment
from paraph.models.ink import Ink, ink_of
from paraph.models.policy import MAX_REFERENCES, MIN_REFERENCES
from paraph.models.quality import Quality, check_ink, outlier_among, quality_of
from paraph.models.replay import Fingerprint
from paraph.models.signature import Signature
from paraph.models.template import encode_template


@dataclass(frozen=True)
class WriterTemplate:
    template: bytes
    references: int
    quality: Quality
    left_out: tuple[str, ...]  # each names a file that failed the gate, and says why


@dataclass(frozen=True)
class _Sample:
    entry: Entry
    signature: Signature
    ink: Ink
    fingerprint: Fingerprint


def train_writer(writer: Writer) -> WriterTemplate:
    """Learn from the latest genuine files that pass the enrolment's gate, if most of them do.

    A file that cannot be read raises InputError too. It can be mended, whereas a customer who was
    enrolled without it cannot be imported again.
    """
    entries = writer.genuine[-MAX_REFERENCES:]
    if len(entries) < MIN_REFERENCES:
        lines = ", ".join(str(entry.line) for entry in (entries or writer.forgeries[:1]))
        message = f"line {lines}: it takes {MIN_REFERENCES} genuine files, not {len(entries)}"
        raise InputError("reference_count", f"{message}; add more, or enrol from sales")
    kept, faults = _checked_singly(entries)
    needed = max(MIN_REFERENCES, len(entries) // 2 + 1)
    while len(kept) >= needed:
        inks = [sample.ink for sample in kept]
        alignment = Alignment.of(inks)  # The gate shares it with the model, which saves a sixth.
        if (outlier := outlier_among(alignment.distances)) is None:
            signatures = [sample.signature for sample in kept]
            fingerprints = [sample.fingerprint for sample in kept]
            template = build_template(signatures, inks, fingerprints, alignment)
            quality = quality_of(inks, alignment.distances)
            return WriterTemplate(
                encode_template(template), len(kept), quality, tuple(map(str, faults))
            )
        faults.append(_fault(kept.pop(outlier).entry, "outlier", "it is unlike the others"))
    raise InputError(faults[0].code, "; ".join([*map(str, faults), "too few files are left"]))


def _checked_singly(entries: Sequence[Entry]) -> tuple[list[_Sample], list[InputError]]:
    kept: list[_Sample] = []
    faults = []
    for entry in entries:
        with naming(f"line {entry.line}"):
            signature = as_stored(entry.read())
        try:
            ink = ink_of(signature)
            fingerprint = check_ink(ink, [sample.fingerprint for sample in kept])
        except InputError as error:
            # The advice after the semicolon is for somebody who stands at the pad.
            faults.append(_fault(entry, error.code, str(error).partition(";")[0]))
        else:
            kept.append(_Sample(entry, signature, ink, fingerprint))
    return kept, faults


def _fault(entry: Entry, code: str, cause: str) -> InputError:
    return InputError(code, f"line {entry.line}: {entry.listed_path}: {cause}")
