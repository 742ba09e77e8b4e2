"""Opens the database, SQLite or PostgreSQL, and the office's key that belongs with it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, select, update
from sqlalchemy.exc import ArgumentError, DBAPIError

from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError, ParaphError
from paraph.files import new_private_file
from paraph.office import migrations
from paraph.office.config import OfficeConfig
from paraph.office.tables import office
from paraph.settings import credential

KEY_FILE = "office.pem"
SQLITE_FILE = "office.db"
SQLITE_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON")
SCRUB = "scrub"  # A transaction that erases sets this in its connection's `info`.

_LOCK = select(office.c.id).with_for_update()


class OfficeDatabase:
    """Raises ParaphError (`database`) whenever the database fails.

    Without `create`, the office must exist: an order given to a new, empty one would reach no box.
    """

    def __init__(
        self, config: OfficeConfig, unix: Callable[[], float] = time.time, *, create: bool = True
    ) -> None:
        self.unix = unix
        try:
            key_path = credential(KEY_FILE) or config.state_dir / KEY_FILE
            if not (create or key_path.exists()):
                message = f"{key_path} is missing: check state_dir, or run `paraph office key`"
                raise InputError("no_office", message)
            config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._engine = _engine(_url(config))
            with self._transaction(writing=True) as connection:
                migrations.upgrade(connection)
            with self.changing() as connection:
                self.key = _key(connection, key_path)
        except OSError as error:
            message = f"cannot use {error.filename}: {error.strerror}; check it and its owner"
            raise ParaphError("bad_state_dir", message) from None

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction(writing=False) as connection:
            yield connection

    @contextmanager
    def changing(self) -> Iterator[Connection]:
        """Only one runs at a time among all processes, so orders are committed in sequence."""
        with self._transaction(writing=True) as connection:
            connection.execute(_LOCK)
            yield connection

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                with connection.execution_options(writing=writing).begin():
                    yield connection
                if connection.info.pop(SCRUB, False) and connection.dialect.name == "sqlite":
                    # Deleted rows stay readable in the write-ahead log until it is emptied.
                    connection.connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise ParaphError("database", f"cannot use {self._engine.url}: {cause}") from error


def _url(config: OfficeConfig) -> URL:
    if config.database is None:
        path = config.state_dir / SQLITE_FILE
        if not path.exists():
            if path.with_name(KEY_FILE).exists():  # An empty database would hide the loss.
                message = f"{path} is missing: restore it, or create it empty to start afresh"
                raise ParaphError("database", message)
            path.touch(mode=0o600)  # SQLite gives its other files the same mode.
        return URL.create("sqlite", database=str(path))
    with suppress(ArgumentError, ValueError):
        url = make_url(config.database)
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            return url.set(drivername="postgresql+psycopg")
    raise InputError("bad_config", "`database` is a postgresql:// URL; leave it out for SQLite")


def _engine(url: URL) -> Engine:
    if url.drivername != "sqlite":
        return create_engine(url, hide_parameters=True, connect_args={"connect_timeout": 10})
    options = {"timeout": 30, "isolation_level": None}
    engine = create_engine(url, hide_parameters=True, connect_args=options)

    @event.listens_for(engine, "connect")
    def configure(raw: Any, _: object) -> None:
        for pragma in SQLITE_PRAGMAS:
            raw.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        """SQLite has no row locks: a writer takes the whole file from the start."""
        writing = connection.get_execution_options().get("writing")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    return engine


def _key(connection: Connection, path: Path) -> PrivateKey:
    expected = connection.scalar(select(office.c.key_id))
    if not path.exists():
        if expected:  # A new key would open no template, and no box would obey it.
            raise ParaphError("bad_key", f"{path} is missing: restore it from a backup")
        with new_private_file(path) as file:
            file.write(PrivateKey.generate().to_pem())
    try:
        key = PrivateKey.from_pem(path.read_bytes())
    except InputError as error:
        raise ParaphError("bad_key", f"{path}: {error}") from None
    if expected not in (None, key.public.key_id):
        raise ParaphError("bad_key", f"the database needs the key {expected}, not that in {path}")
    connection.execute(update(office).values(key_id=key.public.key_id))
    return key
