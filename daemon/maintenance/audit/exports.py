"""Reads JSON Lines as `mosquitto_sub` prints them (plain, `-v`, `-F %j` or `-F %J`)."""

import codecs
import re
from collections.abc import Iterator
from typing import IO, Any

import msgspec
from msgspec import Struct

from paraph.daemon.wire.chain import SignedEvent, decode_event
from paraph.daemon.wire.topics import ROOT
from paraph.errors import InputError

MAX_LINE_BYTES = 16 << 20  # An answer with the largest bundle is a quarter of this.

_OF_RECORD = re.compile(rf"{ROOT}/[^/]+/[^/]+/(event|response)/")
_PROOF = re.compile(rb"eyJ[\w-]+\.[\w-]+\.[\w-]+")
_SIGNS_OF_EVENT = {"digest", "previous", "salt", "blanked"}


class ExportedAnswer(Struct, frozen=True):
    proof: str
    fields: dict[str, Any]  # These stood beside the proof.


def read_lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the lines that are not blank, with their numbers."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        if len(line) > MAX_LINE_BYTES:
            raise InputError("too_large", f"line {number} is over {MAX_LINE_BYTES >> 20} MiB")
        if number == 1 and b"\0" in line[:4]:
            raise InputError("bad_file", "it is not UTF-8 text; save it as UTF-8")
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line


def parse_line(line: bytes) -> SignedEvent | ExportedAnswer | None:
    """Return None for other traffic, such as a status. Raises InputError."""
    if _PROOF.fullmatch(line):
        return ExportedAnswer(line.decode(), {})
    topic, line = _split_topic(line)
    if topic and not _OF_RECORD.search(topic):
        return None
    fields = _object(line)
    if "topic" in fields and "payload" in fields:
        if not _OF_RECORD.search(str(fields["topic"])):
            return None
        payload = fields["payload"]
        line = payload.encode() if isinstance(payload, str) else msgspec.json.encode(payload)
        fields = _object(line)
    if _SIGNS_OF_EVENT & fields.keys():
        if isinstance(seq := fields.get("seq"), float) and seq.is_integer():  # pandas writes this.
            line = msgspec.json.encode(fields | {"seq": int(seq)})
        return decode_event(line)
    if "proof" in fields or fields.get("outcome") in ("accepted", "rejected", "done"):
        return ExportedAnswer(str(fields.get("proof")), fields)
    return None


def _split_topic(line: bytes) -> tuple[str | None, bytes]:
    """Take off the topic that `-v` prints before the payload."""
    words = line.split(maxsplit=1)
    if len(words) == 2 and not line.startswith(b"{") and f"{ROOT}/".encode() in words[0]:
        return words[0].decode(errors="replace"), words[1]
    return None, line


def _object(text: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except UnicodeDecodeError:
        raise InputError("unreadable", "it is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            "unreadable", f"a line must be one JSON object, as `jq -c` writes ({error})"
        ) from None
