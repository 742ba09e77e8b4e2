"""The office's key file. Its first key is the current one, and any others are former keys."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec import Struct

from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError, ParaphError
from paraph.files import durable_write, naming

_PURPOSE = "order 1"  # The number is the format's version.
_SIGNED_BYTES = 64
_PEM = re.compile(rb"-----BEGIN.*?-----END[^\n]*", re.DOTALL)


class OfficeKeys(Struct, frozen=True):
    all: list[PrivateKey]

    @classmethod
    def read(cls, path: Path) -> Self:
        content = path.read_bytes()
        try:
            return cls([PrivateKey.from_pem(pem) for pem in _PEM.findall(content) or [content]])
        except InputError as error:
            raise ParaphError("bad_key", f"{path}: {error}") from None

    def write(self, path: Path) -> None:
        with naming(path), durable_write(path) as file:
            file.writelines(key.to_pem() for key in self.all)
            if os.geteuid() == 0:  # The office must still be able to read what root has written.
                owner = path.parent.stat()
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)

    @property
    def current(self) -> PrivateKey:
        return self.all[0]

    def make_token(self, content: bytes) -> bytes:
        """Seal an order to the office itself, so that a box keeps it without the customer's id."""
        sealed = self.current.public.seal(_PURPOSE, content)
        return self.current.sign(_PURPOSE, sealed) + sealed

    def open_token(self, token: bytes) -> bytes | None:
        signed, sealed = token[:_SIGNED_BYTES], token[_SIGNED_BYTES:]
        for key in self.all:
            with suppress(InputError):
                if key.public.signed(_PURPOSE, sealed, signed):
                    return key.unseal(_PURPOSE, sealed)
        return None
