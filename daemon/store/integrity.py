"""Runs SQLite's own check of the store's pages and indexes."""

import os
import sqlite3
import threading
from pathlib import Path


def primary_code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def means_damage(error: Exception) -> bool:
    return primary_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_store(connection: sqlite3.Connection) -> bool:
    """Every format has this table, so only a foreign or broken file can fail the statement."""
    try:
        connection.execute("SELECT epoch FROM store").fetchall()
    except sqlite3.Error as error:
        if primary_code(error) != sqlite3.SQLITE_ERROR:
            raise
        return False
    return True


def find_damage(connection: sqlite3.Connection) -> str | None:
    """`quick_check` would not do: it passes an index that has lost a customer or an answer."""
    [(finding,)] = connection.execute("PRAGMA integrity_check(1)").fetchall()
    return None if finding == "ok" else " ".join(finding.split())


def connect_to_read(path: Path) -> sqlite3.Connection:
    """This also works on a read-only card, where SQLite cannot make its side files."""
    frozen = os.statvfs(path).f_flag & os.ST_RDONLY and not Path(f"{path}-wal").exists()
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable={int(frozen)}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


class BackgroundCheck:
    """Runs `find_damage` on a thread and a connection of its own."""

    def __init__(self, path: Path) -> None:
        self.finding: str | None = None
        self.finished = False
        self._path = path
        self._running: tuple[threading.Thread, sqlite3.Connection] | None = None

    def resume(self) -> None:
        """Start the check from the beginning, unless it is running or has finished."""
        if not (self.finished or self._running):
            connection = connect_to_read(self._path)
            thread = threading.Thread(target=self._run, args=(connection,), daemon=True)
            self._running = thread, connection
            thread.start()

    def stop(self) -> None:
        if self._running:
            thread, connection = self._running
            while thread.is_alive():  # An interrupt is lost if the statement has not begun.
                connection.interrupt()
                thread.join(0.01)
            connection.close()
            self._running = None

    def _run(self, connection: sqlite3.Connection) -> None:
        try:
            self.finding = find_damage(connection)
        except sqlite3.Error as error:
            if not means_damage(error):
                return
            self.finding = str(error)
        self.finished = True
