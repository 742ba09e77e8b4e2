"""Reads a request's arguments, and writes the addresses that hand them on."""

from collections.abc import Collection, Sequence
from typing import Generic, TypeVar
from urllib.parse import urlencode

from flask import abort, request
from msgspec import Struct

MAX_CHARACTERS = 300

Item = TypeVar("Item")


class Paged(Struct, Generic[Item], frozen=True):
    items: Sequence[Item]
    number: int  # The first page is 1.
    has_more: bool


def arguments(*names: str) -> dict[str, str]:
    """Give those that are not empty. Any other name is refused, as it would narrow nothing."""
    given = request.form if request.method == "POST" else request.args
    for name, values in given.lists():
        if name not in names:
            abort(400, f"This page has no filter {name[:50]!r}. It takes {', '.join(names)}.")
        if len(values) > 1:
            abort(400, f"`{name}` is given more than once.")
        if "\0" in values[0] or len(values[0]) > MAX_CHARACTERS:
            abort(400, f"`{name}` holds a zero byte, or more than {MAX_CHARACTERS} characters.")
    return {name: value for name, value in given.items() if value}


def required(given: dict[str, str], name: str) -> str:
    return given.get(name) or abort(400, f"This page needs a value for `{name}`.")


def choice(given: dict[str, str], name: str, *, among: Collection[str]) -> str | None:
    if name in given and given[name] not in among:
        abort(400, f"There is no {name} {given[name]!r}. Choose from {', '.join(among)}.")
    return given.get(name)


def page_number(given: dict[str, str]) -> int:
    text = given.get("page", "1")
    if not (text.isdecimal() and 1 <= int(text) <= 10**6):
        abort(400, f"`page` is a number from 1 to 1000000, and not {text!r}.")
    return int(text)


def page_of(items: Sequence[Item], *, number: int, size: int) -> Paged[Item]:
    end = number * size
    return Paged(items=items[end - size : end], number=number, has_more=len(items) > end)


def address(path: str, given: dict[str, str] | None = None, **changed: object) -> str:
    """The address is relative, so that the page also works under a proxy's prefix."""
    values = {name: value for name, value in ((given or {}) | changed).items() if value}
    return f"{path}?{urlencode(values, safe='/')}" if values else path
