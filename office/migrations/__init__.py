"""Alembic revisions of the office's database, applied whenever it is opened."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from paraph.errors import ParaphError


def upgrade(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        message = f"the database has a newer format ({error}): install the paraph that wrote it"
        raise ParaphError("newer_database", message) from None
