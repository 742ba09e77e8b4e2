"""Finds the ids that differ from a given one only in case or in spaces."""

from sqlalchemy import Connection, func, select

from paraph.office.tables import customers

MAX_MATCHES = 20


def key_of(text: str) -> str:
    """Spell a text so that its near matches are equal to it."""
    return "".join(text.lower().split())


def customers_like(connection: Connection, text: str) -> list[str]:
    """The databases know the case of ASCII alone, so they only narrow the choice."""
    key = key_of(text)
    pattern = "".join(each if each.isascii() and each.isalnum() else "_" for each in key)
    unspaced = func.replace(func.replace(customers.c.name, " ", ""), "\N{NO-BREAK SPACE}", "")
    names = connection.scalars(select(customers.c.name).where(unspaced.ilike(pattern)))
    return sorted(name for name in names if key_of(name) == key)[:MAX_MATCHES]
