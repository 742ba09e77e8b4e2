"""What is kept about a customer: the reference signatures, and what was learnt from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

from paraph.models.features.evidence import Alignment, WriterModel
from paraph.models.hmm.model import Hmm
from paraph.models.ink import ink_of
from paraph.models.packing import pack, unpack
from paraph.models.policy import require_reference_count
from paraph.models.replay import Fingerprint, drawn_line, fingerprint
from paraph.models.signature import Channel, Signature

TEMPLATE_FORMAT, SIGNATURE_FORMAT = 2, 1


@dataclass(frozen=True, eq=False)
class Template:
    """The last two fields follow from the references. Format 1 lacks them, so they are made."""

    references: tuple[Signature, ...]
    hmm: Hmm  # the paper's model, for engine hmm
    writer: WriterModel = field(default=cast(WriterModel, None))
    fingerprints: tuple[Fingerprint, ...] = ()

    def __post_init__(self) -> None:
        require_reference_count(len(self.references))
        if not self.fingerprints:
            inks = [ink_of(reference) for reference in self.references]
            object.__setattr__(self, "writer", WriterModel.learn(Alignment.of(inks)))
            object.__setattr__(
                self, "fingerprints", tuple(fingerprint(drawn_line(own)) for own in inks)
            )

    @cached_property
    def channels(self) -> frozenset[Channel]:
        """The channels that vary in every reference."""
        return frozenset.intersection(*(frozenset(ink_of(own).channels) for own in self.references))


def encode_template(template: Template) -> bytes:
    return pack("template", TEMPLATE_FORMAT, template)


def decode_template(data: bytes) -> Template:
    return unpack("template", TEMPLATE_FORMAT, data, Template)


def encode_signature(signature: Signature) -> bytes:
    # float32 is too coarse for a clock that has run for days.
    return pack(
        "signature", SIGNATURE_FORMAT, replace(signature, t_s=signature.t_s - signature.t_s[:1])
    )


def decode_signature(data: bytes) -> Signature:
    return unpack("signature", SIGNATURE_FORMAT, data, Signature)
