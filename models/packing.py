"""The stored form of signatures, templates and cohorts: compressed MessagePack with a version."""

import zlib
from typing import Any, TypeVar

import msgspec
import numpy as np

from paraph.errors import InputError

MAX_UNPACKED_BYTES = 32 * 2**20  # ten references of the greatest length take a third of this
_ARRAY_CODE = 1

Value = TypeVar("Value")


class _Container(msgspec.Struct):
    kind: str
    format: int
    body: bytes


class _Array(msgspec.Struct, array_like=True):
    is_bool: bool
    shape: tuple[int, ...]
    planes: bytes


def pack(kind: str, format: int, value: object) -> bytes:
    """Serialise and compress a value. Arrays of numbers are stored as float32."""
    body = zlib.compress(msgspec.msgpack.encode(value, enc_hook=_pack_array))
    return msgspec.msgpack.encode(_Container(f"paraph {kind}", format, body))


def unpack(kind: str, format: int, data: bytes, into: type[Value]) -> Value:
    try:
        container = msgspec.msgpack.decode(data, type=_Container)
        if container.kind != f"paraph {kind}":
            raise ValueError(f"it holds a {container.kind!r}")
        require_format(kind, container.format, format)
        body = zlib.decompressobj().decompress(container.body, MAX_UNPACKED_BYTES)
        return msgspec.msgpack.decode(body, type=into, dec_hook=_unpack_array)
    except (ValueError, zlib.error, RecursionError) as error:
        raise InputError("bad_file", f"this is not a paraph {kind}, or it is damaged") from error


def require_format(kind: str, found: int, known: int) -> None:
    """Older formats lack fields that have defaults, so the same code reads them."""
    if not 1 <= found <= known:
        raise InputError(
            "unknown_format",
            f"this {kind} has format {found} and this paraph reads {known}; upgrade paraph",
        )


def _pack_array(array: Any) -> _Array:
    # Smooth floats compress better as byte planes: all the first bytes, then all the second.
    planes = np.ascontiguousarray(array, "<f4").reshape(-1, 1).view(np.uint8).T
    return _Array(array.dtype == bool, array.shape, planes.tobytes())


def _unpack_array(_: Any, stored: Any) -> Any:
    array = msgspec.convert(stored, _Array)
    values = np.frombuffer(array.planes, np.uint8).reshape(4, -1).T.copy().view("<f4")
    if not np.isfinite(values).all():
        raise ValueError("a value is not finite")
    return values.reshape(array.shape).astype(bool if array.is_bool else np.float64)
