"""Checks a filed answer and its evidence. It needs neither the box nor its store."""

import hashlib
from collections.abc import Sequence

import jwt
from msgspec import Struct

from paraph.daemon.maintenance.public_keys import PinnedKey
from paraph.daemon.wire.answers import Claims, Response, check_proof
from paraph.daemon.wire.evidence import open_evidence
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError
from paraph.models.signature import Signature
from paraph.models.template import decode_signature


class CheckedSale(Struct, frozen=True):
    claims: Claims
    signature: Signature
    png: bytes | None
    key_id: str


def check_sale(answer: Response, key: PrivateKey, boxes: Sequence[PinnedKey]) -> CheckedSale:
    """Raises InputError, which names the part that does not hold."""
    claims, key_id = _check_proof(answer, boxes)
    if not (claims.ink and answer.evidence):
        cause = "the box had no [evidence] key, or the till did not file it"
        cause = cause if claims.ink else "the request took no signature"
        raise InputError("no_evidence", f"the answer holds no evidence: {cause}")
    evidence = open_evidence(answer.evidence, key)
    if evidence.request_id != claims.request_id:
        message = f"the evidence is from another sale: request {evidence.request_id[:40]!r}"
        raise InputError("other_sale", message)
    sealed = {"ink": evidence.ink_digest, "prompt": evidence.prompt, "document": evidence.document}
    for name, value in sealed.items():
        if value != getattr(claims, name):
            raise InputError("altered", f"the evidence's {name} is not the one in the proof")
    if answer.image is not None and hashlib.sha256(answer.image).hexdigest() != claims.image:
        raise InputError("altered", "the answer's image is not the one in its proof")
    return CheckedSale(claims, decode_signature(evidence.pen_data), answer.image, key_id)


def _check_proof(answer: Response, boxes: Sequence[PinnedKey]) -> tuple[Claims, str]:
    claims = check_proof(answer.proof or "", [box.key for box in boxes])
    name = f"{claims.site}/{claims.device}"
    own = [box.key for box in boxes if box.box in (None, name)]
    try:
        check_proof(answer.proof or "", own)
    except InputError:
        raise InputError("bad_proof", f"the proof's key is not pinned for {name}") from None
    for field in ("request_id", "outcome", "reason"):
        if getattr(answer, field) != getattr(claims, field):
            raise InputError("altered", f"the answer's {field} is not the one in its proof")
    return claims, jwt.get_unverified_header(answer.proof or "")["kid"]
