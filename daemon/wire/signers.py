"""A customer's stored template, which holds up to five signers. This loads no numerical library.

The usual customer has one signer without a name, and is stored as that signer's template alone.
"""

import msgspec
from msgspec import Struct

from paraph.errors import InputError

FORMAT = 1
MAX_SIGNERS = 5
DEFAULT_SIGNER = "default"  # This is the signer who was given no name.


class StoredSigner(Struct, frozen=True):
    """Until there are enough references for a template, they are kept as `pending`."""

    template: bytes = b""
    pending: tuple[bytes, ...] = ()


Signers = dict[str, StoredSigner]


class _Container(Struct, frozen=True, tag_field="kind", tag="paraph signers"):
    format: int
    body: bytes


def encode_signers(signers: Signers) -> bytes:
    if list(signers) == [DEFAULT_SIGNER] and signers[DEFAULT_SIGNER].template:
        return signers[DEFAULT_SIGNER].template
    return msgspec.msgpack.encode(_Container(FORMAT, msgspec.msgpack.encode(signers)))


def decode_signers(data: bytes) -> Signers:
    """Anything but a container is taken for one signer's template, and is checked as such later."""
    try:
        container = msgspec.msgpack.decode(data, type=_Container)
        if container.format > FORMAT:
            message = f"this template's signers have format {container.format}; upgrade paraph"
            raise InputError("unknown_format", message)
        return msgspec.msgpack.decode(container.body, type=Signers)
    except (ValueError, RecursionError):
        return {DEFAULT_SIGNER: StoredSigner(data)} if data else {}


def public_name(signer: str) -> str | None:
    """Answers and events leave out the name of a signer who was given none."""
    return None if signer == DEFAULT_SIGNER else signer


def percent_per_signer(false_accept_percent: float, signers: int) -> float:
    """Share out the false accepts, because a forgery has a chance against each signer."""
    return false_accept_percent / signers
