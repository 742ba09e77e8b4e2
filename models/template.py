"""What is kept about a customer: the reference signatures, and what was learnt from them."""

from dataclasses import dataclass, replace
from functools import cached_property

from paraph.models.conditioning import Trace, condition
from paraph.models.features.evidence import Features, ReferenceStats
from paraph.models.hmm.model import Hmm
from paraph.models.hmm.time_functions import Channel, channels_of
from paraph.models.packing import pack, unpack
from paraph.models.policy import require_reference_count
from paraph.models.replay import Fingerprint, fingerprint
from paraph.models.signature import Signature

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Template:
    """Only the two fields are stored. The rest is derived on first use, so it cannot go stale."""

    references: tuple[Signature, ...]
    hmm: Hmm

    def __post_init__(self) -> None:
        require_reference_count(len(self.references))

    @cached_property
    def traces(self) -> list[Trace]:
        return [condition(reference) for reference in self.references]

    @cached_property
    def channels(self) -> frozenset[Channel]:
        """The channels that vary in every reference."""
        return frozenset.intersection(*map(channels_of, self.traces))

    @cached_property
    def fingerprints(self) -> list[Fingerprint]:
        return [fingerprint(trace) for trace in self.traces]

    def reference_stats(self, with_pressure: bool) -> ReferenceStats:
        if with_pressure not in self._reference_stats:
            features = [Features.of(trace, with_pressure) for trace in self.traces]
            self._reference_stats[with_pressure] = ReferenceStats(features)
        return self._reference_stats[with_pressure]

    @cached_property
    def _reference_stats(self) -> dict[bool, ReferenceStats]:
        return {}


def encode_template(template: Template) -> bytes:
    return pack("template", FORMAT, template)


def decode_template(data: bytes) -> Template:
    return unpack("template", FORMAT, data, Template)


def encode_signature(signature: Signature) -> bytes:
    # float32 is too coarse for a clock that has run for days.
    return pack("signature", FORMAT, replace(signature, t_s=signature.t_s - signature.t_s[:1]))


def decode_signature(data: bytes) -> Signature:
    return unpack("signature", FORMAT, data, Signature)
