"""Finds a sale's answer in a file, as a till or a person saved it."""

import json
import re
from collections.abc import Iterator

import msgspec

from paraph.daemon.wire.answers import Response
from paraph.daemon.wire.topics import ROOT
from paraph.errors import InputError

# `mosquitto_sub -v` puts the topic before each message.
_BEFORE_MESSAGE = re.compile(rf"\s*(?:{ROOT}/\S+\s+)?")


def find_answer(data: bytes) -> Response:
    """The file may hold the whole conversation, as `paraph request --json` prints it."""
    try:
        text = data.decode(json.detect_encoding(data))
        found = [msgspec.json.decode(each, type=Response) for each in _answers_in(text)]
    except (ValueError, RecursionError) as error:
        message = f"this is not an answer as the box sent it: {error}"
        raise InputError("bad_answer", message) from None
    if not found:
        raise InputError("bad_answer", "it holds no answer: no JSON object in it has an `outcome`")
    answers = [each.result or each for each in found]
    sales = {each for each in answers if each.evidence}
    if len(sales) > 1:
        message = f"it holds {len(sales)} answers with evidence; keep only the disputed one"
        raise InputError("bad_answer", message)
    return sales.pop() if sales else answers[-1]


def _answers_in(text: str) -> Iterator[str]:
    decoder, end = json.JSONDecoder(), 0
    while (before := _BEFORE_MESSAGE.match(text, end)) and before.end() < len(text):
        message, end = decoder.raw_decode(text, before.end())
        # An event may have an `outcome` too, but only an event has a `seq`.
        if isinstance(message, dict) and "outcome" in message and "seq" not in message:
            yield text[before.end() : end]
