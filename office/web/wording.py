"""Turns values into the page's text. Each function here is a filter in the templates."""

from datetime import UTC, datetime, timedelta

from markupsafe import Markup

from paraph.office.filters import DAY_ZERO


def utc(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).strftime("%Y-%m-%d %H:%M:%S")


def day(number: int) -> str:
    return (DAY_ZERO + timedelta(days=number)).isoformat()


def figure(value: object) -> str:
    return f"{value:.2f}" if isinstance(value, int | float) else ""


def percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}\N{NO-BREAK SPACE}%"


def grouped(value: int) -> str:
    return f"{value:,}"


def words(code: object) -> str:
    return str(code or "").replace("_", " ")


def with_code(text: str) -> Markup:
    """Set what stands between backticks as code. All of the text is escaped."""
    parts = enumerate(text.split("`"))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if index % 2 else part for index, part in parts)


FILTERS = {each.__name__: each for each in (utc, day, figure, percent, grouped, words, with_code)}
