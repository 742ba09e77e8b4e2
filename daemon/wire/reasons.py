"""Why a request did not succeed, and what the till should do next."""

from enum import StrEnum
from typing import Self

from paraph.errors import ParaphError


class Next(StrEnum):
    RETRY = "retry"  # Asking again may work.
    FALLBACK = "fallback"  # The box cannot tell, so identify the customer another way.
    REFER = "refer"  # A person must look at this. It is not a fault to work around.


RETRY, FALLBACK, REFER = Next


class Reason(StrEnum):
    """A stable code, with its advice and a message that names the remedy."""

    next: Next
    message: str

    def __new__(cls, code: str, advice: Next, message: str) -> Self:
        reason = str.__new__(cls, code)
        reason._value_, reason.next, reason.message = code, advice, message
        return reason

    @classmethod
    def from_code(cls, code: str) -> "Reason":
        """Find the reason for an error's code. A code that tills do not know is `internal`."""
        return next((reason for reason in cls if reason == code), cls.INTERNAL)

    # Rejections.
    MISMATCH = "mismatch", RETRY, "The signature does not match. Ask the customer to sign again."
    REPLAY = "replay", REFER, "The signature is a copy of an earlier one. Call a supervisor."

    # The customer.
    NOT_ENROLLED = "not_enrolled", FALLBACK, "The customer is not enrolled. Enrol them first."
    ALREADY_ENROLLED = "already_enrolled", REFER, "The customer is enrolled. An admin can replace."
    LOCKED = "locked", REFER, "The customer is locked. An admin must unlock them."
    TEMPLATE_FULL = "template_full", REFER, "The customer has no room for more. Erase a signer."
    CHANGED = "changed", RETRY, "The customer's template was changed meanwhile. Ask again."

    # The signing.
    TIMEOUT = "timeout", RETRY, "No signature was finished in time. Is the customer there?"
    CANCELLED = "cancelled", RETRY, "The request was cancelled. Send a new one to go on."
    DECLINED = "declined", FALLBACK, "The customer pressed Cancel on the pad."
    TOO_LITTLE_INK = "too_little_ink", RETRY, "Too little was written. Ask for the full signature."
    INCOMPLETE = "incomplete", RETRY, "This is only part of a signature. Ask for all of it."
    TOO_LONG = "too_long", RETRY, "The signature took too long. Ask for the usual signature."
    TOO_SIMPLE = "too_simple", RETRY, "This is too simple to verify. Ask for the full signature."
    OUTLIER = (
        "outlier",
        RETRY,
        "This is unlike the other signatures. Ask for the usual one, or use replace if it changed.",
    )
    SAMPLES_LOST = "samples_lost", RETRY, "The pad lost samples. Sign again; check its cable."

    # The box.
    PAD_UNAVAILABLE = "pad_unavailable", FALLBACK, "No pad is ready. The status says why."
    PAD_FLOODING = "pad_flooding", FALLBACK, "The pad sends more than a pen could. Replug it."
    PAD_LOST = "pad_lost", FALLBACK, "The pad went away during the request. Check its cable."
    PEN_FAULTY = "pen_faulty", FALLBACK, "The pen reports contact in the air. Replace the pen."
    NO_CALIBRATION = "no_calibration", FALLBACK, "No calibration fits. Run `paraph calibrate`."
    SHADOW = "shadow", FALLBACK, "Shadow mode: the verdict was only recorded. Use another check."
    INTERRUPTED = "interrupted", RETRY, "The box was cut off in mid-request. Send a new one."
    INTERNAL = "internal", FALLBACK, "The daemon failed. Its log names the cause."

    # Moving templates between boxes.
    UNKNOWN_PEER = "unknown_peer", REFER, "The peer's key is not pinned. Add it under [peers]."
    BAD_BUNDLE = "bad_bundle", REFER, "The bundle is not for this box and customer. Export anew."

    # With a back office.
    OFFICE_UNREACHABLE = "office_unreachable", FALLBACK, "The office is needed and out of reach."
    NOT_APPROVED = "not_approved", FALLBACK, "The office has not approved this box's key."
    REVOKED = "revoked", REFER, "The office has revoked this box. Take it out of service."
    NOT_PERMITTED = "not_permitted", REFER, "The office does not allow this at this box."
    RATE_LIMITED = "rate_limited", FALLBACK, "This box has fetched too many templates. Wait."
    # No request ends like this, but stored answers and proofs may hold it.
    CHANGING = "changing", RETRY, "A box was changing this customer's record. Ask again."
    UNCONFIRMED = (
        "unconfirmed",
        REFER,
        "The office did not reply, and may have made the change. Check before you ask again.",
    )

    # Templates and signatures that the box keeps.
    NOT_KEPT = "not_kept", REFER, "This box does not hold that. Export it at the box that used it."
    NOT_CONFIRMABLE = (
        "not_confirmable",
        REFER,
        "A customer's signature can be confirmed once, within ten minutes, and never a replay.",
    )

    # Refusals before admission. They are not stored, so the same request may be sent again.
    BUSY = "busy", RETRY, "Another request is running. Wait for its answer, or cancel it."
    INVALID = "invalid", REFER, "The request is malformed. Compare it with the MQTT reference."
    TOO_LARGE = "too_large", REFER, "The request is too large. Send only the documented fields."
    EXPIRED = "expired", RETRY, "The request came after its expires_at. Check both clocks."
    CONFLICT = "conflict", REFER, "This request_id was used for other content. Use a fresh UUID."
    PENDING = "pending", RETRY, "The target is still running. Wait for its answer."
    UNKNOWN_REQUEST = "unknown_request", RETRY, "The target has ended, or never came. Check it."
    STORE_UNAVAILABLE = "store_unavailable", FALLBACK, "The store is failing. Check the disk."
    STORE_DAMAGED = "store_damaged", FALLBACK, "The store is damaged. Restore it from a backup."
    RESTORED = (
        "restored",
        FALLBACK,
        "The box was restored. An admin must redo later erasures, replacements and locks, "
        "then send resume.",
    )


class RequestError(ParaphError):
    """Ends a request with this reason."""

    def __init__(self, reason: Reason, message: str = "") -> None:
        super().__init__(reason, message or reason.message)
        self.reason = reason
