"""Opens the database, SQLite or PostgreSQL, and the office's keys that belong with it."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, select, update
from sqlalchemy.exc import ArgumentError, DBAPIError

from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError, ParaphError
from paraph.office import customers, migrations
from paraph.office.config import OfficeConfig
from paraph.office.keys import OfficeKeys
from paraph.office.tables import office
from paraph.settings import credential

KEY_FILE = "office.pem"
SQLITE_FILE = "office.db"
SQLITE_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON")
BUSY_S = 30
KEY_CHANGED = "the office's key was rotated: start this again"
SCRUB = "scrub"  # A transaction that erases sets this in its connection's `info`.

_LOCK = select(office.c.key_id).with_for_update()


class OfficeDatabase:
    """Raises ParaphError (`database`) whenever the database fails.

    Without `create`, the office must exist: an order given to a new, empty one would reach no box.
    """

    def __init__(
        self,
        config: OfficeConfig,
        unix: Callable[[], float] = time.time,
        *,
        create: bool = True,
        restoring: bool = False,
    ) -> None:
        self.unix = unix
        try:
            self.key_path = key_path = credential(KEY_FILE) or config.state_dir / KEY_FILE
            if not (create or key_path.exists()):
                message = f"{key_path} is missing: check state_dir, or run `paraph office key`"
                raise InputError("no_office", message)
            config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._engine = make_engine(_url(config, restoring))
            self._folder = config.state_dir if config.database is None else None
            self.key_changed = False
            self.scrub_due = True  # A crash may have come between an erasure and its scrub.
            with self._transaction(writing=True) as connection:
                migrations.upgrade(connection)
                connection.execute(_LOCK)
                self.adopt_keys(connection)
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
            self.key_changed = connection.scalar(_LOCK) != self.key.public.key_id
            if self.key_changed:  # Whatever this process sealed would be unreadable.
                raise ParaphError("bad_key", KEY_CHANGED)
            yield connection

    def adopt_keys(self, connection: Connection) -> None:
        """Read the key file. If the database has a former key, encrypt it to the current one."""
        row, path = connection.execute(select(office)).one(), self.key_path
        if not path.exists():
            if row.key_id:  # A new key would open no template, and no box would obey it.
                raise ParaphError("bad_key", f"{path} is missing: restore it from a backup")
            OfficeKeys([PrivateKey.generate()]).write(path)
        self.keys = keys = OfficeKeys.read(path)
        by_id = {key.public.key_id: key for key in keys.all}
        if row.key_id not in (None, *by_id):
            message = f"the database needs the key {row.key_id}, not that in {path}"
            raise ParaphError("bad_key", message)
        if by_id.get(row.key_id, keys.current) is not keys.current:
            customers.reseal(connection, by_id[row.key_id], keys.current)
            connection.info[SCRUB] = True
        self.id: str = row.office_id or keys.all[-1].public.key_id
        connection.execute(update(office).values(key_id=self.key.public.key_id, office_id=self.id))

    @property
    def key(self) -> PrivateKey:
        return self.keys.current

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, in which deleted rows stay readable.

        It never waits for a reader such as a backup. `scrub_due` then says to try again.
        """
        self.scrub_due = False
        if self._folder:
            with self._one_writer(), closing(self._engine.raw_connection()) as raw:
                cursor = raw.cursor()
                cursor.execute("PRAGMA busy_timeout = 0")
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                self.scrub_due = bool(cursor.fetchall()[0][0])
                cursor.execute(f"PRAGMA busy_timeout = {BUSY_S * 1000}")

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Connection]:
        options: dict[str, Any] = {"writing": writing}
        if not (writing or self._folder):  # A reply must be true of one moment.
            options["isolation_level"] = "REPEATABLE READ"
        try:
            with (
                self._one_writer() if writing else nullcontext(),
                self._engine.connect() as connection,
                connection.execution_options(**options).begin(),
            ):
                yield connection
                erased = connection.info.pop(SCRUB, False)
            if erased:
                self.scrub()
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise ParaphError("database", f"cannot use {self._engine.url}: {cause}") from error

    @contextmanager
    def _one_writer(self) -> Iterator[None]:
        """Let only one connection commit or checkpoint at a time, in any process.

        Before 3.51.3, SQLite can lose data if one checkpoints while another commits.
        """
        with ExitStack() as stack:
            if self._folder:
                descriptor = os.open(self._folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield


def _url(config: OfficeConfig, restoring: bool) -> URL:
    if config.database is None:
        path = config.state_dir / SQLITE_FILE
        if not path.exists():
            # An empty database would hide the loss.
            if path.with_name(KEY_FILE).exists() and not restoring:
                message = f"{path} is missing: restore it, or create it empty to start afresh"
                raise ParaphError("database", message)
            path.touch(mode=0o600)  # SQLite gives its other files the same mode.
        return URL.create("sqlite", database=str(path))
    with suppress(ArgumentError, ValueError):
        url = make_url(config.database)
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            return url.set(drivername="postgresql+psycopg")
    raise InputError("bad_config", "`database` is a postgresql:// URL; leave it out for SQLite")


def make_engine(url: URL) -> Engine:
    if url.drivername != "sqlite":
        return create_engine(url, hide_parameters=True, connect_args={"connect_timeout": 10})
    options = {"timeout": BUSY_S, "isolation_level": None}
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
