"""The backup file: a line with its version, then frames that each start with their length.

The first frame is the `Header`, sealed to the recovery key. The rest is the SQLite file in pieces,
under the header's `file_key`. Each piece is bound to its place and an empty one ends them, so a
file that was cut short or rearranged does not open. Memory does not grow with the store.
"""

import os
from collections.abc import Iterator
from itertools import chain, count
from typing import IO

import msgspec
from msgspec import Struct, field

from paraph.daemon.store.cipher import KEY_BYTES, Cipher
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.models.errors import InputError

MAGIC, VERSION = b"paraph backup ", 1
PIECE_BYTES = 1 << 20
_PURPOSE = f"backup {VERSION}"


class Header(Struct, frozen=True):
    site: str
    device: str
    time: str
    device_pem: bytes
    secret: bytes  # the store's own, so that a restore works under any store key
    file_key: bytes = field(default_factory=lambda: os.urandom(KEY_BYTES))


def write_archive(out: IO[bytes], header: Header, store: IO[bytes], recovery: PublicKey) -> None:
    cipher = Cipher(header.file_key)
    pieces = chain(iter(lambda: store.read(PIECE_BYTES), b""), [b""])
    sealed = (cipher.encrypt(f"piece {number}", piece) for number, piece in enumerate(pieces))
    out.write(b"%b%d\n" % (MAGIC, VERSION))
    for frame in chain([recovery.seal(_PURPOSE, msgspec.msgpack.encode(header))], sealed):
        out.write(len(frame).to_bytes(4) + frame)


def read_header(file: IO[bytes], recovery: PrivateKey) -> Header:
    line = file.readline(40)
    version = line.removeprefix(MAGIC).strip()
    if not (line.startswith(MAGIC) and version.isdigit()):
        raise InputError("bad_backup", "this is not a file from `paraph backup`")
    if int(version) > VERSION:
        raise InputError("bad_backup", f"it has format {int(version)}; install a newer paraph")
    return msgspec.msgpack.decode(recovery.unseal(_PURPOSE, _frame(file)), type=Header)


def read_pieces(file: IO[bytes], header: Header) -> Iterator[bytes]:
    cipher = Cipher(header.file_key)
    for number in count():
        piece = cipher.decrypt(f"piece {number}", _frame(file))
        if piece is None:
            raise InputError("bad_backup", "it is damaged or cut short; take another copy")
        if not piece:
            return
        yield piece


def _frame(file: IO[bytes]) -> bytes:
    return file.read(min(int.from_bytes(file.read(4)), 2 * PIECE_BYTES))
