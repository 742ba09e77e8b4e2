"""Sets up the log of a service, and bounds it in a flood."""

import logging
import os
import sys
import time

try:
    from systemd import journal
except ImportError:
    journal = None

LOG_LINES_A_MINUTE = 60


class FloodFilter(logging.Filter):
    """Limits the lines a minute for each level apart, so that errors still get through."""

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
    """Log to standard error, or with priorities to the journal if that is where it leads."""
    stream = os.fstat(sys.stderr.fileno())
    handler: logging.Handler
    if journal and os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        handler = journal.JournalHandler(SYSLOG_IDENTIFIER="paraph")
    else:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(FloodFilter())
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[handler])
