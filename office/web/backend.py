"""Gives a route the office that its application serves."""

from flask import current_app
from msgspec import Struct

from paraph.office.config import OfficeConfig
from paraph.office.database import OfficeDatabase
from paraph.office.service import OfficeService


class PageBackend(Struct, frozen=True):
    config: OfficeConfig
    database: OfficeDatabase
    service: OfficeService


def backend() -> PageBackend:
    found: PageBackend = current_app.extensions["office"]
    return found
