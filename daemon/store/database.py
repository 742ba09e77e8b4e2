"""Opens the SQLite file, runs transactions, and tells a failing disk from a damaged store."""

import fcntl
import logging
import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from paraph.daemon.clock import Clock
from paraph.daemon.store import integrity
from paraph.daemon.store.keys import KEY_BYTES, OFFER, Cipher, offered_secret
from paraph.daemon.store.schema import MIGRATIONS
from paraph.daemon.store.state_dir import DATABASE, MARKER, has_store, write_as_owner
from paraph.daemon.wire.reasons import Reason, RequestError

# A larger file would slow the start, so it is checked while the daemon serves.
CHECK_AT_START_BYTES = 64 << 20
PRUNE_BATCH = 200  # Rows are pruned this many at a time, so that no request waits long.

PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # NORMAL can lose a commit in a power cut.
    "secure_delete = ON",
    "foreign_keys = ON",
    "temp_store = MEMORY",
    f"journal_size_limit = {8 << 20}",
)
# These stop a commit before its last byte is written. After any other, such as a failed fsync,
# SQLite reports a rollback, yet finds the commit whole in the log if the process then dies.
NOT_COMMITTED = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
# These say that a statement is wrong, and nothing about the file or the disk.
DEFECTS = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH)
BUSY_MS = 1000

log = logging.getLogger(__name__)


def new_epoch() -> str:
    return secrets.token_hex(8)


class StoreError(RequestError):
    """The disk fails, the file is damaged, or one of our own statements is wrong."""


class Database:
    """It raises only StoreError, and keeps a problem with the disk or the file as `fault`.

    A failing disk's fault lasts until `open` succeeds again. Damage lasts until the daemon
    restarts, and nothing more is read or written: the file is evidence and may be repairable.
    """

    secret: Cipher  # This and `raw_secret` exist once the store is open.
    raw_secret: bytes

    def __init__(self, state_dir: Path, store_key: Cipher, clock: Clock) -> None:
        self.path = state_dir / DATABASE
        self.clock = clock
        self.fault: StoreError | None = None
        self.epoch: str | None = None
        self.in_doubt = False  # A commit failed in such a way that it may still be on the disk.
        self._store_key = store_key
        self._connection: sqlite3.Connection | None = None
        self._born_mono = 0.0
        self._scrub_due = False
        self._check: integrity.BackgroundCheck | None = None

    def open(self) -> None:
        """Open a new connection, because one made on a read-only disk stays read-only."""
        if self.damaged:
            raise self._unusable()
        self.close()
        try:
            with self._translating():
                self._connect()
        except StoreError as error:
            self.fault = error
            if self.damaged or self.in_doubt or self.epoch is None:
                self.close()
            raise
        self.fault, self.in_doubt = None, False

    def open_to_read(self) -> None:
        """Check the file and open a snapshot of it. This changes nothing, so a daemon may run."""
        with self._translating():
            self._size(expected=True)
            self._connection = integrity.connect_to_read(self.path)
            self.query("BEGIN")
            self._inspect(self._connection, expected=True, thoroughly=True)
            self._unlock()

    def copy_to(self, path: Path) -> None:
        """Raises sqlite3.Error, which may be about either file."""
        if self._connection is None:
            raise self._unusable()
        with closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def close(self) -> None:
        if self._check:
            self._check.stop()
        if self._connection:
            self._connection.close()
            self._connection = None

    @property
    def damaged(self) -> bool:
        return self.fault is not None and self.fault.reason is Reason.STORE_DAMAGED

    @property
    def age_s(self) -> float:
        """How long daemons have run on this store. This clock neither jumps nor restarts."""
        return self.clock.mono() - self._born_mono

    @property
    def restored(self) -> bool:
        """Whether the store comes from a backup, and still lacks what has happened since."""
        return bool(self.header("restored"))

    def set_restored(self, restored: bool) -> None:
        sql = "UPDATE store SET restored = ?, joined_restored = joined_restored AND ?"
        self.query(sql, restored, restored)

    def query(self, sql: str, *values: object, **named: object) -> list[Any]:
        if self._connection is None or self.damaged:
            raise self._unusable()
        with self._translating():
            return self._connection.execute(sql, named or values).fetchall()

    def header(self, column: str) -> Any:
        """Read one value from the single row of the table `store`."""
        return self.query(f"SELECT {column} FROM store")[0][0]

    def tag(self, customer: str) -> bytes:
        return self.secret.hash("customer", customer.encode())

    def decrypt(self, cipher: Cipher, context: str, stored: bytes) -> bytes:
        plain = cipher.decrypt(context, stored)
        if plain is None:
            raise self.damage(f"a value does not decrypt ({context.split()[0]})")
        return plain

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Transactions nest, and the outermost commits. One without changes writes nothing."""
        connection = self._connection
        if connection is None:
            raise self._unusable()
        if self._check and self._check.finding:
            raise self.damage(self._check.finding)
        nested = connection.in_transaction
        with nullcontext() if nested else self._one_writer(), self._atomic(connection, nested):
            yield
        if not nested and self._scrub_due:
            with suppress(StoreError):  # The commit stands, and the next one tries again.
                self._scrub()

    @contextmanager
    def _atomic(self, connection: sqlite3.Connection, nested: bool) -> Iterator[None]:
        changes = connection.total_changes
        self.query("SAVEPOINT inner" if nested else "BEGIN IMMEDIATE")
        try:
            yield
            if not nested and connection.total_changes != changes:
                self.query("UPDATE store SET age_s = max(age_s, ?)", self.age_s)
            if nested:
                self.query("RELEASE inner")
            else:
                self._commit(connection)
        except BaseException:
            with suppress(sqlite3.Error):  # SQLite may have rolled back already.
                connection.execute("ROLLBACK TO inner" if nested else "ROLLBACK")
            raise

    @contextmanager
    def _one_writer(self) -> Iterator[None]:
        """Take turns with `paraph import`, which writes beside the daemon.

        Before 3.51.3, SQLite can lose data if one process checkpoints while another commits.
        """
        with ExitStack() as stack:
            with self._translating(), suppress(FileNotFoundError):  # A new store has one writer.
                marker = stack.enter_context(self.path.with_name(MARKER).open("rb", buffering=0))
                fcntl.flock(marker, fcntl.LOCK_EX)
            yield

    def scrub_after_commit(self, *, urgent: bool = True) -> None:
        """Empty the write-ahead log after the commit, as deleted rows stay readable in it."""
        self._scrub_due = True
        if urgent and self._check:
            self._check.stop()  # The check is a reader, and would keep the log in use.

    def _commit(self, connection: sqlite3.Connection) -> None:
        with self._translating():
            try:
                connection.execute("COMMIT")
            except sqlite3.Error as error:
                if error.sqlite_errorcode not in NOT_COMMITTED:
                    self.in_doubt = True
                    self.close()  # Nothing may be answered until `open` has settled the doubt.
                raise

    def _scrub(self) -> None:
        """Empty the log into the file, unless a reader such as a backup holds it.

        It never waits for that reader, because the customer at the pad would wait too.
        """
        self.query("PRAGMA busy_timeout = 0")
        try:
            with self._one_writer():
                [(blocked, _, _)] = self.query("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.query(f"PRAGMA busy_timeout = {BUSY_MS}")
        self._scrub_due = bool(blocked)
        if self._check:
            with self._translating():
                self._check.resume()

    def _connect(self) -> None:
        expected = has_store(self.path.parent)
        size = self._size(expected)
        if not size:
            self.path.touch(mode=0o600)  # SQLite gives its other files the same mode.
        self._connection = sqlite3.connect(self.path, BUSY_MS / 1000, isolation_level=None)
        first_open, large = self.epoch is None, size > CHECK_AT_START_BYTES
        version = self._inspect(self._connection, expected, thoroughly=first_open and not large)
        for pragma in PRAGMAS:
            self.query(f"PRAGMA {pragma}")
        if version < len(MIGRATIONS):
            self._migrate(version)
        if first_open:
            self._unlock()
            self._check = integrity.BackgroundCheck(self.path) if large else None
        if not expected:
            write_as_owner(self.path.with_name(MARKER), b"")
        self._take_over_key()
        self._scrub()  # A crash may have come between an erasure and its scrub.
        with self.transaction():
            self.query("UPDATE store SET age_s = ?", self.age_s)  # This tests writing.

    def _size(self, expected: bool) -> int:
        size = self.path.stat().st_size if self.path.exists() else 0
        if expected and not size:
            raise self.damage("the file is missing or empty")
        return size

    def _inspect(self, connection: sqlite3.Connection, expected: bool, *, thoroughly: bool) -> int:
        """Return the format's version. Nothing is written to a file that fails here."""
        [(version,)] = self.query("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise self.damage(f"it has format {version}", "install the newer paraph that wrote it")
        if (expected or version) and not (version and integrity.is_store(connection)):
            raise self.damage("it is not a paraph store")
        if thoroughly and (finding := integrity.find_damage(connection)):
            raise self.damage(finding)
        return int(version)

    def _migrate(self, version: int) -> None:
        with self.transaction():
            for migration in MIGRATIONS[version:]:
                for statement in migration:
                    self.query(statement)
            self.query(f"PRAGMA user_version = {len(MIGRATIONS)}")
            if version == 0:
                self.query(
                    "INSERT INTO store (epoch, key_id, secret) VALUES (?, ?, ?)",
                    new_epoch(),
                    self._store_key.key_id,
                    self._store_key.encrypt("secret", os.urandom(KEY_BYTES)),
                )
            [(age_s,)] = self.query("SELECT age_s FROM store")
            self._born_mono = self.clock.mono() - age_s

    def _unlock(self) -> None:
        rows = self.query("SELECT epoch, key_id, secret, age_s FROM store")
        if len(rows) != 1:
            raise self.damage("its header is gone")
        [(epoch, key_id, secret, age_s)] = rows
        if key_id != self._store_key.key_id:
            secret = offered_secret(self.path.parent, self._store_key)
            if secret is None:
                raise self.damage(f"it needs store key {key_id}", "put that key back")
        self.raw_secret = self.decrypt(self._store_key, "secret", secret)
        self.secret = Cipher(self.raw_secret)
        self.epoch, self._born_mono = epoch, self.clock.mono() - age_s

    def _take_over_key(self) -> None:
        """Complete a key rotation. After this, the former store key opens nothing here."""
        if wrapped := offered_secret(self.path.parent, self._store_key):
            with self.transaction():
                sql = "UPDATE store SET key_id = ?, secret = ?"
                self.query(sql, self._store_key.key_id, wrapped)
            self.path.with_name(OFFER).unlink()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if integrity.means_damage(error):
                raise self.damage(str(error)) from error
            if integrity.primary_code(error) in DEFECTS or isinstance(
                error, sqlite3.ProgrammingError
            ):
                log.exception("an SQL statement failed")
                message = f"an SQL statement failed: {error}; report this as a defect"
                raise StoreError(Reason.INTERNAL, message) from error
            # What the log holds may then be in memory only, even if an earlier run wrote it.
            self.in_doubt |= getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_FSYNC
            message = f"{self.path}: {error}; check the disk's free space and permissions"
            self.fault = StoreError(Reason.STORE_UNAVAILABLE, message)
            raise self.fault from error

    def damage(self, cause: str, remedy: str = "restore it from a backup") -> StoreError:
        message = f"{self.path} cannot be used: {cause}; {remedy}"
        self.fault = StoreError(Reason.STORE_DAMAGED, message)
        return self.fault

    def _unusable(self) -> StoreError:
        """Make a new error, because raising the same one again lengthens its traceback."""
        if self.fault:
            return StoreError(self.fault.reason, self.fault.message)
        return StoreError(Reason.STORE_UNAVAILABLE, f"{self.path} is not open")
