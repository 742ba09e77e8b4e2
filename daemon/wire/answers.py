"""What a till reads: progress, the final answer and its proof. None of them holds a score."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

import jwt
import msgspec
from msgspec import Struct

from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Next, Reason
from paraph.daemon.wire.requests import Call
from paraph.errors import InputError
from paraph.models.policy import Policy


class Step(StrEnum):
    WAITING = "waiting"
    SIGNING = "signing"
    SAMPLE_TAKEN = "sample_taken"
    SAMPLE_REFUSED = "sample_refused"


class Progress(Struct, frozen=True, omit_defaults=True):
    request_id: str
    step: Step
    sample: int
    of: int
    reason: Reason | None = None
    message: str | None = None
    image: bytes | None = None  # For `live`, this is a PNG of the ink so far.


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    NO_DECISION = "no_decision"
    DONE = "done"
    FAILED = "failed"


class Response(Struct, frozen=True, omit_defaults=True):
    """The payload of `response/<op>`. The fields without a default are always sent."""

    request_id: str | None  # It is null only if a malformed request had none.
    outcome: Outcome
    reason: Reason | None
    message: str
    next: Next | None
    policy: Policy | None = None
    signer: str | None = None
    references: int | None = None
    complexity: float | None = None
    consistency: float | None = None
    bundle: str | None = None
    first_seq: int | None = None
    last_seq: int | None = None
    result: "Response | None" = None
    image: bytes | None = None  # This is a PNG.
    evidence: str | None = None
    proof: str | None = None

    @classmethod
    def done(cls, call: Call, message: str) -> Self:
        return cls(call.request.request_id, Outcome.DONE, None, message, None)

    @classmethod
    def failure(cls, op: str, request_id: str | None, reason: Reason, message: str = "") -> Self:
        """Report a fault or a refusal, which is never a rejection."""
        outcome = Outcome.NO_DECISION if op == Op.VERIFY else Outcome.FAILED
        return cls(request_id, outcome, reason, message or reason.message, reason.next)


PROOF_TYPE = "paraph-proof+jwt"


class Claims(Struct, frozen=True, omit_defaults=True):
    """What a proof states. The claims with a default are left out where they do not apply."""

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
    false_accept_percent: float | None = None
    signer: str | None = None
    document: str | None = None
    prompt: str | None = None
    prompt_shown: bool | None = None
    ink: str | None = None  # This is a salted digest of the pen data.
    image: str | None = None  # This is the PNG's SHA-256.
    time: str | None = None  # JWT libraries would refuse an `iat` that is ahead of their clock.


def sign_proof(claims: Claims, key: PrivateKey) -> str:
    headers = {"typ": PROOF_TYPE, "kid": key.public.key_id}
    return jwt.api_jws.encode(msgspec.json.encode(claims), key.ed25519, "EdDSA", headers)


def check_proof(proof: str, trusted: Iterable[PublicKey]) -> Claims:
    """Return the claims if a trusted key signed them. Compare them with what was asked."""
    try:
        header = jwt.get_unverified_header(proof)
        key = {key.key_id: key for key in trusted}.get(header.get("kid", ""))
        if key is None or header.get("typ") != PROOF_TYPE:
            raise InputError("bad_proof", "this is not a proof by a trusted key")
        return msgspec.json.decode(jwt.api_jws.decode(proof, key.ed25519, ["EdDSA"]), type=Claims)
    except (jwt.PyJWTError, msgspec.DecodeError) as error:
        raise InputError("bad_proof", f"the proof does not hold: {error}") from None
