"""Says which events are wanted. The page's lists, its downloads and `export` all use this."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Self

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, select

from paraph.daemon.wire.answers import Outcome
from paraph.errors import InputError
from paraph.office import search
from paraph.office.tables import customers, devices, events
from paraph.office.totals import DAY_S

FILTER_NAMES = ("site", "device", "customer", "transaction", "outcome", "from", "to")
DAY_ZERO = date(1970, 1, 1)

_UNDECIDED = events.c.outcome == Outcome.NO_DECISION.value
OUTCOMES = {
    "accepted": events.c.outcome == Outcome.ACCEPTED.value,
    "rejected": events.c.outcome == Outcome.REJECTED.value,
    "no_decision": _UNDECIDED,
    "shadow_accepted": _UNDECIDED & (events.c.verdict == Outcome.ACCEPTED.value),
    "shadow_rejected": _UNDECIDED & (events.c.verdict == Outcome.REJECTED.value),
}


class EventFilter(Struct, frozen=True, kw_only=True):
    site: str | None = None
    device: str | None = None
    customer: str | None = None
    transaction: str | None = None
    outcome: str | None = None
    first_day: int | None = None  # Days are numbered as in `totals`.
    last_day: int | None = None

    @classmethod
    def parse(cls, given: Mapping[str, str | None]) -> Self:
        """Read the values under `FILTER_NAMES`. An empty one narrows nothing."""
        site, device, customer, transaction, outcome, first, last = (
            given.get(name) or None for name in FILTER_NAMES
        )
        if outcome and outcome not in OUTCOMES:
            message = f"There is no outcome {outcome!r}. Choose from {', '.join(OUTCOMES)}."
            raise InputError("bad_filter", message)
        first_day, last_day = _day(first, name="from"), _day(last, name="to")
        if first_day is not None and last_day is not None and first_day > last_day:
            raise InputError("bad_filter", f"The first day, {first}, is after the last, {last}.")
        return cls(
            site=site,
            device=device,
            customer=customer,
            transaction=transaction,
            outcome=outcome,
            first_day=first_day,
            last_day=last_day,
        )

    def conditions(self) -> list[ColumnElement[bool]]:
        # An expression has no index. SQLite would otherwise read a whole shop to find one customer.
        site = events.c.site.concat("") if self.customer or self.transaction else events.c.site
        equal = {site: self.site, events.c.device: self.device, events.c.customer: self.customer}
        found = [column == value for column, value in equal.items() if value]
        if self.transaction:
            found.append(events.c.transaction_key == search.key_of(self.transaction))
        if self.outcome:
            found.append(OUTCOMES[self.outcome])
        if self.first_day is not None:
            found.append(events.c.at_unix >= float(self.first_day * DAY_S))
        if self.last_day is not None:
            found.append(events.c.at_unix < float((self.last_day + 1) * DAY_S))
        return found

    def require_known(self, connection: Connection) -> None:
        """Refuse a name that the office has never met, as an empty result would hide the slip."""
        if self.site or self.device:
            boxes = connection.execute(select(devices.c.site, devices.c.device)).all()
            _require(self.site, among={site for site, _ in boxes}, what="shop")
            names = {device for site, device in boxes if self.site in (None, site)}
            _require(self.device, among=names, what=f"box in {self.site}" if self.site else "box")
        if self.customer and not any(
            connection.scalar(select(column).where(column == self.customer).limit(1))
            for column in (customers.c.name, events.c.customer)
        ):
            near = search.customers_like(connection, self.customer)
            _require(self.customer, among=near, what="customer")


def _require(name: str | None, *, among: Collection[str], what: str) -> None:
    if name and name not in among:
        near = sorted(each for each in among if search.key_of(each) == search.key_of(name))
        hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise InputError("bad_filter", f"No {what} is named {name!r}.{hint}")


def _day(text: str | None, *, name: str) -> int | None:
    try:
        return (date.fromisoformat(text) - DAY_ZERO).days if text else None
    except ValueError:
        message = f"The value of `{name}`, {text!r}, is not a date such as 2030-01-31."
        raise InputError("bad_filter", message) from None
