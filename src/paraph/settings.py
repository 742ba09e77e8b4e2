"""Reads a TOML configuration into a struct, and names whatever is wrong with it."""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from paraph.errors import InputError

MAX_FILE_BYTES = 1 << 20

# The look-ahead is there because `$` alone also matches before a final newline.
NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]*$(?!\n)"
Name = Annotated[str, msgspec.Meta(pattern=NAME, max_length=64)]

Settings = TypeVar("Settings")


def credential(name: str | Path) -> Path | None:
    """The systemd credential of this name, if the service was given one."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(folder, name) if folder and Path(folder, name).is_file() else None


def read_password(path: Path) -> str:
    """Read a password, without the byte-order mark and line ending that an editor adds."""
    return path.read_text("utf-8-sig").rstrip("\r\n")


def read_settings(path: Path, kind: type[Settings]) -> Settings:
    """A relative path in the file names a systemd credential, or else a file beside it.

    Any other type that msgspec does not know, such as a public key, must have a `parse` method.
    """

    def convert(wanted: Any, value: Any) -> Any:
        if not isinstance(value, str) or not value or "\0" in value:
            raise ValueError("Expected a text that is not empty")
        if wanted is Path:
            return credential(value) or path.absolute().parent / Path(value).expanduser()
        try:
            return wanted.parse(value)
        except InputError as error:
            raise ValueError(error.message) from None

    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"the file is over the limit of {MAX_FILE_BYTES} bytes")
        return msgspec.toml.decode(content.decode("utf-8-sig"), type=kind, dec_hook=convert)
    except OSError as error:
        raise InputError("bad_config", f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("bad_config", f"{path} is not UTF-8: save it as that") from None
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("Object contains unknown field", "unknown key")
        cause = cause.replace("Object missing required field", "missing key").replace("`$.", "`")
        cause = cause.replace(f"`str` matching regex {NAME!r}", "letters, digits, `.`, `_` or `-`")
        raise InputError("bad_config", f"{path}: {cause}") from None
