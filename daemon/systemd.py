"""Readiness, the watchdog and the journal. The only module that imports systemd-python."""

import logging
import os
import sys
import time

from paraph.models.errors import ParaphError

try:
    from systemd import daemon, journal
except ImportError:
    daemon = journal = None

LOG_LINES_A_MINUTE = 60


class Supervisor:
    """What systemd is told. Outside a `Type=notify` unit, nothing."""

    def __init__(self) -> None:
        if "NOTIFY_SOCKET" in os.environ and daemon is None:
            message = "Type=notify needs systemd-python: pip install 'paraph[systemd]'"
            raise ParaphError("missing_extra", message)

    def ready(self) -> None:
        self._notify("READY=1")

    def alive(self, state: str) -> None:
        self._notify(f"WATCHDOG=1\nSTATUS={state}")

    def stopping(self) -> None:
        self._notify("STOPPING=1")

    def _notify(self, message: str) -> None:
        if daemon:
            daemon.notify(message)


class RateLimit(logging.Filter):
    """Bounds the log in a flood. Each level has its own allowance, so that errors get through."""

    def __init__(self) -> None:
        super().__init__()
        self._minute = 0
        self._lines: dict[int, int] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        minute = int(time.monotonic() // 60)
        if minute != self._minute:
            self._minute, self._lines = minute, {}
        count = self._lines[record.levelno] = self._lines.get(record.levelno, 0) + 1
        if count == LOG_LINES_A_MINUTE:
            record.msg = f"{record.msg}; leaving out further lines for up to a minute"
        return count <= LOG_LINES_A_MINUTE


def start_logging() -> None:
    """To the journal, with priorities, if that is where standard error goes anyway."""
    stream = os.fstat(sys.stderr.fileno())
    handler: logging.Handler
    if journal and os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        handler = journal.JournalHandler(SYSLOG_IDENTIFIER="paraph")
    else:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(RateLimit())
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[handler])
