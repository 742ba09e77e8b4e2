"""The `proof` of an answer: a compact JWS that ties the outcome to what was asked, and where."""

from collections.abc import Iterable

import jwt
import msgspec
from msgspec import Struct

from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Op
from paraph.models.errors import InputError
from paraph.models.policy import Policy

PROOF_TYPE = "paraph-proof+jwt"


class Claims(Struct, frozen=True):
    """There is no time among them: a box's clock may be wrong, and the request's id is fresh."""

    op: Op
    site: str
    device: str
    request_id: str
    customer: str | None
    transaction: str | None
    target: str | None
    policy: Policy | None
    outcome: Outcome
    reason: Reason | None


def sign_proof(claims: Claims, key: PrivateKey) -> str:
    headers = {"typ": PROOF_TYPE, "kid": key.public.key_id}
    return jwt.api_jws.encode(msgspec.json.encode(claims), key.ed25519, "EdDSA", headers)


def check_proof(proof: str, trusted: Iterable[PublicKey]) -> Claims:
    """The claims, if a trusted key signed them as a proof. Compare them with what was asked."""
    try:
        header = jwt.get_unverified_header(proof)
        key = {key.key_id: key for key in trusted}.get(header.get("kid", ""))
        if key is None or header.get("typ") != PROOF_TYPE:
            raise InputError("bad_proof", "this is not a proof by a trusted key")
        return msgspec.json.decode(jwt.api_jws.decode(proof, key.ed25519, ["EdDSA"]), type=Claims)
    except (jwt.PyJWTError, msgspec.DecodeError) as error:
        raise InputError("bad_proof", f"the proof does not hold: {error}") from None
