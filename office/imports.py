"""Adds customers from files to the office, each with an order. Their templates come ready-made."""

from sqlalchemy import Connection

from paraph.daemon.wire.fleet import OrderKind
from paraph.daemon.wire.reasons import Reason
from paraph.office import customers, orders
from paraph.office.changes import Changes
from paraph.office.database import OfficeDatabase


class OfficeImport:
    def __init__(self, database: OfficeDatabase) -> None:
        self._database = database

    def close(self) -> None:
        self._database.close()

    def obstacle(self, name: str) -> str | None:
        """Give `already_enrolled` or `erased` if the customer must not be added."""
        with self._database.reading() as connection:
            return _obstacle(connection, name)

    def add(self, name: str, template: bytes, **_quality: float) -> str | None:
        """Commit the customer with their order, or give the obstacle that has arisen meanwhile."""
        database = self._database
        with database.changing() as connection:
            if obstacle := _obstacle(connection, name):
                return obstacle
            changes = Changes(connection, database.keys, database.unix())
            changes.issue(OrderKind.ENROL, name, orders.IMPORT, template=template)
        return None


def _obstacle(connection: Connection, name: str) -> str | None:
    customer = customers.find(connection, name)
    if customer.enrolled:
        return Reason.ALREADY_ENROLLED
    return "erased" if customer.erased else None
