"""What an answer gains from the signature that its request took: a picture and the evidence."""

import secrets

from msgspec import Struct

from paraph.daemon.clock import Clock, rfc3339
from paraph.daemon.config import EvidenceSettings
from paraph.daemon.machine.events import Captured
from paraph.daemon.wire.evidence import SaleEvidence, seal_evidence
from paraph.daemon.wire.operations import Request
from paraph.drivers.formats.picture import encode_png
from paraph.models.template import encode_signature


class Attachments(Struct, frozen=True, kw_only=True):
    png: bytes | None = None
    evidence: str | None = None
    ink_digest: str | None = None
    time: str | None = None


def attachments_for(
    request: Request, captured: Captured, settings: EvidenceSettings | None, clock: Clock
) -> Attachments:
    evidence = SaleEvidence(
        request_id=request.request_id,
        prompt=request.prompt,
        document=request.document,
        pen_data=encode_signature(captured.signature),
        salt=secrets.token_bytes(16),
    )
    return Attachments(
        png=encode_png(captured.signature) if request.image else None,
        evidence=seal_evidence(evidence, settings.public_key) if settings else None,
        ink_digest=evidence.ink_digest,
        time=rfc3339(clock.unix()),
    )
