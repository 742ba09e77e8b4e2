"""Compares the references of two templates. `models` cannot do it here, as it loads numpy."""

import zlib

from msgspec import Raw, Struct, msgpack

from paraph.daemon.wire.signers import StoredSigner, decode_signers
from paraph.errors import InputError
from paraph.models.policy import MIN_REFERENCES

MAX_UNPACKED_BYTES = 32 << 20


class _Reference(Struct):
    x_mm: Raw
    y_mm: Raw


class _Template(Struct):
    references: list[_Reference]


def are_kept(former: bytes, template: bytes) -> bool:
    """Whether `template` only adds to `former`. A signer without a template may start afresh."""
    try:
        after = decode_signers(template)
        return all(
            _only_adds(signer.template, after.get(name, StoredSigner()).template)
            for name, signer in decode_signers(former).items()
            if signer.template
        )
    except (ValueError, KeyError, TypeError, zlib.error, RecursionError, InputError):
        return False


def _only_adds(former: bytes, template: bytes) -> bool:
    """A full template drops a reference for each new one, but no early one."""
    before, after = _references(former), _references(template)
    dropped = [index for index, reference in enumerate(before) if reference not in after]
    return not dropped or (len(dropped) == 1 and dropped[0] >= MIN_REFERENCES)


def _references(template: bytes) -> list[_Reference]:
    packed = msgpack.decode(template)["body"]
    body = zlib.decompressobj().decompress(packed, MAX_UNPACKED_BYTES)
    return msgpack.decode(body, type=_Template).references
